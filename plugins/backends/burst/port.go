package burst

import (
	"fmt"
	"time"

	"github.com/rdmastat/rdmastat/internal/node"
	"github.com/rdmastat/rdmastat/pkg/collector"
	"github.com/rdmastat/rdmastat/pkg/kernel"
	"github.com/rdmastat/rdmastat/pkg/metric"
)

// Sampling outlasts the last poll by three times the gap before that poll, within these bounds.
const (
	leastPatience = 2 * time.Minute
	mostPatience  = time.Hour
)

// maxCached is how long the last point is served while a sample does not end.
const maxCached = time.Minute

var errNoState = &collector.Gap{
	What:   "the poll gave no state for the port, so it is not sampled",
	Remedy: `list "sysfs" in backends, beside "burst"`,
}

// port is a link as the polls see it. They start and stop its sampler, and never wait for it.
type port struct {
	collector.Port
	backend *backend
	dev     *collector.Device

	sampler *sampler // nil while the port is not sampled
	backoff kernel.Backoff
	// linkRate is the last that a poll gave since the port came up, in bytes per second, or 0.
	linkRate float64
	polled   bool
	polledAt time.Duration
	// last is the latest point. It is served again while a sample outlasts the polls, so a scrape keeps its series.
	last      metric.Point
	lastUntil time.Duration
}

func (p *port) poll(r *collector.Report) {
	now := p.backend.env.Host.Uptime()
	until := now + leastPatience
	if p.polled {
		until = now + min(max(3*(now-p.polledAt), leastPatience), mostPatience)
	}
	p.polled, p.polledAt = true, now
	link := r.Link(p.Number)
	if link.Rate > 0 && link.Rate/8 != p.linkRate {
		p.linkRate, p.lastUntil = link.Rate/8, 0
	}
	fresh := p.sampler != nil && p.collect(r, now, until)

	switch {
	case link.State == "":
		p.stop()
		p.notice(r, errNoState)
	case !link.Active():
		p.stop()
		p.linkRate = 0
		p.backoff.Clear()
	case p.sampler == nil:
		p.notice(r, p.start(r, now, until))
	case !fresh && now < p.lastUntil:
		r.AddCached(p.Number, p.last)
	}
}

// collect reports what the sampler has seen since the last poll, and whether that made a point.
func (p *port) collect(r *collector.Report, now, until time.Duration) (fresh bool) {
	got := p.sampler.harvest(now, until, p.linkRate)
	r.DriverCalls(got.load.calls, got.load.took)
	if len(got.fields) > 0 {
		p.last = measurement.Point(nil, got.fields...)
		p.last.Time = p.backend.env.Host.Now()
		p.lastUntil, fresh = now+maxCached, true
		r.Add(p.Number, p.last)
	}
	if got.gap != nil {
		p.lastUntil = 0
		p.notice(r, got.gap)
	}
	if got.ended {
		p.stop()
	}
	return fresh
}

func (p *port) start(r *collector.Report, now, until time.Duration) error {
	if err := p.backoff.Pending(now); err != nil {
		return err
	}
	queries, err := openQueries(p.backend.env, p.dev, p.Port)
	p.backoff.Record(now, err)
	r.DriverCalls(len(queries), p.backend.env.Host.Uptime()-now)
	if err == nil {
		p.sampler = startSampler(p.backend, p.dev, r.Slot(), queries, until, p.linkRate)
	}
	return err
}

func (p *port) stop() {
	if p.sampler != nil {
		p.sampler.cancel()
		p.sampler, p.lastUntil = nil, 0
	}
}

// notice reports no failure, since a port without bursts is no less healthy.
func (p *port) notice(r *collector.Report, why error) {
	if why == nil {
		return
	}
	gap := collector.Gap{Code: node.CodeUnreadable, Err: why}
	if own, ok := why.(*collector.Gap); ok { //nolint:errorlint // one that is wrapped would lose its context
		gap = *own
	}
	subject := fmt.Sprint("port ", p.Number)
	gap.What = fmt.Sprintf("%s of %s: %v", measurement.Name, subject, why)
	r.Notice(subject, &gap)
}
