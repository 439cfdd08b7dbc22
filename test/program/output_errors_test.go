//go:build linux

package program

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/rdmastat/rdmastat/test/internal/rig"
)

func TestAllBadValuesOfAnInfluxDBOutputComeAtOnce(t *testing.T) {
	const config = "[[outputs.influxdb_v2]]\nurls = []\ncontent_encoding = 'zip'\ntoken = 't'\ntoken_file = 'f'"
	log := rig.Run(t, 2, config, "-once").Stderr()
	for _, key := range []string{"bucket", "token_file", "urls", "content_encoding"} {
		assert.Contains(t, log, "outputs.influxdb_v2."+key+": ")
	}
}
