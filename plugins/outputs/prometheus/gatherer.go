package prometheus

import (
	dto "github.com/prometheus/client_model/go"

	"github.com/rdmastat/rdmastat/pkg/metric"
)

// partSize is how many series are gathered at a time, unless one family has more.
const partSize = 256

// gatherer is a transactional gatherer that gives a poll part by part, always in the same
// messages. In client_golang's form a series takes 200 bytes, which is twelve times our own.
type gatherer struct {
	left []*family

	part     []*dto.MetricFamily
	messages []*familyMessage
	samples  []*sampleMessage
}

type familyMessage struct {
	family dto.MetricFamily
	kind   dto.MetricType
}

type sampleMessage struct {
	metric  dto.Metric
	counter dto.Counter
	gauge   dto.Gauge
	value   float64
}

// Gather takes the next families from those that are left.
func (g *gatherer) Gather() (_ []*dto.MetricFamily, done func(), _ error) {
	g.part = g.part[:0]
	for used := 0; len(g.left) > 0 && (used == 0 || used+len(g.left[0].series) <= partSize); g.left = g.left[1:] {
		f := g.left[0]
		for len(g.samples) < used+len(f.series) {
			g.samples = append(g.samples, new(sampleMessage))
		}
		if len(g.messages) == len(g.part) {
			g.messages = append(g.messages, new(familyMessage))
		}
		g.part = append(g.part, g.messages[len(g.part)].fill(f, g.samples[used:]))
		used += len(f.series)
	}
	return g.part, func() {}, nil
}

func (m *familyMessage) fill(f *family, samples []*sampleMessage) *dto.MetricFamily {
	m.kind = dto.MetricType_GAUGE
	if f.first.kind == metric.Counter {
		m.kind = dto.MetricType_COUNTER
	}
	m.family = dto.MetricFamily{Name: &f.first.name, Help: &f.first.help, Type: &m.kind, Metric: m.family.Metric[:0]}
	for i, s := range f.series {
		m.family.Metric = append(m.family.Metric, samples[i].fill(s, m.kind))
	}
	return &m.family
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
