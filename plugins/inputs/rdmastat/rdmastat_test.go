package rdmastat

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/BurntSushi/toml"
	"github.com/influxdata/telegraf"
	"github.com/influxdata/telegraf/plugins/inputs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rdmastat/rdmastat/internal/monitor"
)

// Telegraf's testutil would bring its container libraries into go.mod, so the tests here have
// small doubles, and those in test/telegraf have the real agent with its own TOML decoder.

type logger struct {
	telegraf.Logger
	lines []string
}

func (l *logger) Error(args ...any) { l.lines = append(l.lines, "E! "+fmt.Sprint(args...)) }
func (l *logger) Warn(args ...any)  { l.lines = append(l.lines, "W! "+fmt.Sprint(args...)) }
func (l *logger) Info(args ...any)  { l.lines = append(l.lines, "I! "+fmt.Sprint(args...)) }
func (l *logger) Debug(args ...any) { l.lines = append(l.lines, "D! "+fmt.Sprint(args...)) }

// load makes an input the way that the agent does, up to Init.
func load(t *testing.T, table string) (*rdmastat, *logger) {
	t.Helper()
	t.Setenv("STATE_DIRECTORY", t.TempDir())
	input, log := inputs.Inputs["rdmastat"]().(*rdmastat), new(logger)
	input.Log = log
	meta, err := toml.Decode(table, input)
	require.NoError(t, err)
	for _, key := range meta.Undecoded() {
		assert.Contains(t, []string{"backend", "health"}, key[0], "%s is not an option", key)
	}
	return input, log
}

// sampleOptions is the sample's table with every option in force.
func sampleOptions() string {
	_, table, _ := strings.Cut(sampleConfig, "[[inputs.rdmastat]]\n")
	table = regexp.MustCompile(`(?m)^  # `).ReplaceAllString(table, "")
	return strings.ReplaceAll(table, "[inputs.rdmastat.", "[")
}

func TestSampleShowsTheDefaults(t *testing.T) {
	t.Setenv("HOST_SYS", "")
	t.Setenv("HOST_PROC", "")
	input, _ := load(t, sampleOptions())
	require.NoError(t, input.Init())

	shown := input.Config
	assert.Len(t, shown.Backend, 5)
	shown.Backend, shown.Vendor, shown.Device = nil, nil, nil
	assert.Equal(t, fmt.Sprintf("%+v", monitor.DefaultConfig()), fmt.Sprintf("%+v", shown))
}
