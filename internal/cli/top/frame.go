package top

import (
	"math"
	"slices"

	"github.com/rdmastat/rdmastat/internal/node"
	"github.com/rdmastat/rdmastat/pkg/metric"
)

// historyLen is the most polls that a graph shows.
const historyLen = 40

// frame is a poll with what it takes from earlier ones. It never changes once made. Throughout,
// NaN stands for a number that the driver does not give.
type frame struct {
	*node.Frame
	number int // from 1
	ports  []*port
}

type port struct {
	*node.Port
	// Device takes the place of the port's own, which is only its identity.
	Device *node.Device
	// rx and tx are rates, oldest first, in bytes or else, where those are not counted, in packets.
	rx, tx []float64
	unit   unit
	// findings are those on the port and on its device, the worst first.
	findings []node.Finding
	// low is nil unless it carries far less than its siblings.
	low *lowRail
}

// unit is what a port's graphs show.
type unit struct{ in, out metric.Meaning }

var (
	inBytes   = unit{metric.BytesIn, metric.BytesOut}
	inPackets = unit{metric.PacketsIn, metric.PacketsOut}
)

func newFrame(h *node.Frame, last *frame) *frame {
	f, earlier := &frame{Frame: h, number: 1}, map[string]*port{}
	if last != nil {
		f.number = last.number + 1
		for _, p := range last.ports {
			earlier[p.Name()] = p
		}
	}
	for _, d := range h.Devices {
		counted := slices.DeleteFunc(slices.Clone(d.Counted()), isIdleRepresentor)
		if len(counted) == 0 { // it has no port to show, and must not go unseen for that
			counted = []*node.Port{{Device: d.Identity, PortIdentity: node.PortIdentity{Number: node.NoPort}}}
		}
		for _, now := range counted {
			p := &port{Port: now, Device: d, findings: findingsOn(now, h.Verdict)}
			before := earlier[p.Name()]
			if before == nil {
				before = &port{}
			}
			p.follow(before)
			f.ports = append(f.ports, p)
		}
	}
	f.markLowRails()
	return f
}

// isIdleRepresentor picks out the ports that a card keeps, by the hundred, for functions that are not in use.
func isIdleRepresentor(p *node.Port) bool {
	return p.Role == node.Representor && !p.Active()
}

func (p *port) follow(before *port) {
	p.unit = before.unit
	switch {
	case p.shows(metric.BytesIn) || p.shows(metric.BytesOut):
		p.unit = inBytes
	case p.unit == unit{} && p.shows(metric.PacketsIn):
		p.unit = inPackets
	}
	if p.unit == before.unit {
		p.rx, p.tx = before.rx, before.tx
	}
	p.rx, p.tx = remember(p.rx, p.rate(p.unit.in)), remember(p.tx, p.rate(p.unit.out))
}

func isFlap(m metric.Meaning) bool {
	return m == metric.LinkDowns || m == metric.CarrierDowns || m == metric.StateChanges
}

func remember(history []float64, value float64) []float64 {
	return append(slices.Clip(history[max(0, len(history)+1-historyLen):]), value)
}

func (p *port) shows(m metric.Meaning) bool { return p.Counts(m) && !p.Hides(m) }

func (p *port) rate(m metric.Meaning) float64 {
	if m == metric.NoMeaning {
		return math.NaN()
	}
	return orNaN(p.PerSecond(m))
}

func orNaN[T int64 | float64](v node.Optional[T]) float64 {
	if !v.Known {
		return math.NaN()
	}
	return float64(v.Value)
}

// counters lists, in order, those that the port's points have.
func (p *port) counters() []node.Counter {
	listed := slices.DeleteFunc(slices.Clone(p.Counters), func(c node.Counter) bool {
		return c.Derived && c.Saturated
	})
	slices.SortFunc(listed, func(a, b node.Counter) int { return a.Compare(b.CounterID) })
	return listed
}

// graphs scales the history to the link's rate, or failing that to the highest value in it.
func (p *port) graphs() (rx, tx []float64) {
	full := 0.0
	if p.unit == inBytes {
		full = p.Rate / 8
	}
	for _, v := range slices.Concat(p.rx, p.tx) {
		if v > full {
			full = v
		}
	}
	scale := func(history []float64) []float64 {
		shares := make([]float64, len(history))
		for i, v := range history {
			shares[i] = v / max(full, 1)
		}
		return shares
	}
	return scale(p.rx), scale(p.tx)
}
