package rdmastat

import (
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/influxdata/telegraf"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rdmastat/rdmastat/internal/history"
)

var _ interface {
	telegraf.Initializer
	telegraf.ServiceInput
	telegraf.ProbePlugin
} = (*rdmastat)(nil)

type added struct {
	kind   telegraf.ValueType
	fields map[string]any
	tags   map[string]string
	time   time.Time
}

// accumulator keeps each measurement's points. Any other method of it panics.
type accumulator struct {
	telegraf.Accumulator
	points map[string][]added
}

func (a *accumulator) AddGauge(name string, fields map[string]any, tags map[string]string, t ...time.Time) {
	a.points[name] = append(a.points[name], added{telegraf.Gauge, fields, tags, t[0]})
}

func (a *accumulator) AddCounter(name string, fields map[string]any, tags map[string]string, t ...time.Time) {
	a.points[name] = append(a.points[name], added{telegraf.Counter, fields, tags, t[0]})
}

func gather(t *testing.T, input *rdmastat) map[string][]added {
	t.Helper()
	acc := accumulator{points: map[string][]added{}}
	require.NoError(t, input.Gather(&acc))
	return acc.points
}

// start runs an input on a sysfs tree, which is empty at first.
func start(t *testing.T, options string) (input *rdmastat, log *logger, sys string) {
	t.Helper()
	sys = t.TempDir()
	input, log = load(t, fmt.Sprintf("backends = ['sysfs']\nhost_sys = %q\n%s", sys, options))
	require.NoError(t, input.Init())
	require.NoError(t, input.Start(nil))
	t.Cleanup(input.Stop)
	return input, log, sys
}

// addDevice returns the folder of the device's counters.
func addDevice(t *testing.T, sys, name string) string {
	t.Helper()
	port := filepath.Join(sys, "class/infiniband", name, "ports/1")
	require.NoError(t, os.MkdirAll(port+"/counters", 0o755))
	for file, text := range map[string]string{
		"state": "4: ACTIVE", "phys_state": "5: LinkUp", "rate": "100 Gb/sec (4X EDR)", "link_layer": "InfiniBand",
		"lid": "0x7", "sm_lid": "0x1", "counters/port_xmit_data": "1000",
	} {
		require.NoError(t, os.WriteFile(filepath.Join(port, file), []byte(text+"\n"), 0o644))
	}
	return port + "/counters"
}

func TestGather(t *testing.T) {
	input, _, sys := start(t, "vendor_tags = ['driver']")
	addDevice(t, sys, "mlx5_0")
	before := time.Now()
	points := gather(t, input)

	require.Len(t, points["rdma_port"], 1)
	port := points["rdma_port"][0]
	assert.Equal(t, telegraf.Gauge, port.kind)
	assert.Equal(t, "ACTIVE", port.fields["state"])
	assert.Equal(t, int64(100_000_000_000), port.fields["rate_bits_per_second"])
	assert.WithinRange(t, port.time, before, time.Now())

	assert.Equal(t, []added{{
		kind:   telegraf.Counter,
		fields: map[string]any{"port_xmit_data": int64(1000)},
		tags:   map[string]string{"device": "mlx5_0", "port": "1", "driver": "mlx5"}, // host is Telegraf's to add
		time:   port.time,
	}}, points["rdma_counters"])
}

func TestHostWithoutDevices(t *testing.T) {
	input, log, sys := start(t, "")
	require.ErrorContains(t, input.Probe(), "no RDMA device")
	for range 3 {
		assert.NotContains(t, gather(t, input), "rdma_device")
	}
	notices := 0
	for _, line := range log.lines {
		if !strings.HasPrefix(line, "D! ") {
			notices++
			assert.Regexp(t, "^I! .*no RDMA device", line)
		}
	}
	assert.Equal(t, 1, notices)

	addDevice(t, sys, "mlx5_0")
	assert.NoError(t, input.Probe())
	assert.Contains(t, gather(t, input), "rdma_device")
}

func TestHungDeviceIsLoggedOnceAndHoldsUpNothing(t *testing.T) {
	input, log, sys := start(t, "timeout = '1s'")
	addDevice(t, sys, "mlx5_1")
	fifo := filepath.Join(addDevice(t, sys, "mlx5_0"), "symbol_error")
	require.NoError(t, syscall.Mkfifo(fifo, 0o644))
	// While this end is open, a read waits.
	writer, err := os.OpenFile(fifo, os.O_RDWR, 0)
	require.NoError(t, err)
	defer writer.Close()

	for range 2 {
		devices := gather(t, input)["rdma_device"]
		require.Len(t, devices, 2)
		assert.Equal(t, int64(0), devices[0].fields["up"])
		assert.Equal(t, int64(1), devices[1].fields["up"])
	}
	assert.Equal(t, 1, strings.Count(strings.Join(log.lines, "\n"), "E! mlx5_0"), log.lines)
	input.Stop()
}

func TestStopClosesDescriptors(t *testing.T) {
	input, _, sys := start(t, "")
	addDevice(t, sys, "mlx5_0")
	open := func() (n int) {
		links, _ := filepath.Glob("/proc/self/fd/*")
		for _, link := range links {
			if target, _ := os.Readlink(link); strings.HasPrefix(target, sys) {
				n++
			}
		}
		return n
	}
	gather(t, input)
	require.Positive(t, open())
	input.Stop()
	assert.Eventually(t, func() bool { return open() == 0 }, time.Minute, 10*time.Millisecond)
}

func TestInitRefuses(t *testing.T) {
	for table, want := range map[string]string{
		`timeout = "0s"`:                 `^timeout: `,
		`backends = ["sysf"]`:            `^backends: .*"sysfs"`,
		`replay = "missing.rec"`:         `^replay: .*missing.rec`,
		"[backend.nldev]\nownres = true": `^backend.nldev.ownres: unknown key.*"owners"`,
	} {
		input, _ := load(t, table)
		err := input.Init()
		require.Error(t, err, table)
		assert.Regexp(t, want, err.Error())
	}
}

func TestLogKeepsLevelsAndAttributes(t *testing.T) {
	to := new(logger)
	log := slog.New(logHandler{log: to})
	log.Error("a")
	log.Warn("100%")
	log.With("k", 1).WithGroup("g").Info("c", "l", 2)
	log.Debug("d")
	assert.Equal(t, []string{"E! a", "W! 100%", "I! c k=1 g.l=2", "D! d"}, to.lines)
}

func TestHistoryIsOnByDefault(t *testing.T) {
	for table, want := range map[string]int{"": 2, "[history]\nenabled = false": 0} {
		dir := t.TempDir()
		input, _, sys := start(t, fmt.Sprintf("state_directory = %q\n%s", dir, table))
		addDevice(t, sys, "mlx5_0")
		gather(t, input)
		gather(t, input)
		input.Stop()
		now := time.Now()
		h, err := history.OnDisk(dir).Read(history.Query{Now: now, Since: now.Add(-time.Hour), Until: now})
		require.NoError(t, err)
		assert.Equal(t, want, h.Polls)
	}
	input, _ := load(t, "[history]\nmax_size = '1KiB'")
	assert.ErrorContains(t, input.Init(), "history.max_size")
}
