package nldev

import (
	"slices"
	"strconv"

	"github.com/rdmastat/rdmastat/internal/host/nldev"
	"github.com/rdmastat/rdmastat/pkg/collector"
	"github.com/rdmastat/rdmastat/pkg/metric"
)

// boundCounters are the counter sets that an operator has bound to queue pairs.
type boundCounters struct {
	sets []nldev.Object
	// qpOwners has a key for each bound queue pair, which the dump of queue pairs fills in.
	qpOwners map[uint32]*owner
}

func (d *dumper) boundCounters() (boundCounters, error) {
	b := boundCounters{qpOwners: map[uint32]*owner{}}
	_, err := d.dump(nldev.KindCounter, func(o *nldev.Object) {
		b.sets = append(b.sets, *o)
		// A counter set lists its queue pairs one by one.
		for _, qp := range o.QPs.Value {
			b.qpOwners[qp.First] = nil
		}
	})
	if lacks(err) && len(b.sets) == 0 { // before Linux 5.3
		return boundCounters{}, nil
	}
	// Each set stands by itself, so those that came are right.
	return b, err
}

func (b boundCounters) claim(lqpn uint32, who *owner) {
	if _, bound := b.qpOwners[lqpn]; bound {
		b.qpOwners[lqpn] = who
	}
}

func (b boundCounters) report(r *collector.Report, owners *ownerIndex, wanted func(string) bool) {
	for i := range b.sets {
		set := &b.sets[i]
		var f fields
		for _, c := range set.Counters {
			if set.ID.Valid && wanted(c.Name) {
				f.addCount(c.Name, c.Value)
			}
		}
		tags := []metric.Tag{{Key: counterIDTag, Value: strconv.FormatUint(uint64(set.ID.Value), 10)}}
		if who := b.soleOwner(set, owners); who != nil {
			tags = append(tags, who.tags...)
		}
		r.Add(portOf(set), boundMeasurement.Point(tags, f...))
	}
}

// soleOwner is the one that the kernel names for a set bound by pid, or else the one that owns
// all its queue pairs.
func (b boundCounters) soleOwner(set *nldev.Object, owners *ownerIndex) *owner {
	if who := owners.creator(set); who != nil || len(set.QPs.Value) == 0 {
		return who
	}
	who := b.qpOwners[set.QPs.Value[0].First]
	if who == owners.unknown || slices.ContainsFunc(set.QPs.Value, func(qp nldev.QPRange) bool {
		return b.qpOwners[qp.First] != who
	}) {
		return nil
	}
	return who
}
