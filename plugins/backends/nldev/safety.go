package nldev

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/rdmastat/rdmastat/internal/guard"
	"github.com/rdmastat/rdmastat/internal/host/nldev"
	"github.com/rdmastat/rdmastat/internal/node"
	"github.com/rdmastat/rdmastat/internal/option"
	"github.com/rdmastat/rdmastat/pkg/collector"
)

// Until Linux commit 709ba0e5311b and its siblings, a driver could free an object that a dump was
// still reading. The fix brought this symbol, so backports show it too.
const fixModule, fixSymbol = "ib_core", "rdma_restrack_begin_del"

const codeUnsafe node.Code = "unsafe"

// alwaysSafe is true of the kinds that every kernel stops listing before it frees them.
func alwaysSafe(kind nldev.Kind) bool { return kind == nldev.KindCtx || kind == nldev.KindCMID }

// plan says which kinds one survey dumps.
type plan struct {
	*settings
	// risk says why the other kinds are not known to be safe. It is empty if they are.
	risk string
}

func (b *backend) newPlan() plan {
	p := plan{settings: &b.settings}
	fixed, err := b.env.Host.HasSymbol(fixModule, fixSymbol)
	switch {
	case fixed:
	case errors.Is(err, guard.ErrNotAsked): // an older recording, whose dumps have been made already
	case err != nil:
		p.risk = fmt.Sprintf("whether this kernel has the fix cannot be told (/proc/kallsyms: %v)", err)
	default:
		p.risk = "this kernel lacks the fix (no " + fixSymbol + " in /proc/kallsyms)"
	}
	return p
}

func (p plan) dumps(kind nldev.Kind) bool { return p.needs(kind) && p.allows(kind) }

// needs includes the kinds through which an object with details finds its owner.
func (p plan) needs(kind nldev.Kind) bool {
	switch {
	case p.owners != option.Off, kind == nldev.KindCtx, kind == nldev.KindPD:
		return true
	case kind == nldev.KindCMID && slices.Contains(p.details, nldev.KindQP):
		return true
	}
	return slices.Contains(p.details, kind)
}

func (p plan) allows(kind nldev.Kind) bool {
	return p.risk == "" || alwaysSafe(kind) || p.owners == option.On || slices.Contains(p.details, kind)
}

// notice says what is held back or risked, if anything is.
func (p plan) notice() error {
	const hazard = "dumping objects while they are destroyed can crash an unfixed kernel, and "
	var risked []string
	for _, kind := range p.details {
		if !alwaysSafe(kind) {
			risked = append(risked, string(kind))
		}
	}
	gap := &collector.Gap{Code: codeUnsafe, What: hazard + p.risk}
	switch {
	case p.risk == "":
		return nil
	case p.owners == option.On:
		gap.What += "; all are dumped nonetheless, on every device, since owners = true"
		gap.Remedy = `update the kernel or OFED, or set owners = "auto" and details = []` + inTable
	case len(risked) > 0:
		gap.What += "; of the unsafe kinds, those in details are dumped nonetheless, on every device: " +
			strings.Join(risked, ", ")
		gap.Remedy = "update the kernel or OFED, or take them out of details" + inTable
	case p.owners == option.Auto:
		gap.What += "; so on every device rdma_owner has only ctx and cm_id, and rdma_qp_counters is left out"
		gap.Remedy = "update the kernel or OFED, or take the risk with owners = true" + inTable
	default:
		return nil
	}
	return gap
}

// announcer chooses the one device whose surveys carry the notice, which is true of the whole host.
// ReadHost cannot, since it must not wait for the symbols and a single poll has no later one.
type announcer struct {
	mu   sync.Mutex
	path string
}

// claim reports whether the device is the chosen one: the first to ask, for as long as it is present.
func (a *announcer) claim(dev *collector.Device, present []string) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	if !slices.Contains(present, a.path) {
		a.path = dev.Path
	}
	return a.path == dev.Path
}
