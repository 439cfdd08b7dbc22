package nldev

import (
	"fmt"
	"math"
	"net/netip"
	"slices"
	"strconv"

	"github.com/rdmastat/rdmastat/internal/host/nldev"
	"github.com/rdmastat/rdmastat/pkg/metric"
)

var objectMeasurements = map[nldev.Kind]objectMeasurement{
	nldev.KindQP: qpPoint, nldev.KindCQ: cqPoint, nldev.KindMR: mrPoint, nldev.KindPD: pdPoint,
	nldev.KindCMID: cmIDPoint, nldev.KindCtx: ctxPoint, nldev.KindSRQ: srqPoint,
}

func (o *detail) point(iwarp, driverDetails bool) metric.Point {
	m := objectMeasurements[o.Kind]
	f := fields{m.ownerPID.Of(int64(o.owner.pid))}
	switch o.Kind {
	case nldev.KindQP:
		f.addQP(&o.Object, iwarp)
		addNumber(&f, qpPDN, o.PDN)
	case nldev.KindCQ:
		addNumber(&f, cqEntries, o.CQE)
		addNumber(&f, cqUsers, o.Users)
		f.addText(cqPollContext, spell(o.PollContext))
		f.addFlag(cqModeration, o.AdaptiveModeration)
		addNumber(&f, cqCtxN, o.CtxN)
	case nldev.KindMR:
		addNumber(&f, mrBytes, o.Length)
		addNumber(&f, mrPDN, o.PDN)
	case nldev.KindPD:
		addNumber(&f, pdUsers, o.Users)
		addNumber(&f, pdCtxN, o.CtxN)
	case nldev.KindCMID:
		f.addText(cmIDState, spell(o.CMState))
		addNumber(&f, cmIDStateCode, o.CMState)
		f.addText(cmIDPortSpace, spell(o.PortSpace))
		f.addText(cmIDQPType, spell(o.QPType))
		addNumber(&f, cmIDLQPN, o.LQPN)
		f.addAddress(cmIDSource, o.Source)
		f.addAddress(cmIDDestination, o.Destination)
	case nldev.KindSRQ:
		f.addText(srqType, spell(o.SRQType))
		addNumber(&f, srqQPs, nldev.Optional[uint64]{Value: countQPs(o.QPs.Value), Valid: o.QPs.Valid})
		addNumber(&f, srqCQN, o.CQN)
		addNumber(&f, srqPDN, o.PDN)
	}
	if driverDetails {
		f.addDriver(o.Driver)
	}
	id := metric.Tag{Key: m.idTag, Value: strconv.FormatUint(uint64(o.ID.Value), 10)}
	return m.Point(slices.Concat(o.owner.tags, []metric.Tag{id}), f...)
}

// fields collects a point's fields, leaving out what the kernel did not send.
type fields []metric.Field

func (f *fields) addQP(o *nldev.Object, iwarp bool) {
	f.addText(qpType, spell(o.QPType))
	f.addText(qpSubtype, o.Subtype)
	f.addText(qpState, spell(o.QPState))
	addNumber(f, qpStateCode, o.QPState)
	// iWARP has none of the rest. The kernel sends them anyway, on siw as uninitialized memory.
	if iwarp {
		return
	}
	if o.QPType.Value == nldev.QPTypeRC || o.QPType.Value == nldev.QPTypeUC {
		addNumber(f, qpRQPN, o.RQPN)
		addNumber(f, qpRQPSN, o.RQPSN)
	}
	addNumber(f, qpSQPSN, o.SQPSN)
	f.addText(qpPathMigState, spell(o.PathMigState))
}

func (f *fields) addDriver(attrs []nldev.DriverAttr) {
	taken := map[string]bool{}
	for _, a := range attrs {
		key := "driver_" + a.Name
		for n := 2; taken[key]; n++ {
			key = fmt.Sprintf("driver_%s_%d", a.Name, n)
		}
		taken[key] = true
		switch {
		case a.Text.Value != "":
			*f = append(*f, metric.Text(key, a.Text.Value))
		case a.Int.Valid:
			*f = append(*f, metric.Int(key, a.Int.Value))
		case a.Uint.Valid:
			f.addCount(key, a.Uint.Value)
		}
	}
}

// addCount adds a value under the name that the kernel or the driver gave it.
func (f *fields) addCount(name string, value uint64) {
	if value <= math.MaxInt64 {
		*f = append(*f, metric.Int(name, int64(value)))
	}
}

func addNumber[T ~uint8 | ~uint32 | ~uint64](f *fields, field metric.IntField, v nldev.Optional[T]) {
	if v.Valid && uint64(v.Value) <= math.MaxInt64 {
		*f = append(*f, field.Of(int64(v.Value)))
	}
}

func (f *fields) addText(field metric.TextField, value string) {
	if value != "" {
		*f = append(*f, field.Of(value))
	}
}

func (f *fields) addFlag(field metric.IntField, v nldev.Optional[bool]) {
	switch {
	case v.Value:
		*f = append(*f, field.Of(1))
	case v.Valid:
		*f = append(*f, field.Of(0))
	}
}

func (f *fields) addAddress(field metric.TextField, address netip.AddrPort) {
	if address.IsValid() {
		f.addText(field, address.String())
	}
}

func countQPs(ranges []nldev.QPRange) (n uint64) {
	for _, r := range ranges {
		n += uint64(r.Last-r.First) + 1
	}
	return n
}
