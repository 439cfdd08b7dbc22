package report

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/rdmastat/rdmastat/internal/cli/rail"
	"github.com/rdmastat/rdmastat/internal/counters/delta"
	"github.com/rdmastat/rdmastat/internal/node"
)

// portTally is what a port has done.
type portTally struct {
	counters map[counterID]*counterTally
	peaks    peaks
	state    node.PortState
	railKind rail.Kind
	// seenDown counts the polls that found it no longer active.
	seenDown int64
}

// counterTally is how much a counter has counted at least.
type counterTally struct {
	last counterSample
	seen span
	// valid says that the next value can be held against the last.
	valid   bool
	counted int64
	// Each of these says that it may have counted more. A doubt lasts only until the next sample.
	reset, saturated, doubtful bool
}

func newPortTally() *portTally {
	return &portTally{counters: map[counterID]*counterTally{}, peaks: peaks{}}
}

func (t *portTally) forgetValues() {
	t.state = ""
	for _, c := range t.counters {
		c.valid, c.reset = false, true
	}
}

func (t *portTally) add(p portSample, at step) {
	if p.State != "" {
		if t.state.Active() && !p.State.Active() {
			t.seenDown++
		}
		t.state, t.railKind = p.State, p.railKind
	}
	// Counters are cleared together, and one that was low before may have passed its old value since.
	cleared, doubtful := map[string]bool{}, map[string]bool{}
	for _, c := range p.Counters {
		cleared[c.Backend] = cleared[c.Backend] || c.change.Reset
		doubtful[c.Backend] = doubtful[c.Backend] || c.change.Doubtful
	}
	for _, c := range p.Counters {
		if t.counters[c.counterID] == nil {
			t.counters[c.counterID] = &counterTally{}
		}
		t.counters[c.counterID].add(c, at.poll, cleared[c.Backend], doubtful[c.Backend])
	}
	t.peaks.add(p, at)
}

func (t *counterTally) add(c counterSample, poll int, cleared, doubtful bool) {
	switch {
	case !t.valid || c.change.Doubtful:
	case !c.change.Delta.Known:
		t.reset = t.reset || !t.last.Saturated
	default:
		t.counted, t.reset = delta.Add(t.counted, c.change.Delta.Value), t.reset || cleared
	}
	t.seen.extend(poll)
	t.last, t.valid, t.saturated, t.doubtful = c, true, t.saturated || c.Saturated, doubtful
}

func (t *counterTally) amount(polls int) Amount {
	exact := t.seen.covers(polls) && !t.reset && !t.saturated && !t.doubtful && t.counted < math.MaxInt64
	return newAmount(t.counted, exact)
}

func (t *portTally) report(number, polls int, seconds *float64) Port {
	p := Port{State: t.state, Counters: []Counter{}, Slowdown: t.slowdown(polls, seconds)}
	if number != node.NoPort {
		p.Number = &number
	}
	sums := map[kind]*Amount{}
	var reset, saturated, unread []string
	for _, id := range slices.SortedFunc(maps.Keys(t.counters), compareIDs) {
		c := t.counters[id]
		amount, label := c.amount(polls), c.last.Label
		sums[c.last.Kind] = sums[c.last.Kind].plus(amount)
		if c.counted > 0 && c.last.Kind.countsEvents() {
			p.Counters = append(p.Counters, Counter{Name: label, Kind: string(c.last.Kind), Amount: amount})
		}
		switch {
		case c.saturated:
			saturated = append(saturated, label)
		case c.reset || c.doubtful:
			reset = append(reset, label)
		case !c.seen.covers(polls):
			unread = append(unread, label)
		}
	}
	flow := func(k kind) *Flow { return newFlow(sums[k], seconds, t.peaks[k]) }
	p.RxBytes, p.TxBytes, p.RxPackets, p.TxPackets = flow(rxBytes), flow(txBytes), flow(rxPackets), flow(txPackets)
	p.Errors, p.Congestion, p.Pauses = sums[faults], sums[congestion], sums[pauses]
	p.Flaps = flaps(t.seenDown, sums[linkDowns], sums[carrierDowns])
	p.Notes = slices.Concat(noteOn("stuck at the maximum", saturated),
		noteOn("may have been reset or have wrapped", reset), noteOn("not read at both ends", unread))
	return p
}

// allowForUnseenCounters is for a port that was never read to its end, so that what it counts is not known.
func (p *Port) allowForUnseenCounters() {
	unseen := newAmount(0, false)
	for _, flow := range []**Flow{&p.RxBytes, &p.TxBytes, &p.RxPackets, &p.TxPackets} {
		*flow = cmp.Or(*flow, &Flow{Amount: unseen})
	}
	p.Errors, p.Congestion, p.Pauses = p.Errors.plus(unseen), p.Congestion.plus(unseen), p.Pauses.plus(unseen)
	p.Flaps = cmp.Or(p.Flaps, &unseen)
}

func compareIDs(a, b counterID) int { return node.CounterID(a).Compare(node.CounterID(b)) }

// flaps takes the most that any witness saw, since they see the same events.
func flaps(seenDown int64, counted ...*Amount) (most *Amount) {
	if seenDown > 0 {
		most = new(newAmount(seenDown, false))
	}
	for _, a := range counted {
		if a != nil && (most == nil || a.value() > most.value() || a.value() == most.value() && a.exact()) {
			most = a
		}
	}
	return most
}

func noteOn(what string, counters []string) []string {
	const named = 4
	switch {
	case len(counters) == 0:
		return nil
	case len(counters) > named:
		return []string{fmt.Sprintf("%s: %s and %d more", what, strings.Join(counters[:named], ", "), len(counters)-named)}
	}
	return []string{what + ": " + strings.Join(counters, ", ")}
}
