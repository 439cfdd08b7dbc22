package report_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/rdmastat/rdmastat/internal/cli/report"
	"github.com/rdmastat/rdmastat/internal/node"
	"github.com/rdmastat/rdmastat/pkg/metric"
)

// withBursts reports on polls between which ib0 receives 4 GB a second. Each has a peak over 10 ms, unless that is 0.
func withBursts(t *testing.T, gap time.Duration, peaks ...float64) report.Report {
	s := newScene(t)
	p, w := s.poller(), report.Window{PeakPeriod: time.Second}
	var sampler report.Sampler
	w.Add(sampler.Sample(p.Next().Frame))
	for i, peak := range peaks {
		s.count("port_rcv_data", 1000+int64(i+1)*gap.Nanoseconds())
		s.Advance(gap)
		status := p.Next().Frame
		if peak > 0 {
			status.Devices[0].Ports[0].Gauges = []node.Value{
				{Field: metric.Float("a", peak), Meaning: metric.PeakBytesIn},
				{Field: metric.Float("b", 0.01), Meaning: metric.PeakPeriod},
			}
		}
		w.Add(sampler.Sample(status))
	}
	return w.Report()
}

func TestPeaksFromBetweenThePolls(t *testing.T) {
	for name, c := range map[string]struct {
		gap          time.Duration
		bursts       []float64
		peak, period float64
	}{
		"the highest counts":        {time.Second, []float64{9e9, 50e9, 0, 8e9}, 50e9, 0.01},
		"a short command has one":   {100 * time.Millisecond, []float64{50e9}, 50e9, 0.01},
		"steady traffic":            {time.Second, []float64{3.9e9}, 4e9, 0.01},
		"the sampling missed it":    {time.Second, []float64{1e9, 0}, 4e9, 1},
		"the port was not sampled ": {time.Second, []float64{0}, 4e9, 1},
	} {
		got := withBursts(t, c.gap, c.bursts...).Devices[0].Ports[0].RxBytes
		assert.Equal(t, &c.peak, got.Peak, name)
		assert.Equal(t, c.period, got.PeakSeconds, name)
	}

	text := string(withBursts(t, time.Second, 50e9).Text())
	assert.Contains(t, text, "32Gb/s  400Gb/s")
	assert.Contains(t, text, "PEAK is the highest mean over 0.01 to 1 s")
}
