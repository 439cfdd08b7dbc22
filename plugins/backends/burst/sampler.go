package burst

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/rdmastat/rdmastat/internal/guard"
	"github.com/rdmastat/rdmastat/internal/host/timerslack"
	"github.com/rdmastat/rdmastat/internal/host/vendors"
	"github.com/rdmastat/rdmastat/internal/node"
	"github.com/rdmastat/rdmastat/pkg/collector"
	"github.com/rdmastat/rdmastat/pkg/kernel"
	"github.com/rdmastat/rdmastat/pkg/metric"
)

const (
	// maxFailures between two polls end the sampling, since on some firmware each writes to the kernel's log.
	maxFailures = 3
	// maxCredit is how far back unused time can pay for a round, so that one late answer costs no pause.
	maxCredit = time.Second
	// maxPause keeps a card that once hung for an hour from resting for ten.
	maxPause = time.Minute
	// hungAfter is when a round that has not ended is worth a word.
	hungAfter = time.Second
	// briefSleep is one that is not worth cutting short, which takes a timer and a select.
	briefSleep = 10 * time.Millisecond
)

var errHung = &collector.Gap{
	Code:   node.CodeTimedOut,
	What:   "the driver has not answered the last sample",
	Remedy: "look in dmesg for a firmware error or reset",
}

// sampler reads one port, round after round, on a goroutine of its own.
type sampler struct {
	backend *backend
	host    kernel.Host
	ctx     context.Context
	cancel  context.CancelFunc
	// writeInterval, where the driver has one, is the least time between two reads, and the grain.
	writeInterval time.Duration

	// These belong to the goroutine.
	queries   []query
	slot      guard.Slot
	counts    counts
	counters  [sampled]counter
	linkRate  float64 // the meter's, as of this round
	grain     grain
	probes    int
	roundLoad load

	// mu is never held during a read.
	mu    sync.Mutex
	meter meter
	load  load // since the last poll
	// until is when the polls count as having stopped.
	until          time.Duration
	inRound, ended bool
	roundBegan     time.Duration
	failures       int
	err            error
}

// load is some driver calls.
type load struct {
	calls int
	took  time.Duration
}

func (l *load) add(more load) { l.calls, l.took = l.calls+more.calls, l.took+more.took }

// startSampler takes over the queries.
func startSampler(
	b *backend, dev *collector.Device, slot guard.Slot, queries []query, until time.Duration, linkRate float64,
) *sampler {
	s := &sampler{backend: b, host: b.env.Host, queries: queries, slot: slot, until: until}
	s.grain, s.writeInterval = newGrain(s.host.Uptime()), vendors.Lookup(dev.Driver).WriteInterval()
	s.meter = meter{period: b.period, linkRate: linkRate, sharesLink: dev.SharesLink()}
	for _, q := range queries {
		s.meter.fields = append(s.meter.fields, q.fields()...)
	}
	s.ctx, s.cancel = context.WithCancel(b.ctx)
	b.running.Add(1)
	go func() { s.end(guard.Try(s.run)) }()
	return s
}

func (s *sampler) run() error {
	defer closeAll(s.queries)
	period := s.backend.period
	// paid is the time by which the reads so far are within the port's part of max_busy.
	paid := s.host.Uptime()
	for began := paid; ; {
		// All ports keep one beat, so that the process wakes once for them.
		next := max(began.Truncate(period)+period, began+s.writeInterval, paid)
		if !s.sleep(next - s.host.Uptime()) {
			return nil
		}
		began = s.host.Uptime()
		if !s.beginRound(began) || !s.endRound(s.readRound()) {
			return nil
		}
		share := s.backend.maxBusy / float64(s.backend.running.Load())
		cost := min(s.roundLoad.took.Seconds()/share, (s.roundLoad.took + maxPause).Seconds())
		paid = max(paid, began-maxCredit) + time.Duration(cost*float64(time.Second))
	}
}

func (s *sampler) end(panicked error) {
	s.backend.running.Add(-1)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.ended = true
	s.err = cmp.Or(panicked, s.err)
}

// sleep reports whether sampling is to go on.
func (s *sampler) sleep(d time.Duration) bool {
	timerslack.Narrow() // a reload may have turned sampling on
	if d > briefSleep {
		return guard.Wait(s.ctx, d) == nil
	}
	time.Sleep(d)
	return s.ctx.Err() == nil
}

func (s *sampler) beginRound(now time.Duration) (wanted bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.inRound, s.roundBegan, s.roundLoad, s.linkRate = true, now, load{}, s.meter.linkRate
	return now <= s.until
}

func (s *sampler) endRound(r round, err error) (goOn bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.inRound = false
	s.load.add(s.roundLoad)
	if err != nil {
		if s.failures++; s.failures == maxFailures {
			s.err = err
		}
		return s.err == nil
	}
	if plausible := s.meter.add(r, max(s.grain.bound(), s.writeInterval)); !plausible {
		s.grain = newGrain(s.roundBegan)
	}
	return true
}

func (s *sampler) readRound() (r round, err error) {
	var moving query
	for _, q := range s.queries {
		rose, err := s.read(q, &r)
		if err != nil {
			return r, err
		}
		if rose && moving == nil {
			moving = q
		}
	}
	if moving != nil && s.writeInterval == 0 && s.grain.latest > s.backend.period/100 {
		err = s.probe(moving)
	}
	return r, err
}

// probe reads a moving counter several times in quick succession, to learn its grain. Every other
// probe leaves gaps, which suit a counter that moves in small steps.
func (s *sampler) probe(q query) error {
	s.probes++
	gap := min(s.grain.bound(), s.backend.period) / 3
	var r round
	for i := range gapsInRun + 2 {
		if i > 0 && s.probes%2 == 0 && !s.sleep(gap) {
			return s.ctx.Err()
		}
		if rose, err := s.read(q, &r); err != nil || i > 0 && !rose {
			return err
		}
	}
	return nil
}

// read makes one timed call, and reports whether any of its counters has risen since the last.
func (s *sampler) read(q query, into *round) (rose bool, err error) {
	if !s.slot.Take(s.ctx.Done()) {
		return false, s.ctx.Err()
	}
	defer s.slot.Free()
	if err := s.ctx.Err(); err != nil {
		return false, err
	}
	began := s.host.Uptime()
	err = q.read(&s.counts)
	ended := s.host.Uptime()
	s.roundLoad.add(load{1, ended - began})
	if err != nil {
		return false, err
	}
	for _, field := range q.fields() {
		into[field] = s.counters[field].advance(s.counts[field], began, ended, s.linkRate)
		rose = s.grain.observe(field, into[field]) || rose
	}
	return rose, nil
}

// harvest is what a poll gets from a sampler.
type harvest struct {
	fields []metric.Field
	gap    error
	load   load
	// ended says that the port needs a new sampler.
	ended bool
}

// harvest ends one poll's samples and begins the next one's.
func (s *sampler) harvest(now, until time.Duration, linkRate float64) harvest {
	s.mu.Lock()
	defer s.mu.Unlock()
	if now > s.until {
		return harvest{ended: true, load: s.load} // what it has is old
	}
	h := harvest{ended: s.ended || s.err != nil, load: s.load}
	h.fields, h.gap = s.meter.take(linkRate)
	switch {
	case s.err != nil:
		h.gap = s.err
	case s.inRound && now-s.roundBegan > hungAfter+s.backend.period:
		h.gap = errHung
	}
	s.until, s.failures, s.load = until, 0, load{}
	return h
}
