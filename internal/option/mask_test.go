package option

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestMask(t *testing.T) {
	for _, name := range []string{"tokn", "Interval", "influxdb_v2", "tls-ca", "K8S_INFLUX2_TOKEN", "sha256"} {
		assert.Equal(t, name, Mask(name))
	}
	for name, want := range map[string]string{
		"xKfTqPwz": "xKf...", "9f86d081884c": "9f8...", "987654321": "987...", "apiv3_Zm9vYmFy": "api...",
	} {
		assert.Equal(t, want, Mask(name))
	}
}
