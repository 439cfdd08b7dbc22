package health

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/rdmastat/rdmastat/internal/health/memory"
	"github.com/rdmastat/rdmastat/internal/node"
	"github.com/rdmastat/rdmastat/internal/option"
	"github.com/rdmastat/rdmastat/internal/schema"
	"github.com/rdmastat/rdmastat/pkg/metric"
)

// This file judges the counters that fill a bucket: errors of the link, the transport, the bus and the firmware.

var (
	quiet = &limit[option.Duration]{
		key: "quiet", usual: option.Duration(15 * time.Minute), least: option.Duration(time.Second),
		most: option.Duration(memory.Longest),
		help: "How long a WARNING about errors, pauses, optics or heat lasts after its last evidence. NVIDIA UFM " +
			"releases a port after 5 minutes.",
	}
	bitErrorRatio = &limit[float64]{
		key: "bit_error_ratio", usual: 1e-14, most: 1,
		help: "Symbol errors, damaged packets or lost FEC blocks allowed per bit that the link can carry. This is " +
			"NVIDIA UFM's threshold for symbol errors over 12 minutes.",
	}
	bitErrorBurst = &limit[float64]{
		key: "bit_error_burst", usual: 5, most: many,
		help: "Such errors allowed in one burst, or 12 minutes' worth if that is more. NVIDIA UFM allows about 3 " +
			"at 400 Gb/s.",
	}
	retrains = &limit[float64]{
		key: "retrains", most: many,
		help: "Link retrainings and integrity errors allowed in each quiet period. NVSentinel allows no integrity " +
			"error, and 5 retrainings a minute.",
	}
	discardsPerSecond = &limit[float64]{
		key: "discards_per_second", usual: 1, most: many,
		help: "Dropped packets allowed per second, as in AWS's EKS node agent.",
	}
	discardBurst = &limit[float64]{
		key: "discard_burst", usual: 100, most: many,
		help: "Dropped packets allowed in one burst, as in AWS's EKS node agent.",
	}
	resendShare = &limit[float64]{
		key: "resend_share", usual: 0.001, most: 1,
		help: "Retransmissions, timeouts and out-of-sequence packets allowed, as a share of the port's packets. " +
			"One per second is allowed on top, as in AWS's EKS node agent.",
	}
	resendBurst = &limit[float64]{
		key: "resend_burst", usual: 1000, most: many,
		help: "Retransmissions allowed in one burst, as in AWS's EKS node agent.",
	}
	failures = &limit[float64]{
		key: "failures", usual: 100, most: many,
		help: "Exhausted retries and failed work requests allowed in each quiet period, since any killed job " +
			"causes some. AWS's EKS node agent allows as many.",
	}
	busErrorsPerSecond = &limit[float64]{
		key: "bus_errors_per_second", usual: 1, most: many,
		help: "Corrected PCIe errors allowed per second.",
	}
	busErrorBurst = &limit[float64]{
		key: "bus_error_burst", usual: 100, most: many,
		help: "Corrected PCIe errors allowed in one burst.",
	}
)

// gross is how many times its limit a link's errors must be to drain the host.
const gross = 100

func errorBucket(s scope, kind memory.Kind, link memory.Link) (b memory.Bucket) {
	perQuiet := func(n float64) memory.Bucket {
		return memory.Bucket{Burst: n, PerSecond: n / time.Duration(quiet.in(s)).Seconds()}
	}
	switch kind.Fault {
	case metric.BitErrors, metric.Damaged, metric.Corrupted, metric.Relayed: // a bad packet has at least one wrong bit
		const window = 720 // seconds
		b.PerSecond = link.Rate * bitErrorRatio.in(s)
		b.Burst = max(bitErrorBurst.in(s), b.PerSecond*window)
	case metric.Unstable:
		b = perQuiet(retrains.in(s))
	case metric.Discarded:
		b = memory.Bucket{Burst: discardBurst.in(s), PerSecond: discardsPerSecond.in(s)}
	case metric.Resent:
		b = memory.Bucket{Burst: resendBurst.in(s), PerSecond: 1, PerPacket: resendShare.in(s)}
		if link.Unanswered {
			// Some drivers, such as rxe, resend to a dead peer for good, and never count a failure.
			const resendsPerFailure = 7
			b.Burst = min(b.Burst, resendsPerFailure*(failures.in(s)+1))
		}
	case metric.Failed:
		b = perQuiet(failures.in(s))
	}
	if isOfLink(kind.Fault) {
		b.Gross = gross
	}
	return b
}

func busBucket(s scope, kind memory.Kind, _ memory.Link) memory.Bucket {
	if kind.Meaning == metric.BusErrorsCorrected {
		return memory.Bucket{Burst: busErrorBurst.in(s), PerSecond: busErrorsPerSecond.in(s)}
	}
	return memory.Bucket{}
}

func isOfLink(f metric.Fault) bool {
	return f == metric.BitErrors || f == metric.Damaged || f == metric.Unstable
}

// cause is whose fault a count is, and where to look.
type cause struct {
	blame  node.Blame
	action string
}

func (j *judge) causeOf(c memory.Counter) cause {
	switch {
	case c.Check != Errors || isOfLink(c.Fault):
		return cause{j.rule.blame, j.rule.action}
	case c.Fault == metric.Failed || c.Fault == metric.Resent:
		return cause{node.BlameElsewhere, "look for a peer or a switch port that failed then"}
	case c.Fault == metric.Corrupted || c.Fault == metric.Relayed:
		return cause{node.BlameElsewhere, "look for a bad link further up the path"}
	case c.Name == schema.TxDiscards.String():
		return cause{node.BlameElsewhere, "look for congestion or a stalled switch"}
	case c.Fault == metric.Discarded:
		return cause{node.BlameHost, "check the card's PCIe link, its buffers and flow control"}
	}
	return cause{node.BlameHost, "read dmesg"}
}

// assess returns the status of a counter, and the count that gives it. That count may be none.
func (j *judge) assess(at place, c memory.Counter) (Status, memory.Count) {
	switch s := j.scope(at); {
	case c.Gross.N > 0:
		return Critical, c.Gross
	case c.Fatal && j.isWithin(flapQuiet.in(s), c.Excess.At):
		return Critical, c.Excess
	case c.Fault != metric.Relayed && j.isWithin(quiet.in(s), c.Excess.At):
		return Warning, c.Excess
	case c.Excess.N == 0 && c.Fault == metric.Failed && j.isWithin(quiet.in(s), c.Recent.At):
		return OK, c.Recent
	}
	return OK, c.Excess
}

// counts makes one finding of the running rule's counters that have a status and a cause in common.
func (j *judge) counts(at place, counters []memory.Counter) {
	type sum struct {
		status Status
		cause
		parts    []string
		from, to time.Time
		isGross  bool
	}
	var sums []*sum
	for _, c := range counters {
		status, count := j.assess(at, c)
		if c.Check != j.rule.name || count.N == 0 {
			continue
		}
		why := j.causeOf(c)
		i := slices.IndexFunc(sums, func(s *sum) bool { return s.status == status && s.cause == why })
		if i < 0 {
			i, sums = len(sums), append(sums, &sum{status: status, cause: why, from: count.From, to: count.To})
		}
		s := sums[i]
		s.parts, s.isGross = append(s.parts, fmt.Sprintf("%s +%d", c.Name, count.N)), c.Gross.N > 0
		s.from = slices.MinFunc([]time.Time{s.from, count.From}, time.Time.Compare)
		s.to = slices.MaxFunc([]time.Time{s.to, count.To}, time.Time.Compare)
	}
	for _, s := range sums {
		f := j.found(s.status, at, "%s in %s, up to %s", strings.Join(s.parts, ", "), spell(s.to.Sub(s.from)), clock(s.to))
		f.blames(s.blame).do(s.action).happened(s.from, s.to)
		if s.isGross {
			f.do("replace the cable or its module, then run rdmastat check -forget")
		}
	}
	j.overMaxErrors(at, counters)
	j.undated(at, counters)
}

func (j *judge) portCounts(p *port) { j.counts(p.place, p.past.Counters) }

func (j *judge) deviceCounts(d *device) { j.counts(d.place, d.past.Counters) }

func (j *judge) portErrors(p *port) {
	j.portCounts(p)
	whole := p.device.Whole
	if j.opts.Check && p.Active() && p.device.Answered && !p.Counts(metric.Errors) &&
		(whole == nil || !whole.Counts(metric.Errors)) {
		j.found(OK, p.place, "shows no error counter to watch")
	}
}

func (j *judge) overMaxErrors(at place, counters []memory.Counter) {
	if !j.opts.MaxErrors.Known || j.rule.name != Errors {
		return
	}
	var causes []cause
	parts := map[cause][]string{}
	for _, c := range counters {
		if why := j.causeOf(c); c.Check == Errors && c.Watched > j.opts.MaxErrors.Value {
			if parts[why] == nil {
				causes = append(causes, why)
			}
			parts[why] = append(parts[why], fmt.Sprintf("%s +%d", c.Name, c.Watched))
		}
	}
	for _, why := range causes {
		j.found(Warning, at, "%s in %s", strings.Join(parts[why], ", "), spell(j.span())).
			blames(why.blame).do(why.action).happened(j.at.Add(-j.span()), j.at)
	}
}

// undated notes what was counted before anybody watched, which may be a year old or a second.
func (j *judge) undated(at place, counters []memory.Counter) {
	var parts []string
	for _, c := range counters {
		// Any host that has been up for a while has some of these, and a link goes down as it is brought up.
		usual := c.Fault == metric.Discarded || c.Fault == metric.Resent || c.Fault == metric.Failed ||
			c.Check == Flaps && c.Undated <= 2
		if c.Check == j.rule.name && c.Undated > 0 && !usual {
			parts = append(parts, fmt.Sprint(c.Name, " ", c.Undated))
		}
	}
	if len(parts) > 0 {
		j.found(OK, at, "counted at an unknown time: %s", strings.Join(parts, ", "))
	}
}
