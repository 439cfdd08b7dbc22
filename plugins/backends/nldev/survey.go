package nldev

import (
	"context"
	"slices"
	"time"

	"github.com/rdmastat/rdmastat/internal/host/nldev"
	"github.com/rdmastat/rdmastat/internal/host/process"
	"github.com/rdmastat/rdmastat/internal/option"
	"github.com/rdmastat/rdmastat/pkg/collector"
)

// surveyor is a reader that also dumps the device's objects.
type surveyor struct{ *reader }

func (s surveyor) SurveyInterval() time.Duration { return s.settings.interval }

// PrepareSurvey is called before each survey. The host keeps what it finds of the kernel's fix.
func (s surveyor) PrepareSurvey() {
	if s.handle.Load() != nil {
		s.announcer.claim(s.dev, s.env.DevicePaths())
		s.newPlan()
	}
}

// Survey dumps one kind after another. A kind whose dump fails is missing from every owner,
// and so is never a smaller count; the other kinds are still reported.
func (s surveyor) Survey(ctx context.Context, r *collector.Report) error {
	handle := s.handle.Load()
	if handle == nil {
		return nil
	}
	announces := s.announcer.claim(s.dev, s.env.DevicePaths())
	plan := s.newPlan()
	if announces {
		r.Notice("dumps", plan.notice())
	}
	client, err := s.pool.get()
	if err != nil {
		return err
	}
	defer s.pool.put(client)

	d := s.newDumper(ctx, client, r)
	if err := d.recount(); isRefusal(err) {
		return nil // every poll asks the same, and reports it
	} else if err != nil {
		return err
	}
	owners := newOwnerIndex(process.NewTable(s.env.Host, s.settings.ownerTags).WithMemory(), s.settings.ownerTags)
	var bound boundCounters
	broken := map[nldev.Kind]error{}
	if plan.dumps(nldev.KindCounter) && !s.dev.Management {
		bound, err = d.boundCounters()
		s.countSets(bound.sets, err == nil)
		if err != nil {
			broken[nldev.KindCounter] = err
		}
	}

	var tallies []*tally
	complete := true
	for _, kind := range kinds {
		if _, known := d.count(kind); !known {
			continue
		}
		if !plan.dumps(kind) {
			complete = false
			continue
		}
		t, err := d.dumpChecked(kind, func() *tally { return s.newTally(kind, owners, bound) })
		if err != nil {
			complete, broken[kind] = false, err
			continue
		}
		tallies = append(tallies, t)
	}

	if len(broken) > 0 && isRefusal(d.recount()) {
		return nil // the device has gone
	}
	if plan.dumps(nldev.KindCounter) && !s.env.Recording && !bound.countNoBytes(s.dev) {
		s.users.surveyed.Store(bound.surveyed(owners))
	} else {
		s.users.surveyed.Store(nil)
	}
	s.users.connections.Store(newConnections(tallies))
	if s.settings.owners != option.Off {
		d.markSpread(owners)
		reportOwners(r, tallies, complete, s.settings.maxPoints)
		bound.report(r, owners, s.env.WantsCounter)
	}
	for _, t := range tallies {
		t.details.report(r, handle.Protocol == "iw" || s.dev.Protocol == "iw")
	}
	r.Notice("owners", owners.processes.Blind())
	return reportBroken(r, broken)
}

// tally is the outcome of one dump of one kind. Objects stream through it and are not kept.
type tally struct {
	kind    nldev.Kind
	owners  *ownerIndex
	bound   boundCounters
	details *details // nil unless asked for

	usage map[*owner]*usage
	// Objects come in runs of one owner.
	lastOwner *owner
	lastUsage *usage
}

type usage struct {
	objects, bytes int64
	states         [nldev.QPStateErr + 1]int64
	// connected says that one of the objects is a queue pair that can move data.
	connected bool
}

func (s surveyor) newTally(kind nldev.Kind, owners *ownerIndex, bound boundCounters) *tally {
	t := &tally{kind: kind, owners: owners, bound: bound, usage: map[*owner]*usage{}}
	if slices.Contains(s.settings.details, kind) {
		t.details = &details{kind: kind, settings: &s.settings}
	}
	return t
}

func (t *tally) add(o *nldev.Object) {
	who := t.owners.of(o)
	if who != t.lastOwner {
		if t.usage[who] == nil {
			t.usage[who] = &usage{}
		}
		t.lastOwner, t.lastUsage = who, t.usage[who]
	}
	u := t.lastUsage
	u.objects++
	u.bytes = addBytes(u.bytes, int64(o.Length.Value))
	if o.QPState.Valid && o.QPState.Value <= nldev.QPStateErr {
		u.states[o.QPState.Value]++
		u.connected = u.connected || isConnected(o)
	}
	if len(t.bound.sets) > 0 && t.kind == nldev.KindQP {
		t.bound.claim(o.ID.Value, who)
	}
	t.details.add(o, who)
}

// addBytes stays negative once a size does not fit. An implicit on-demand region spans all 2^64 bytes.
func addBytes(a, b int64) int64 {
	if a < 0 || b < 0 {
		return -1
	}
	return a + b
}
