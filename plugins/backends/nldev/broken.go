package nldev

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"syscall"

	"github.com/rdmastat/rdmastat/internal/host/nldev"
	"github.com/rdmastat/rdmastat/pkg/collector"
)

// reportBroken notes the dumps that a healthy host cannot give, and returns the failures of the rest.
func reportBroken(r *collector.Report, broken map[nldev.Kind]error) error {
	var failures []error
	for _, kind := range slices.Sorted(maps.Keys(broken)) {
		err, subject := broken[kind], "dump of "+string(kind)
		why := limitation(kind, err)
		switch {
		case errors.Is(err, fs.ErrNotExist): // a recording lacks it
		case why != "":
			what := why + ", so " + loss(kind)
			r.Notice(subject, &collector.Gap{Code: collector.CodeUnsupported, What: what, Err: err})
		default:
			failures = append(failures, fmt.Errorf("%s: %w", subject, err))
		}
	}
	return errors.Join(failures...)
}

// limitation explains an error that comes of the kernel's or the driver's design. For a fault it gives "".
func limitation(kind nldev.Kind, err error) string {
	switch {
	case errors.Is(err, errors.ErrUnsupported): // any queue pair on mana, and an RSS one on mlx4
		return "the driver cannot describe some of its objects"
	case errors.Is(err, nldev.ErrStalled):
		return "one object has more queue pairs than a netlink page can list"
	case kind == nldev.KindCtx && errors.Is(err, syscall.EINVAL):
		return "before Linux 5.13 the kernel counts contexts but cannot list them"
	}
	return ""
}

func loss(kind nldev.Kind) string {
	if kind == nldev.KindCounter {
		return "rdma_qp_counters lacks that counter set and those after it"
	}
	return fmt.Sprintf("rdma_%s and the %[1]s fields of rdma_owner are left out", kind)
}
