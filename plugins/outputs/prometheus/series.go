package prometheus

import (
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/rdmastat/rdmastat/pkg/metric"
)

// latestPoll turns the latest batch into series at each scrape. Nothing is carried from one
// poll to the next, so the series of a vanished device or owner end with it.
type latestPoll struct {
	batch *atomic.Pointer[metric.Batch]
}

// Describe describes nothing, which makes this an unchecked collector: only the hardware
// knows which names there are.
func (latestPoll) Describe(chan<- *prometheus.Desc) {}

func (l latestPoll) Collect(out chan<- prometheus.Metric) {
	batch := l.batch.Load()
	s := scrape{out: out, families: families{}}
	// The samples bear no timestamps, with which Prometheus would keep a vanished series for
	// five minutes. This one tells their age.
	s.send(family{name: "rdma_poll_timestamp_seconds", help: "When the poll that is served began, in Unix time.",
		kind: prometheus.GaugeValue},
		nil, float64(batch.Time.UnixMilli())/1000)
	for _, p := range batch.Points {
		s.addPoint(p)
	}
	for _, p := range batch.Standing {
		s.addPoint(p)
	}
}

type scrape struct {
	out      chan<- prometheus.Metric
	families families
}

// addPoint makes a series of each number, and one info series of all the strings.
func (s scrape) addPoint(p metric.Point) {
	tags := labels(nil).with(p.Tags...)
	var texts []metric.Tag
	for _, f := range p.Fields {
		if f.Type() == metric.TextType {
			texts = append(texts, metric.Tag{Key: f.Key, Value: f.Text()})
			continue
		}
		n := s.families.number(p, f.Key)
		s.send(n.family, tags.with(n.distinction...), f.Float()/n.divisor)
	}
	if texts != nil {
		n := s.families.info(p)
		s.send(n.family, tags.with(texts...).with(n.distinction...), 1)
	}
}

func (s scrape) send(f family, l labels, value float64) {
	desc := prometheus.NewDesc(f.name, f.help, nil, prometheus.Labels(l))
	m, err := prometheus.NewConstMetric(desc, f.kind, value)
	if err != nil {
		m = prometheus.NewInvalidMetric(desc, err)
	}
	s.out <- m
}
