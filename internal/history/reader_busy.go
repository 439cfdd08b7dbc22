package history

import (
	"slices"
	"time"

	"github.com/rdmastat/rdmastat/internal/history/view"
	"github.com/rdmastat/rdmastat/internal/node"
)

const (
	// A port is busy while it receives leastPackets a second, which is more than a subnet manager sends,
	// and busyShare of its peak.
	leastPackets = 20
	busyShare    = 0.02
	// packetBytes is for a port that counts only bytes.
	packetBytes = 4096
	// maxBusy bounds the spans of a port.
	maxBusy = 32
)

// activity follows when a port was busy, to the poll, however long the window's steps are.
type activity struct {
	// rate is the packets a second of the last poll, or 0 if the port was not busy then.
	rate, peak float64
	// quiet says that the port is known not to have been.
	quiet bool
	// due is when the next delta is, of a counter that is not read in each poll.
	due   time.Time
	spans []busySpan
}

type busySpan struct {
	view.Span
	peak float64
}

func (r *reader) followActivity(p *portReader, s *sample) {
	a, rate, span := &p.activity, 0.0, time.Duration(0)
	for _, d := range s.deltas {
		switch perSecond := float64(d.value) / max(d.span, time.Millisecond).Seconds(); p.columns[d.counter].Class {
		case node.ClassPacketsIn:
			rate, span = max(rate, perSecond), d.span
		case node.ClassBytesIn:
			rate, span = max(rate, perSecond/packetBytes), d.span
		}
	}
	if rate > 0 {
		a.due = r.last.time.Add(min(span, r.layout.SlowInterval) - s.span/2)
	} else if r.last.time.Before(a.due) {
		return
	}
	before := a.rate
	if a.rate, a.quiet = 0, p.countsArrivals && s.flags&uncounted == 0; rate < max(leastPackets, busyShare*a.peak) {
		return
	}
	a.rate, a.peak, a.quiet = rate, max(a.peak, rate), false
	for i := 0; before == 0 && i < len(p.columns); i++ {
		p.columns[i].unanswered = nil
	}
	if !r.inWindow {
		return
	}
	// Traffic that has fallen is taken to have gone on at its old rate, and then stopped.
	busy := view.Span{From: r.last.time.Add(-span), To: r.last.time}
	if rate < before {
		busy.To = justBefore(busy.From.Add(time.Duration(float64(span) * rate / before)))
	}
	if last := len(a.spans) - 1; last >= 0 && (before > 0 || busy.From.Sub(a.spans[last].To).Abs() < view.LeastPause) {
		a.spans[last].To, a.spans[last].peak = busy.To, max(a.spans[last].peak, rate)
		return
	}
	if a.spans = append(a.spans, busySpan{busy, rate}); len(a.spans) > maxBusy {
		a.joinNearest()
	}
}

// joinNearest drops the shortest pause.
func (a *activity) joinNearest() {
	pause := func(i int) time.Duration { return a.spans[i].From.Sub(a.spans[i-1].To) }
	shortest := 1
	for i := 2; i < len(a.spans); i++ {
		if pause(i) < pause(shortest) {
			shortest = i
		}
	}
	joined := &a.spans[shortest-1]
	joined.To, joined.peak = a.spans[shortest].To, max(joined.peak, a.spans[shortest].peak)
	a.spans = slices.Delete(a.spans, shortest, shortest+1)
}

// finish leaves out what passed for busy only because the peak was still to come.
func (a *activity) finish() (spans []view.Span) {
	for _, s := range a.spans {
		if s.peak >= busyShare*a.peak {
			spans = append(spans, s.Span)
		}
	}
	return spans
}
