package collector

import (
	"slices"

	"github.com/rdmastat/rdmastat/pkg/metric"
)

// Gauge returns the first of the port's Gauges that has a meaning.
func (p *PortStatus) Gauge(meaning metric.Meaning) Optional[float64] {
	for _, v := range p.Gauges {
		if v.Meaning == meaning {
			return known(v.Float())
		}
	}
	return Optional[float64]{}
}

func (d *DeviceStatus) describeGauges(port int, p metric.Point, m *metric.Measurement) {
	i := slices.IndexFunc(d.Ports, func(own *PortStatus) bool { return own.Number == port })
	if i < 0 {
		return
	}
	for _, f := range p.Fields {
		if meaning := m.Meanings[f.Key]; meaning != metric.NoMeaning {
			d.Ports[i].Gauges = append(d.Ports[i].Gauges, Value{Field: f, Meaning: meaning})
		}
	}
}
