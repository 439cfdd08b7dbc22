package counters

import (
	"github.com/rdmastat/rdmastat/internal/counters/delta"
	"github.com/rdmastat/rdmastat/internal/node"
	"github.com/rdmastat/rdmastat/internal/schema"
	"github.com/rdmastat/rdmastat/pkg/metric"
)

type slowID struct{ backend, name string }

// slowReading is the latest outcome of one, with its details.
type slowReading struct {
	outcome *node.Outcome
	details []node.Detail
}

func (d *device) addDetails(dev *node.Device) {
	for _, b := range dev.Background {
		if b.Name == "" {
			continue
		}
		id := slowID{b.Backend, b.Name}
		if d.slow[id] == nil {
			d.slow[id] = &slowReading{}
		}
		slow := d.slow[id]
		if slow.outcome != b.Outcome {
			slow.outcome = b.Outcome
			slow.details = d.details(slow)
		}
		for _, detail := range slow.details {
			detail.Fresh = b.Fresh
			dev.Details = append(dev.Details, detail)
		}
	}
}

func (d *device) details(slow *slowReading) (details []node.Detail) {
	o := slow.outcome
	for i := range o.Records {
		r := &o.Records[i]
		m, id := schema.Lookup(r.Name), recordedID{r.Port, seriesOf(r)}
		detail := node.Detail{
			Backend: o.Backend, Measurement: r.Name, Port: r.Port,
			Netdev: id.Netdev, Label: label(r, id.Series, m), Time: o.Time, Baseline: r.Baseline,
		}
		for _, f := range r.Fields {
			v := node.Value{Field: f, Meaning: m.Meanings[f.Key]}
			if isCounter(r, m) && f.Type() == metric.IntType {
				id.Name = f.Key
				c, change, _ := d.advance(id, f.Int(), delta.At(o.Uptime))
				c.slow, v.Change = slow, change
			}
			if f.Finite() {
				detail.Values = append(detail.Values, v)
			}
		}
		if len(detail.Values) > 0 {
			details = append(details, detail)
		}
	}
	return details
}
