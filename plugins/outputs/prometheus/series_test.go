package prometheus

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rdmastat/rdmastat/pkg/metric"
	_ "github.com/rdmastat/rdmastat/plugins/backends/all" // for their descriptions
)

func point(name string, kind metric.Kind, tags string, fields ...metric.Field) metric.Point {
	p := metric.Point{Name: name, Kind: kind, Fields: fields}
	for tag := range strings.FieldsSeq(tags) {
		key, value, _ := strings.Cut(tag, "=")
		p.Tags = append(p.Tags, metric.Tag{Key: key, Value: value})
	}
	return p
}

// samples scrapes and returns the lines of types and samples, without the poll's time.
func samples(t *testing.T, o *output) []string {
	t.Helper()
	status, page := get(t, http.DefaultClient, o, "/metrics", nil)
	require.Equal(t, http.StatusOK, status, page)
	var lines []string
	for line := range strings.Lines(page) {
		if !strings.HasPrefix(line, "# HELP ") && !strings.Contains(line, "rdma_poll_timestamp_seconds") {
			lines = append(lines, strings.TrimSuffix(line, "\n"))
		}
	}
	return lines
}

func TestSeries(t *testing.T) {
	for _, tt := range []struct {
		name   string
		points []metric.Point
		want   []string
	}{
		{
			name: "types and suffixes",
			points: []metric.Point{
				point("rdma_traffic", metric.Counter, "device=a port=1", metric.Int("rx_bytes", 4000)),
				point("rdma_rates", metric.Gauge, "device=a port=1", metric.Float("rx_utilization", 0.25)),
			},
			want: []string{
				`# TYPE rdma_rates_rx_utilization gauge`,
				`rdma_rates_rx_utilization{device="a",port="1"} 0.25`,
				`# TYPE rdma_traffic_rx_bytes_total counter`,
				`rdma_traffic_rx_bytes_total{device="a",port="1"} 4000`,
			},
		},
		{
			name: "base units, but never for a driver's counter",
			points: []metric.Point{
				point("rdma_collector", metric.Gauge, "", metric.Int("duration_ns", 1_500_000)),
				point("rdma_ethtool", metric.Counter, "", metric.Int("rx_duration_us", 7)),
				point("rdma_pause", metric.Counter, "", metric.Int("rx_duration_us", 2_500_000), metric.Int("tx_duration_us", 1000)),
				point("rdma_port", metric.Gauge, "", metric.Int("rate_bits_per_second", 400_000_000_000)),
			},
			want: []string{
				`# TYPE rdma_collector_duration_seconds gauge`,
				`rdma_collector_duration_seconds 0.0015`,
				`# TYPE rdma_ethtool_rx_duration_us_total counter`,
				`rdma_ethtool_rx_duration_us_total 7`,
				`# TYPE rdma_pause_rx_duration_seconds_total counter`,
				`rdma_pause_rx_duration_seconds_total 2.5`,
				`# TYPE rdma_pause_tx_duration_seconds_total counter`,
				`rdma_pause_tx_duration_seconds_total 0.001`,
				`# TYPE rdma_port_rate_bytes_per_second gauge`,
				`rdma_port_rate_bytes_per_second 5e+10`,
			},
		},
		{
			name: "strings label an info series and not the numbers",
			points: []metric.Point{point("rdma_port", metric.Gauge, "port=1",
				metric.Text("state", "ACTIVE"), metric.Text("phys_state", "LinkUp"), metric.Text("empty", ""), metric.Int("state_code", 4))},
			want: []string{
				`# TYPE rdma_port_info gauge`,
				`rdma_port_info{phys_state="LinkUp",port="1",state="ACTIVE"} 1`,
				`# TYPE rdma_port_state_code gauge`,
				`rdma_port_state_code{port="1"} 4`,
			},
		},
		{
			name: "raw names that sanitize alike",
			points: []metric.Point{point("rdma_hw_counters", metric.Counter, "",
				metric.Int("SwLinkUp,32", 1), metric.Int("SwLinkUp 32", 2), metric.Int("SwLinkUp_32", 3), metric.Int("SwLinkUp_32_total", 4))},
			want: []string{
				`# TYPE rdma_hw_counters_SwLinkUp_32_total counter`,
				`rdma_hw_counters_SwLinkUp_32_total 3`,
				`rdma_hw_counters_SwLinkUp_32_total{raw_name="SwLinkUp 32"} 2`,
				`rdma_hw_counters_SwLinkUp_32_total{raw_name="SwLinkUp,32"} 1`,
				`rdma_hw_counters_SwLinkUp_32_total{raw_name="SwLinkUp_32_total"} 4`,
			},
		},
		{
			name:   "a raw name keeps its series when it has no rival",
			points: []metric.Point{point("rdma_hw_counters", metric.Counter, "", metric.Int("SwLinkUp,32", 1))},
			want: []string{
				`# TYPE rdma_hw_counters_SwLinkUp_32_total counter`,
				`rdma_hw_counters_SwLinkUp_32_total{raw_name="SwLinkUp,32"} 1`,
			},
		},
		{
			name: "names that meet across measurements",
			points: []metric.Point{
				point("a", metric.Gauge, "", metric.Int("b_c", 1)),
				point("a_b", metric.Gauge, "", metric.Int("c", 2)),
			},
			want: []string{`# TYPE a_b_c gauge`, `a_b_c 1`, `a_b_c{raw_name="c"} 2`},
		},
		{
			name: "a counter of both a device and its port",
			points: []metric.Point{
				point("rdma_hw_counters", metric.Counter, "device=a", metric.Int("sq_num_to", 5)),
				point("rdma_hw_counters", metric.Counter, "device=a port=1", metric.Int("sq_num_to", 2)),
			},
			want: []string{
				`# TYPE rdma_hw_counters_sq_num_to_total counter`,
				`rdma_hw_counters_sq_num_to_total{device="a"} 5`,
				`rdma_hw_counters_sq_num_to_total{device="a",port="1"} 2`,
			},
		},
		{
			name:   "tag keys that Prometheus would refuse",
			points: []metric.Point{point("m", metric.Gauge, "1st=a __name__=b raw_name=c rack-id=d rack.id=e", metric.Int("x y", 1))},
			want: []string{
				`# TYPE m_x_y gauge`,
				`m_x_y{_1st="a",rack_id="d",rack_id_2="e",raw_name="c",raw_name_2="x y",tag__name__="b"} 1`,
			},
		},
		{
			name: "text from the host stays text",
			points: []metric.Point{{
				Name: "rdma_owner", Fields: []metric.Field{metric.Int("qp", 1)},
				Tags: []metric.Tag{{Key: "comm", Value: metric.Clean("a\"} 9\nb\\c\xff")}},
			}},
			want: []string{`# TYPE rdma_owner_qp gauge`, `rdma_owner_qp{comm="a\"} 9%0Ab\\c%FF"} 1`},
		},
	} {
		t.Run(tt.name, func(t *testing.T) {
			o, log := open(t, config{})
			require.NoError(t, o.Write(metric.Batch{Points: tt.points}))
			assert.Equal(t, tt.want, samples(t, o))
			assert.NotContains(t, log.String(), "WARN")
		})
	}
}

func TestServesOnlyTheLatestPollAndDump(t *testing.T) {
	up := func(device string) metric.Point {
		return point("rdma_device", metric.Gauge, "device="+device, metric.Int("up", 1))
	}
	owner := point("rdma_owner", metric.Gauge, "device=a", metric.Int("qp", 3))
	o, _ := open(t, config{})

	require.NoError(t, o.Write(metric.Batch{Points: []metric.Point{up("a"), up("b"), owner}}))
	assert.Contains(t, samples(t, o), `rdma_device_up{device="b"} 1`)

	require.NoError(t, o.Write(metric.Batch{Time: time.UnixMilli(1_700_000_000_500), Points: []metric.Point{up("a")}, Standing: []metric.Point{owner}}))
	assert.ElementsMatch(t, []string{
		`# TYPE rdma_device_up gauge`, `rdma_device_up{device="a"} 1`,
		`# TYPE rdma_owner_qp gauge`, `rdma_owner_qp{device="a"} 3`,
	}, samples(t, o))
	_, page := get(t, http.DefaultClient, o, "/metrics", nil)
	assert.Contains(t, page, "\nrdma_poll_timestamp_seconds 1.7000000005e+09\n")

	require.NoError(t, o.Write(metric.Batch{}))
	assert.Empty(t, samples(t, o))
}

func TestFaultySeriesCostsOnlyItself(t *testing.T) {
	twice := point("a", metric.Gauge, "", metric.Int("x", 1))
	o, log := open(t, config{})
	require.NoError(t, o.Write(metric.Batch{Points: []metric.Point{
		twice, twice, point("b", metric.Gauge, "bad=\xff", metric.Int("x", 2)), point("c", metric.Gauge, "", metric.Int("x", 3)),
	}}))
	for range 3 {
		assert.Equal(t, []string{`# TYPE a_x gauge`, `a_x 1`, `# TYPE c_x gauge`, `c_x 3`}, samples(t, o))
	}
	assert.Equal(t, 1, strings.Count(log.String(), "WARN"), log.String())
}
