package prometheus

import (
	dto "github.com/prometheus/client_model/go"

	"github.com/rdmastat/rdmastat/pkg/metric"
)

// message holds one family at a time in the form that expfmt takes, and reuses its memory. In that
// form a series takes 200 bytes, which is twelve times our own.
type message struct {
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

// of returns the message for a family, which is valid until the next call.
func (m *message) of(f *family) *dto.MetricFamily {
	m.kind = dto.MetricType_GAUGE
	if f.first.kind == metric.Counter {
		m.kind = dto.MetricType_COUNTER
	}
	for len(m.samples) < len(f.series) {
		m.samples = append(m.samples, new(sampleMessage))
	}
	m.family = dto.MetricFamily{Name: &f.first.name, Help: &f.first.help, Type: &m.kind, Metric: m.family.Metric[:0]}
	for i, s := range f.series {
		m.family.Metric = append(m.family.Metric, m.samples[i].fill(s, m.kind))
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
