package health

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/rdmastat/rdmastat/internal/counters/delta"
	"github.com/rdmastat/rdmastat/internal/host/text"
)

// counters judges what is remembered of a port's flaps and errors.
func (j *judge) counters(at place, m *portMemory) {
	j.flaps(at, m)
	var excessive []*counterMemory
	for _, c := range m.Counters {
		if j.remembers(c.Excess.At) {
			excessive = append(excessive, c)
		}
	}
	slices.SortStableFunc(excessive, func(a, b *counterMemory) int { return strings.Compare(a.String(), b.String()) })
	for _, check := range []Kind{Errors, Bus, Firmware} {
		for _, status := range []Status{Critical, Warning, OK} {
			j.excess(status, check, at, excessive)
		}
	}
	if j.opts.Check {
		j.overMaxErrors(at, m)
		j.undated(at, m)
	}
}

func (c *counterMemory) String() string { return text.Join(" ", c.Netdev, c.Label, c.Name) }

// flaps goes by the counter that saw most, since several see the same flap, and not always in the same poll.
func (j *judge) flaps(at place, m *portMemory) {
	var (
		most, certain int64
		witness       *counterMemory
		latest        event
	)
	for _, c := range m.Counters {
		var sum int64
		for _, flap := range c.Flaps {
			if j.remembers(flap.At) {
				sum = delta.Add(sum, flap.Count)
			}
			if flap.At > latest.At {
				latest = flap
			}
		}
		if sum > most {
			most, witness = sum, c
		}
		if !c.outranked {
			certain = max(certain, sum)
		}
	}
	status, doubt := OK, ""
	switch {
	case most == 0:
		return
	case certain >= j.CriticalFlaps:
		status = Critical
	case j.memory.Now-latest.At < time.Duration(j.FlapQuiet):
		status = Warning
	}
	if certain < most {
		doubt = fmt.Sprintf("; the card counted %d, and a change of MTU or queues also drops the carrier", certain)
	}
	if most == 1 {
		j.found(status, Flaps, at, "the link went down %s (%v)%s", j.when(latest), witness, doubt)
	} else {
		j.found(status, Flaps, at, "the link went down %d times in %s, last %s (%v)%s",
			most, spell(j.horizon), j.when(latest), witness, doubt)
	}
}

// excess makes one finding of the counters that have a check and a status in common.
func (j *judge) excess(status Status, check Kind, at place, counters []*counterMemory) {
	var (
		parts []string
		all   event
	)
	for _, c := range counters {
		if c.Check != check || j.statusOf(c) != status {
			continue
		}
		if len(parts) == 0 || c.Excess.From < all.From {
			all.From = c.Excess.From
		}
		all.To = max(all.To, c.Excess.To)
		parts = append(parts, fmt.Sprintf("%v +%d", c, c.Excess.Count))
	}
	if len(parts) > 0 {
		j.found(status, check, at, "%s in %s, up to %s", strings.Join(parts, ", "), spell(all.To-all.From), j.clock(all.To))
	}
}

// statusOf gives errors no more than a warning, since a dead peer or a full switch can cause most.
func (j *judge) statusOf(c *counterMemory) Status {
	switch {
	case j.memory.Now-c.Excess.At >= j.hold(c):
		return OK
	case c.Fatal:
		return Critical
	}
	return Warning
}

func (j *judge) overMaxErrors(at place, m *portMemory) {
	var parts []string
	for _, c := range m.Counters {
		if j.opts.MaxErrors.Known && c.Check == Errors && c.watched > j.opts.MaxErrors.Value {
			parts = append(parts, fmt.Sprintf("%v +%d", c, c.watched))
		}
	}
	if len(parts) > 0 {
		slices.Sort(parts)
		j.found(Warning, Errors, at, "%s in %s", strings.Join(parts, ", "), spell(j.span()))
	}
}

// undated notes what was counted before anybody watched, which may be a year old or a second.
func (j *judge) undated(at place, m *portMemory) {
	for _, check := range []Kind{Flaps, Errors, Bus, Firmware} {
		var parts []string
		for _, c := range m.Counters {
			// A link goes down once or twice as it is brought up.
			if n := c.Undated.Count; c.Check == check && j.remembers(c.Undated.At) && n > 0 && (check != Flaps || n > 2) {
				parts = append(parts, fmt.Sprint(c, " ", n))
			}
		}
		if len(parts) > 0 {
			j.found(OK, check, at, "counted at an unknown time: %s", strings.Join(parts, ", "))
		}
	}
}
