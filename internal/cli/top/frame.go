package top

import (
	"math"
	"slices"
	"time"

	"github.com/rdmastat/rdmastat/internal/snapshot"
	"github.com/rdmastat/rdmastat/pkg/collector"
)

const (
	// historyLen is the most polls that a graph shows.
	historyLen = 40
	// flapMemory is how long a flap stays marked, since nobody stares at every poll.
	flapMemory = time.Minute
)

// frame is a poll with what it takes from earlier ones. It never changes once made. Throughout,
// NaN stands for a number that the driver does not give.
type frame struct {
	*snapshot.Host
	number int // from 1
	ports  []*port
}

type port struct {
	*snapshot.Port
	// perSecond has the counters that could be compared with the poll before.
	perSecond map[snapshot.Counter]float64
	// rx and tx are rates, oldest first, in bytes or else, where those are not counted, in packets.
	rx, tx  []float64
	unit    string
	flapped time.Time // zero unless within flapMemory
}

func newFrame(h *snapshot.Host, last *frame) *frame {
	f, earlier := &frame{Host: h, number: 1}, map[string]*port{}
	var elapsed time.Duration
	if last != nil {
		f.number, elapsed = last.number+1, h.Time.Sub(last.Time)
		for _, p := range last.ports {
			earlier[p.Name()] = p
		}
	}
	for _, d := range h.Devices {
		counted := d.Counted()
		if len(counted) == 0 { // it has never answered, and must not go unseen for that
			counted = []*snapshot.Port{{Device: d, Port: collector.Port{Number: collector.NoPort}}}
		}
		for _, now := range counted {
			p := &port{Port: now}
			before := earlier[p.Name()]
			if before == nil {
				before = &port{}
			}
			p.follow(before, h.Time, elapsed)
			f.ports = append(f.ports, p)
		}
	}
	return f
}

func (p *port) follow(before *port, now time.Time, elapsed time.Duration) {
	switch p.unit = before.unit; {
	case p.counts("rx_bytes") || p.counts("tx_bytes"):
		p.unit = "bytes"
	case p.unit == "" && p.counts("rx_packets"):
		p.unit = "packets"
	}
	if p.unit == before.unit {
		p.rx, p.tx = before.rx, before.tx
	}
	p.rx, p.tx = remember(p.rx, p.rate("rx_"+p.unit)), remember(p.tx, p.rate("tx_"+p.unit))
	if now.Sub(before.flapped) < flapMemory {
		p.flapped = before.flapped
	}
	p.perSecond = map[snapshot.Counter]float64{}
	for c, rise := range p.Rise(before.Port) {
		if rise > 0 && c.Symptom() == snapshot.Flaps {
			p.flapped = now
		}
		// Nobody knows when the counters of a late reading were read.
		if elapsed > 0 && p.Device.Answered && before.Device.Answered {
			p.perSecond[c] = float64(rise) / elapsed.Seconds()
		}
	}
}

func remember(history []float64, value float64) []float64 {
	return append(slices.Clip(history[max(0, len(history)+1-historyLen):]), value)
}

func (p *port) counts(field string) bool {
	_, ok := p.Counters[snapshot.Counter{Measurement: snapshot.Traffic, Name: field}]
	return ok
}

func (p *port) rate(field string) float64 {
	if rate, ok := p.Rates[field]; ok {
		return rate
	}
	return math.NaN()
}

// symptom sums the rates of the counters that show one.
func (p *port) symptom(s snapshot.Symptom) float64 {
	sum, known := 0.0, false
	for c, rate := range p.perSecond {
		if c.Symptom() == s {
			sum, known = sum+rate, true
		}
	}
	if !known {
		return math.NaN()
	}
	return sum
}

// graphs scales the history to the link's rate, or failing that to the highest value in it.
func (p *port) graphs() (rx, tx []float64) {
	full := 0.0
	if p.unit == "bytes" {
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
