package logging

import (
	"bytes"
	"log/slog"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestOneLineAMessage(t *testing.T) {
	var out bytes.Buffer
	log := New(&out, slog.LevelInfo, false)
	log.Debug("hidden")
	log.Info("first\nE! second")
	log.With(Source, "outputs.file").Warn("\x1b[2Jname", "n", 3)
	assert.Equal(t, "I! first; E! second\nW! [outputs.file] %1B[2Jname n=3\n", out.String())

	out.Reset()
	New(&out, slog.LevelInfo, true).Error(strings.Repeat("\x01", 1<<20))
	assert.Regexp(t, `^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ E! %01`, out.String())
	assert.Less(t, out.Len(), 64<<10)
}
