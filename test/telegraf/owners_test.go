//go:build linux

package telegraf

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestOwnersIsABooleanOrAuto(t *testing.T) {
	for value, want := range map[string]bool{"true": true, `"auto"`: true, "false": false} {
		input := demoInput(t, "[inputs.rdmastat.backend.nldev]\nowners = "+value)
		out := finish(t, command(t, toStdout+input, "--once"))
		assert.Equal(t, want, strings.Contains(out, "rdma_owner,"), value)
	}
}
