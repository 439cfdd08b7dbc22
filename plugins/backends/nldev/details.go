package nldev

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/rdmastat/rdmastat/internal/host/nldev"
	"github.com/rdmastat/rdmastat/internal/option"
	"github.com/rdmastat/rdmastat/pkg/collector"
)

// details keeps the objects of one kind that get a point of their own. A nil *details keeps none.
type details struct {
	kind     nldev.Kind
	settings *settings
	kept     []detail
	matched  int
}

type detail struct {
	nldev.Object
	owner *owner
}

func (d *details) add(o *nldev.Object, who *owner) {
	if d == nil || !d.wants(o, who) {
		return
	}
	d.matched++
	d.kept = append(d.kept, detail{*o, who})
	if len(d.kept)/2 > d.settings.maxPoints {
		d.trim()
	}
}

// wants applies a filter only to the kinds that have its attribute: a filter on states says
// nothing about memory regions.
func (d *details) wants(o *nldev.Object, who *owner) bool {
	s := d.settings
	if !o.ID.Valid || !passes(s.comms, who.comm) {
		return false
	}
	switch o.Kind {
	case nldev.KindQP:
		return (s.driverDetails || o.QPType.Value != nldev.QPTypeDriver) && passes(s.types, spell(o.QPType)) &&
			passes(s.states, spell(o.QPState))
	case nldev.KindCMID:
		return passes(s.types, spell(o.QPType)) && passes(s.states, spell(o.CMState))
	case nldev.KindSRQ:
		return passes(s.types, spell(o.SRQType))
	}
	return true
}

func passes(filter option.Globs, value string) bool { return filter.Empty() || filter.Match(value) }

func spell[T fmt.Stringer](v nldev.Optional[T]) string {
	if !v.Valid {
		return ""
	}
	return v.Value.String()
}

// trim keeps the largest objects, and among equals the lowest numbers, so that the choice is steady.
func (d *details) trim() {
	slices.SortFunc(d.kept, func(a, b detail) int { return cmp.Or(cmp.Compare(b.weight(), a.weight()), byID(a, b)) })
	d.kept = d.kept[:min(len(d.kept), d.settings.maxPoints)]
}

// weight is an object's size. Queue pairs have none, so there the failed ones come first.
func (o *detail) weight() uint64 {
	switch {
	case o.Kind == nldev.KindCQ:
		return uint64(o.CQE.Value)
	case o.QPState.Value == nldev.QPStateErr:
		return 1
	}
	return max(o.Length.Value, o.Users.Value, countQPs(o.QPs.Value))
}

func byID(a, b detail) int {
	return cmp.Or(cmp.Compare(a.ID.Value, b.ID.Value), cmp.Compare(a.Port.Value, b.Port.Value))
}

func (d *details) report(r *collector.Report, iwarp bool) {
	if d == nil {
		return
	}
	if limit := d.settings.maxPoints; d.matched > limit {
		r.Notice("details of "+string(d.kind), pastMaxPoints(
			"%d objects are more than max_points = %d; the rest are left out, so narrow detail_filter", d.matched, limit))
		d.trim()
	}
	slices.SortFunc(d.kept, byID)
	for i := range d.kept {
		o := &d.kept[i]
		r.Add(portOf(&o.Object), o.point(iwarp, d.settings.driverDetails))
	}
}

func portOf(o *nldev.Object) int {
	if !o.Port.Valid || o.Port.Value == 0 {
		return collector.NoPort
	}
	return int(o.Port.Value)
}
