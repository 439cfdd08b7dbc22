package prometheus

import (
	dto "github.com/prometheus/client_model/go"

	"github.com/rdmastat/rdmastat/pkg/metric"
)

// gatherer is a transactional gatherer that gives one family at a time, always in the same
// messages. In client_golang's form a series takes 200 bytes, which is twelve times our own.
type gatherer struct {
	family  dto.MetricFamily
	kind    dto.MetricType
	samples []*sampleMessage
}

type sampleMessage struct {
	metric  dto.Metric
	counter dto.Counter
	gauge   dto.Gauge
	value   float64
}

// Gather gives the family that was loaded last.
func (g *gatherer) Gather() (_ []*dto.MetricFamily, done func(), _ error) {
	return []*dto.MetricFamily{&g.family}, func() {}, nil
}

func (g *gatherer) load(f *family) {
	g.kind = dto.MetricType_GAUGE
	if f.first.kind == metric.Counter {
		g.kind = dto.MetricType_COUNTER
	}
	for len(g.samples) < len(f.series) {
		g.samples = append(g.samples, new(sampleMessage))
	}
	g.family = dto.MetricFamily{Name: &f.first.name, Help: &f.first.help, Type: &g.kind, Metric: g.family.Metric[:0]}
	for i, s := range f.series {
		g.family.Metric = append(g.family.Metric, g.samples[i].fill(s, g.kind))
	}
}

func (m *sampleMessage) fill(s series, kind dto.MetricType) *dto.Metric {
	m.value, m.metric = s.value, dto.Metric{Label: s.labels.pairs}
	if kind == dto.MetricType_COUNTER {
		m.counter.Value, m.metric.Counter = &m.value, &m.counter
	} else {
		m.gauge.Value, m.metric.Gauge = &m.value, &m.gauge
	}
	return &m.metric
}
