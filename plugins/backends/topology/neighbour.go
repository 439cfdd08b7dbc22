package topology

import (
	"slices"
	"time"

	"github.com/rdmastat/rdmastat/internal/host/lldp"
	"github.com/rdmastat/rdmastat/pkg/kernel"
)

// link is what one netdev has heard.
type link struct {
	// latest is the time of the newest frame that has been looked at.
	latest time.Time
	// neighbour outlasts its TTL and its farewell, since it is wanted when the link has gone.
	neighbour end
}

// hear reports whether there is a new neighbour. Of several senders whose frames still hold, a switch
// wins over a host, and then the one that began last, as after a cable was moved.
func (l *link) hear(frames []kernel.LLDPFrame) (changed bool) {
	if len(frames) == 0 {
		return false
	}
	latest := slices.MaxFunc(frames, func(a, b kernel.LLDPFrame) int { return a.Time.Compare(b.Time) }).Time
	if latest.Equal(l.latest) {
		return false
	}
	l.latest = latest

	var best end
	var forwards bool
	for _, f := range frames {
		n, ok := lldp.Parse(f.Data)
		if ok && f.Time.Add(n.TTL).After(latest) && (n.Forwards || !forwards) {
			best, forwards = end{name: n.Name, id: n.Chassis, port: n.Port, seen: f.Time}, n.Forwards
		}
	}
	changed = best.name != l.neighbour.name || best.id != l.neighbour.id || best.port != l.neighbour.port
	// A farewell must not bring back the neighbour before.
	if best.name == "" || changed && best.seen.Before(l.neighbour.seen) {
		return false
	}
	l.neighbour = best
	return changed
}
