//go:build linux

package collector_test

import (
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rdmastat/rdmastat/internal/monitor"
	"github.com/rdmastat/rdmastat/internal/node"
	"github.com/rdmastat/rdmastat/internal/testing/fakehost"
	"github.com/rdmastat/rdmastat/internal/testing/polltest"
	"github.com/rdmastat/rdmastat/pkg/collector"
	"github.com/rdmastat/rdmastat/pkg/metric"
)

func some[T any](value T) node.Optional[T] {
	return node.Optional[T]{Value: value, Known: true}
}

func counter(t *testing.T, p *node.Port, name string) node.Counter {
	t.Helper()
	i := slices.IndexFunc(p.Counters, func(c node.Counter) bool { return c.String() == name })
	require.GreaterOrEqual(t, i, 0, name)
	return p.Counters[i]
}

func TestEachValueHasItsBackendMeaningAndDelta(t *testing.T) {
	stage(t, staged{read: func(r *collector.Report) { r.Counter(1, collector.Hardware, "frobs", 7) }})
	h := fakehost.New(t.TempDir())
	d := h.Add("mlx5_0", fakehost.MLX5RoCE("eth0"))
	p := polltest.NewWith(t, monitor.Options{Host: h}, `backends = ["nldev", "sysfs", "ethtool", "acme"]`)
	poll := func(values map[string]int, pauses uint64) *node.Port {
		for file, value := range values {
			d.Set("ports/1/"+file, value)
		}
		h.SetEthtool("eth0", map[string]uint64{"rx_prio3_pause": pauses})
		h.Advance(2 * time.Second)
		return p.Next().Frame.Devices[0].Ports[0]
	}
	first := poll(map[string]int{"counters/link_downed": 250, "counters/link_error_recovery": 9}, 0)
	assert.False(t, counter(t, first, "rx_bytes").Delta.Known)

	port := poll(map[string]int{
		"counters/port_rcv_data": 12.5e9, "counters/link_downed": 255, "counters/link_error_recovery": 2,
		"hw_counters/packet_seq_err": 6,
	}, 10)
	type facts struct {
		backend   string
		meaning   metric.Meaning
		saturated bool
		delta     node.Optional[int64]
		perSecond node.Optional[float64]
	}
	for name, want := range map[string]facts{
		"rx_bytes":                   {"sysfs", metric.BytesIn, false, some[int64](50e9), some(25e9)},
		"packet_seq_err":             {"nldev", metric.NoMeaning, false, some[int64](6), some(3.0)},
		"sequence_naks":              {"nldev", metric.Errors, false, some[int64](6), some(3.0)},
		"priority 3 pause rx_frames": {"ethtool", metric.Pauses, false, some[int64](10), some(5.0)},
		"frobs":                      {"acme", metric.NoMeaning, false, some[int64](0), some(0.0)},
		"link_error_recovery":        {backend: "sysfs", meaning: metric.Errors, delta: some[int64](2)}, // since it was reset
		"link_downs":                 {backend: "sysfs", meaning: metric.LinkDowns, saturated: true, delta: some[int64](5)},
	} {
		c := counter(t, port, name)
		assert.Equal(t, want, facts{c.Backend, c.Meaning, c.Saturated, c.Delta, c.PerSecond}, name)
	}
	assert.Equal(t, some(0.5), port.Utilization(port.PerSecond(metric.BytesIn)))
	assert.Equal(t, []string{"link_downed"}, port.Saturated())
	assert.False(t, counter(t, first, "rx_bytes").Delta.Known, "an earlier status never changes")

	h.Intercept(polltest.Fail("STAT_GET", syscall.EIO))
	d.Set("ports/1/hw_counters/packet_seq_err", "garbled")
	poll(nil, 10)
	h.Intercept(nil)
	after := counter(t, poll(map[string]int{"hw_counters/packet_seq_err": 14}, 10), "sequence_naks")
	assert.Equal(t, some[int64](8), after.Delta, "what rose while it could not be read is not lost")
	assert.Equal(t, some(2.0), after.PerSecond)
}

func TestAProblemHasACodeAPortAndARemedy(t *testing.T) {
	h := fakehost.New(t.TempDir())
	h.Add("mlx4_0", fakehost.MLX4()).Set("ports/2/counters/symbol_error", 65535)
	h.Intercept(polltest.Fail("ports/1/counters/link_downed", syscall.EACCES))
	problems := polltest.NewWith(t, monitor.Options{Host: h}, "").Next().Frame.Devices[0].Problems
	require.Len(t, problems, 2)
	denied, stuck := problems[0], problems[1]
	assert.Equal(t, []any{collector.CodeDenied, 1, "link_downed"}, []any{denied.Code, denied.Port, denied.Counter})
	assert.Contains(t, denied.Remedy, "run as a user")
	assert.Equal(t, []any{node.CodeSaturated, 2, "symbol_error"}, []any{stuck.Code, stuck.Port, stuck.Counter})
	assert.Contains(t, stuck.Remedy, "perfquery -R -C mlx4_0 -P 2")
}

func TestUnabridgedSetsAsideTheOptionsForADatabase(t *testing.T) {
	h := fakehost.New(t.TempDir())
	d := h.Add("mlx5_0", fakehost.MLX5RoCE("eth0"))
	h.SetEthtool("eth0", map[string]uint64{"rx_crc_errors_phy": 3})
	h.AddProcess(70, "train", "/system.slice/slurmstepd.scope/job_12/step_0")
	d.SetObjects(fakehost.QPs, fakehost.GSI(1), fakehost.RC(9, 1, 6).With(fakehost.Thread(70)))
	p := polltest.NewWith(t, monitor.Options{Host: h, Unabridged: true}, `
		vendor_tags = []
		backend.ethtool.counters = []
		backend.nldev = { owner_tags = [], max_points = 1 }`)
	p.Next()
	device := p.Next().Frame.Devices[0] // with the owners of the first poll
	assert.EqualValues(t, 3, counter(t, device.Ports[0], "rx_crc_errors_phy").Value)
	assert.Equal(t, some[int64](2), device.QueuePairs)
	require.Len(t, device.Owners, 2)
	none, one := some[int64](0), some[int64](1)
	assert.Equal(t, node.Owner{
		Kind: node.ProcessOwner, PID: 70, Name: "train", User: "user1", Job: "12",
		QueuePairs: one, FailedQueuePairs: one, CompletionQueues: none, MemoryRegions: none, MemoryBytes: none,
	}, device.Owners[1])
}

func TestAnOutsideCounterHasItsMeaningHoweverItIsReported(t *testing.T) {
	stage(t, staged{read: func(r *collector.Report) {
		r.Counter(1, collector.Hardware, "early_drops", 1)
		for _, port := range []int{1, collector.NoPort} {
			r.Add(port, metric.Point{Name: "early", Kind: metric.Counter, Fields: []metric.Field{metric.Int("faults", 1)}})
		}
	}})
	d := polltest.NewWith(t, monitor.Options{Host: oneCard(t)}, `backends = ["early"]`).Next().Frame.Devices[0]
	assert.Equal(t, metric.Errors, counter(t, d.Ports[0], "early_drops").Meaning)
	assert.Equal(t, metric.Errors, counter(t, d.Ports[0], "faults").Meaning)
	assert.Equal(t, metric.Errors, counter(t, d.Whole, "faults").Meaning)
}
