package file

import (
	"log/slog"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rdmastat/rdmastat/internal/option"
	"github.com/rdmastat/rdmastat/pkg/metric"
	"github.com/rdmastat/rdmastat/plugins/outputs"
)

func poll() metric.Batch {
	p := metric.Point{Name: "m", Time: time.Unix(1700000000, 123456789), Fields: []metric.Field{metric.Int("n", 1)}}
	return metric.Batch{Points: []metric.Point{p}, Standing: []metric.Point{p}}
}

func build(t *testing.T, change func(*config)) outputs.Output {
	var cfg config
	cfg.SetDefaults()
	change(&cfg)
	o, err := newOutput(cfg, slog.New(slog.DiscardHandler))
	require.NoError(t, err)
	return o
}

func TestAppendsEachFormat(t *testing.T) {
	for _, c := range []struct {
		format string
		unit   time.Duration
		want   string
	}{
		{"influx", time.Second, "m n=1i 1700000000123456789\n"},
		{"JSON", time.Second, `{"fields":{"n":1},"name":"m","tags":{},"timestamp":1700000000}` + "\n"},
		{"json", 5 * time.Millisecond, `{"fields":{"n":1},"name":"m","tags":{},"timestamp":1700000000123}` + "\n"},
	} {
		path := filepath.Join(t.TempDir(), "out")
		o := build(t, func(cfg *config) { *cfg = config{[]string{path}, c.format, option.Duration(c.unit)} })
		for range 2 {
			require.NoError(t, o.Open())
			require.NoError(t, o.Write(poll()))
			require.NoError(t, o.Close(t.Context()))
		}
		got, err := os.ReadFile(path)
		require.NoError(t, err)
		assert.Equal(t, c.want+c.want, string(got))
	}
}

func TestFIFOWithoutAReaderIsAnErrorAndNoWait(t *testing.T) {
	path := filepath.Join(t.TempDir(), "fifo")
	require.NoError(t, syscall.Mkfifo(path, 0o600))
	assert.ErrorContains(t, build(t, func(cfg *config) { cfg.Files = []string{path} }).Open(), "start its reader first")
}

func TestCheckCreatesNothing(t *testing.T) {
	dir := t.TempDir()
	check := func(path string) error {
		return build(t, func(cfg *config) { cfg.Files = []string{"stdout", path} }).Check(t.Context())
	}
	assert.NoError(t, check(dir+"/new"))
	assert.NoFileExists(t, dir+"/new")
	assert.ErrorIs(t, check(dir+"/missing/new"), syscall.ENOENT)
	assert.ErrorIs(t, check(dir), syscall.EISDIR)
}
