package points

import (
	"time"

	"github.com/rdmastat/rdmastat/internal/node"
	"github.com/rdmastat/rdmastat/internal/schema"
	"github.com/rdmastat/rdmastat/pkg/metric"
)

// addLink writes rdma_port.
func (b *builder) addLink(p *node.Port, tags []metric.Tag) {
	if p.LID.Known {
		b.put(schema.PortLID.Of(p.LID.Value))
	}
	if p.PhysState != "" {
		b.put(schema.PortPhysState.Of(string(p.PhysState)), schema.PortPhysStateCode.Of(p.PhysCode))
	}
	putKnown(b, schema.PortRate.Of, int64(p.Rate))
	if p.SMLID.Known {
		b.put(schema.PortSMLID.Of(p.SMLID.Value))
	}
	if p.State != "" {
		b.put(schema.PortState.Of(string(p.State)), schema.PortStateCode.Of(p.StateCode))
	}
	if bond := p.BondStatus; bond != nil {
		b.put(schema.PortMembers.Of(int64(len(bond.Members))))
		if up := bond.Up(); up.Known {
			b.put(schema.PortMembersUp.Of(int64(up.Value)))
		}
	}
	if p.SaturatedCounters.Known {
		b.put(schema.PortSaturatedCounters.Of(p.SaturatedCounters.Value))
	}
	b.end(schema.Port, tags, p.Device.Name, nil)
}

// addCounters writes the raw counters and those that derive from them, a measurement at a time.
func (b *builder) addCounters(p *node.Port, tags []metric.Tag) {
	putRate := func(c *node.Counter) { b.putRate(p, c) }
	for rest := p.Counters; len(rest) > 0 && (rest[0].Raw || rest[0].Derived); {
		first, n := rest[0], 1
		for n < len(rest) && rest[n].Measurement == first.Measurement && (rest[n].Raw || rest[n].Derived) {
			n++
		}
		b.addGroup(first.Measurement, rest[:n], b.putValue, tags, p.Device.Name)
		if first.Derived && b.rates {
			b.addGroup(schema.Rates, rest[:n], putRate, tags, p.Device.Name)
		}
		rest = rest[n:]
	}
}

// addGroup writes one point of the counters that this poll has read, and a cached one of the rest.
func (b *builder) addGroup(
	name string, group []node.Counter, put func(*node.Counter), tags []metric.Tag, device string,
) {
	for i := range group {
		if !group[i].Cached() {
			put(&group[i])
		}
	}
	b.end(name, tags, device, nil)
	b.end(name, tags, device, b.putCached(group, put))
}

// putCached returns the time of the oldest of the cached counters, or nil if there is none.
func (b *builder) putCached(group []node.Counter, put func(*node.Counter)) (oldest *time.Time) {
	for i := range group {
		if c := &group[i]; c.Cached() {
			put(c)
			if oldest == nil || c.CachedAt.Before(*oldest) {
				oldest = c.CachedAt
			}
		}
	}
	return oldest
}

// putValue gives a raw counter as the kernel gave it. A derived one is left out while it is saturated,
// where a flat line would look healthy, and while it is in doubt, where a database would see a reset.
func (b *builder) putValue(c *node.Counter) {
	if c.Raw || !c.Saturated && !c.Doubtful {
		b.put(metric.Int(c.Name, c.Value))
	}
}

var rateKeys = func() map[string]string {
	keys := map[string]string{}
	for f := range schema.TrafficFields {
		keys[f.String()] = f.String() + schema.RateSuffix
	}
	return keys
}()

func (b *builder) putRate(p *node.Port, c *node.Counter) {
	if !c.PerSecond.Known {
		return
	}
	b.put(metric.Float(rateKeys[c.Name], c.PerSecond.Value))
	switch share := p.Utilization(c.PerSecond); {
	case share.Known && c.Meaning == metric.BytesIn:
		b.put(schema.RatesRxUtilization.Of(share.Value))
	case share.Known && c.Meaning == metric.BytesOut:
		b.put(schema.RatesTxUtilization.Of(share.Value))
	}
}
