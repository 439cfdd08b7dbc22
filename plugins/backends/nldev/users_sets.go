package nldev

import (
	"context"
	"slices"
	"time"

	"github.com/rdmastat/rdmastat/internal/host/nldev"
	"github.com/rdmastat/rdmastat/internal/host/vendors"
	"github.com/rdmastat/rdmastat/internal/node"
	"github.com/rdmastat/rdmastat/internal/schema"
	"github.com/rdmastat/rdmastat/pkg/collector"
)

// surveyedSets has, by id, the bound sets whose queue pairs a survey found to have one owner.
type surveyedSets map[uint32]surveyedSet

type surveyedSet struct {
	qps   []nldev.QPRange
	owner *owner
}

// surveyed is for the polls until the next survey, since they dump no queue pairs.
func (b boundCounters) surveyed(owners *ownerIndex) *surveyedSets {
	all := surveyedSets{}
	for i := range b.sets {
		set := &b.sets[i]
		who := owners.creator(set)
		if who == nil {
			who = b.commonOwner(set.QPs.Value)
		}
		if who != nil && who != owners.unknown {
			all[set.ID.Value] = surveyedSet{set.QPs.Value, who}
		}
	}
	return &all
}

// countNoBytes reports whether there are sets, and rdma_usage has no use for any of them.
func (b boundCounters) countNoBytes(dev *collector.Device) bool {
	driver := vendors.Lookup(dev.Driver)
	for i := range b.sets {
		values := map[string]uint64{}
		for _, c := range b.sets[i].Counters {
			values[c.Name] = c.Value
		}
		_, in := driver.BoundValue(schema.RxBytes, values)
		_, out := driver.BoundValue(schema.TxBytes, values)
		if in || out {
			return false
		}
	}
	return len(b.sets) > 0
}

// commonOwner returns an owner whose tags all the queue pairs have, or nil.
func (b boundCounters) commonOwner(qps []nldev.QPRange) (common *owner) {
	for _, qp := range qps {
		who := b.qpOwners[qp.First]
		if who == nil || common != nil && who.key != common.key {
			return nil
		}
		common = who
	}
	return common
}

// dumpSets reports no error, since the survey tells of the same dump.
func (d *reader) dumpSets(
	ctx context.Context, client *nldev.Client, now time.Duration, r *collector.Report,
) (sets []nldev.Object, ok bool) {
	if d.users.surveyed.Load() == nil || d.users.setBackoff.Pending(now) != nil {
		return nil, false
	}
	dumper := d.newDumper(ctx, client, r)
	_, err := dumper.dump(nldev.KindCounter, func(o *nldev.Object) { sets = append(sets, *o) })
	d.users.setBackoff.Record(now, err)
	d.countSets(sets, err == nil)
	if err != nil {
		return nil, false
	}
	return sets, true
}

// describeSets names only owners that are present, by their keys, since a set's id can be used again.
func (d *reader) describeSets(sets []nldev.Object, names naming, present map[string]bool) []node.BoundSet {
	described := make([]node.BoundSet, len(sets))
	for i := range sets {
		set := &sets[i]
		described[i] = node.BoundSet{ID: set.ID.Value, Port: portOf(set), Counters: map[string]uint64{}}
		for _, c := range set.Counters {
			if d.env.WantsCounter(c.Name) {
				described[i].Counters[c.Name] = c.Value
			}
		}
		who := d.ownerOfSet(set, names)
		if who != nil && (present[who.key] || who.names.Kind == node.KernelOwner) {
			described[i].Party = new(who.party(d.settings.usageTags...))
		}
	}
	return described
}

// ownerOfSet is the process that the kernel names for a set bound by pid. For any other it is the
// one that the survey found, until the set gains a queue pair.
func (d *reader) ownerOfSet(set *nldev.Object, names naming) *owner {
	if who := names.owners[idOf(set)]; who.names.Kind != node.UnknownOwner {
		return who
	}
	surveyed := d.users.surveyed.Load()
	if surveyed == nil {
		return nil
	}
	earlier := (*surveyed)[set.ID.Value]
	known := make(map[nldev.QPRange]bool, len(earlier.qps))
	for _, qp := range earlier.qps {
		known[qp] = true
	}
	if slices.ContainsFunc(set.QPs.Value, func(qp nldev.QPRange) bool { return !known[qp] }) {
		return nil
	}
	return earlier.owner
}
