//go:build linux

package shipping

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rdmastat/rdmastat/internal/agent/shipping/buffer"
	"github.com/rdmastat/rdmastat/internal/health"
	"github.com/rdmastat/rdmastat/internal/monitor"
	"github.com/rdmastat/rdmastat/internal/serializers/influx"
	"github.com/rdmastat/rdmastat/internal/testing/fakehost"
	"github.com/rdmastat/rdmastat/internal/testing/polltest"
	_ "github.com/rdmastat/rdmastat/plugins/backends/all"
	"github.com/rdmastat/rdmastat/test/internal/rig"
)

// busyHost has eight InfiniBand ports, each used by the kernel and by one program. The function
// gives its traffic counters new random values of 10 to 15 digits.
func busyHost(t *testing.T) (*fakehost.Host, func()) {
	host := fakehost.New(t.TempDir())
	host.AddProcess(100, "python3", "0::/")
	var devices []*fakehost.Device
	for i := range 8 {
		d, owner := host.Add(fmt.Sprintf("mlx5_%d", i), fakehost.MLX5()), fakehost.Thread(100)
		d.SetObjects(fakehost.Contexts, fakehost.Context(1).With(owner))
		d.SetObjects(fakehost.PDs, fakehost.PD(1, 1).With(owner))
		d.SetObjects(fakehost.CQs, fakehost.CQ(1, 1, 1024).With(owner))
		d.SetObjects(fakehost.MRs, fakehost.MR(1, 1, 1<<30).With(owner))
		d.SetObjects(fakehost.QPs, fakehost.GSI(1), fakehost.RC(100, 1, 3).With(owner))
		devices = append(devices, d)
	}
	r := rand.New(rand.NewPCG(9, 10))
	return host, func() {
		for _, d := range devices {
			for path, limit := range map[string]int64{
				"counters/port_rcv_data": 1e15, "counters/port_xmit_data": 1e15, "counters/port_xmit_wait": 4e9,
				"counters/port_rcv_packets": 1e12, "counters/port_xmit_packets": 1e12,
				"counters/unicast_rcv_packets": 1e12, "counters/unicast_xmit_packets": 1e12,
				"hw_counters/rx_write_requests": 4e9, "hw_counters/rx_read_requests": 4e9,
			} {
				d.Set("ports/1/"+path, r.Int64N(limit))
			}
		}
	}
}

// TestVolume measures the figures of docs/influxdb.md, and fails when they need measuring anew.
func TestVolume(t *testing.T) {
	const (
		polls, pollsPerDay = 60, 8640
		spoolBytes         = 4 << 20
	)
	host, work := busyHost(t)
	opts := monitor.Options{Host: host, Hostname: "gpu-node-0417", Tags: map[string]string{"cluster": "a100"}}
	poller := polltest.NewJudged(t, opts, health.DefaultConfig(), "")

	var (
		writes          [][]byte
		points, gzipped int
		series, fields  = map[string]bool{}, map[string]bool{}
	)
	for range polls {
		work()
		result := poller.Next()
		require.False(t, result.Failed())
		host.Advance(10 * time.Second)
		lines, err := influx.Append(nil, result.Points)
		require.NoError(t, err)
		writes = append(writes, lines)

		for _, p := range rig.Parse(t, string(lines)) {
			points++
			key := fmt.Sprint(p.Name, p.Tags)
			series[key] = true
			for field := range p.Fields {
				fields[key+field] = true
			}
		}
		var body bytes.Buffer
		w := gzip.NewWriter(&body)
		_, err = w.Write(lines)
		require.NoError(t, errors.Join(err, w.Close()))
		gzipped += body.Len()
	}

	var b buffer.Buffer
	limits := buffer.Limits{Points: 1, Spool: buffer.Place{Path: filepath.Join(t.TempDir(), "spool")}, SpoolBytes: spoolBytes}
	require.NoError(t, b.Configure(limits, slog.New(slog.DiscardHandler)))
	defer b.Close()
	spooled := 0
	for ; b.Stats().Dropped == 0; spooled++ {
		b.Push(writes[spooled%polls], time.Time{})
	}

	perDay := func(n int) float64 { return float64(n) / polls * pollsPerDay }
	for _, figure := range []struct {
		name            string
		got, documented float64
	}{
		{"series", float64(len(series)), 88},
		{"series counted by field", float64(len(fields)), 1000},
		{"points a day", perDay(points), 645e3},
		{"bytes a day", perDay(len(bytes.Join(writes, nil))), 214e6},
		{"bytes a day in gzip", perDay(gzipped), 20.4e6},
		{"hours in 256 MiB of spool", float64(spooled) * (256 << 20) / spoolBytes / pollsPerDay * 24, 310},
	} {
		t.Logf("%s: %.0f", figure.name, figure.got)
		assert.InEpsilon(t, figure.documented, figure.got, 0.05, figure.name)
	}
}
