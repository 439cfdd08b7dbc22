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

func (o *detail) point(iwarp, driverDetails bool) metric.Point {
	f := fields{metric.Int("owner_pid", int64(o.owner.pid))}
	idTag := string(o.Kind) + "n"
	switch o.Kind {
	case nldev.KindQP:
		idTag = "lqpn"
		f.addQP(&o.Object, iwarp)
	case nldev.KindCQ:
		addNumber(&f, "cqe", o.CQE)
		addNumber(&f, "users", o.Users)
		f.addText("poll_ctx", spell(o.PollContext))
		f.addFlag("adaptive_moderation", o.AdaptiveModeration)
	case nldev.KindMR:
		addNumber(&f, "bytes", o.Length)
	case nldev.KindPD:
		addNumber(&f, "users", o.Users)
	case nldev.KindCMID:
		f.addText("state", spell(o.CMState))
		addNumber(&f, "state_code", o.CMState)
		f.addText("port_space", spell(o.PortSpace))
		f.addText("qp_type", spell(o.QPType))
		addNumber(&f, "lqpn", o.LQPN)
		f.addAddress("src_addr", o.Source)
		f.addAddress("dst_addr", o.Destination)
	case nldev.KindSRQ:
		f.addText("type", spell(o.SRQType))
		addNumber(&f, "qps", nldev.Optional[uint64]{Value: countQPs(o.QPs.Value), Valid: o.QPs.Valid})
		addNumber(&f, "cqn", o.CQN)
	}
	addNumber(&f, "pdn", o.PDN)
	addNumber(&f, "ctxn", o.CtxN)
	if driverDetails {
		f.addDriver(o.Driver)
	}
	tags := slices.Concat(o.owner.tags, []metric.Tag{{Key: idTag, Value: strconv.FormatUint(uint64(o.ID.Value), 10)}})
	return metric.Point{Name: "rdma_" + string(o.Kind), Tags: tags, Fields: f}
}

// fields collects a point's fields, leaving out what the kernel did not send.
type fields []metric.Field

func (f *fields) addQP(o *nldev.Object, iwarp bool) {
	f.addText("type", spell(o.QPType))
	f.addText("subtype", o.Subtype)
	f.addText("state", spell(o.QPState))
	addNumber(f, "state_code", o.QPState)
	// iWARP has none of the rest. The kernel sends them anyway, on siw as uninitialized memory.
	if iwarp {
		return
	}
	if o.QPType.Value == nldev.QPTypeRC || o.QPType.Value == nldev.QPTypeUC {
		addNumber(f, "rqpn", o.RQPN)
		addNumber(f, "rq_psn", o.RQPSN)
	}
	addNumber(f, "sq_psn", o.SQPSN)
	f.addText("path_mig_state", spell(o.PathMigState))
}

func (f *fields) addDriver(attrs []nldev.DriverAttr) {
	taken := map[string]bool{}
	for _, a := range attrs {
		key := "driver_" + a.Name
		for n := 2; taken[key]; n++ {
			key = fmt.Sprintf("driver_%s_%d", a.Name, n)
		}
		taken[key] = true
		f.addText(key, a.Text.Value)
		addNumber(f, key, a.Uint)
		if a.Int.Valid {
			*f = append(*f, metric.Int(key, a.Int.Value))
		}
	}
}

func addNumber[T ~uint8 | ~uint32 | ~uint64](f *fields, key string, v nldev.Optional[T]) {
	if v.Valid && uint64(v.Value) <= math.MaxInt64 {
		*f = append(*f, metric.Int(key, int64(v.Value)))
	}
}

func (f *fields) addText(key, value string) {
	if value != "" {
		*f = append(*f, metric.Text(key, value))
	}
}

func (f *fields) addFlag(key string, v nldev.Optional[bool]) {
	switch {
	case v.Value:
		*f = append(*f, metric.Int(key, 1))
	case v.Valid:
		*f = append(*f, metric.Int(key, 0))
	}
}

func (f *fields) addAddress(key string, address netip.AddrPort) {
	if address.IsValid() {
		f.addText(key, address.String())
	}
}

func countQPs(ranges []nldev.QPRange) (n uint64) {
	for _, r := range ranges {
		n += uint64(r.Last-r.First) + 1
	}
	return n
}
