package health

import (
	"cmp"
	"fmt"

	"github.com/rdmastat/rdmastat/internal/host/text"
	"github.com/rdmastat/rdmastat/internal/node"
	"github.com/rdmastat/rdmastat/pkg/metric"
)

var (
	memlockUsed = &limit[float64]{
		key: "memlock_used", usual: 0.9, most: 1,
		help: "The share of its locked-memory limit that a process may use.",
	}
	smallMemlock = &limit[int64]{
		key: "small_memlock_mib", usual: 64, most: 1 << 30,
		help: "A locked-memory limit of this many MiB or less is too small for a job. The kernel's default is 8.",
	}
)

// failedQueuePairs passes over the kernel's: a port that is switched off leaves one in ERR.
func (j *judge) failedQueuePairs() {
	unseen := 0
	for _, d := range j.devices {
		dumped := false
		for _, o := range d.Owners {
			dumped = dumped || o.FailedQueuePairs.Known
			if o.FailedQueuePairs.Value > 0 && o.Kind != node.KernelOwner {
				j.found(Warning, d.place, "%s has %d of %s in ERR",
					nameOwner(o), o.FailedQueuePairs.Value, text.Plural(o.QueuePairs.Value, "QP"))
			}
		}
		hasNone := d.QueuePairs.Known && d.QueuePairs.Value == 0
		if d.Answered && !dumped && !hasNone {
			unseen++
		}
	}
	if unseen > 0 && j.opts.Check && j.last.Reads(metric.QueuePairs) {
		j.found(OK, onHost, `the queue pairs of %s were not seen; "rdmastat doctor" says why`, text.Plural(unseen, "device"))
	}
}

// memlock looks at the limit itself too, since a registration that is refused pins nothing.
func (j *judge) memlock() {
	for _, d := range j.devices {
		for _, o := range d.Owners {
			switch s := j.scope(d.place); {
			case o.MemlockUsed.Value > memlockUsed.in(s):
				j.found(Warning, d.place, "%s has pinned %.0f%% of its memory lock limit", nameOwner(o), 100*o.MemlockUsed.Value)
			case o.MemlockLimit.Known && o.MemlockLimit.Value <= smallMemlock.in(s)<<20:
				status := OK
				if o.Workload() != "" {
					status = Warning
				}
				j.found(status, d.place, "%s may lock only %d KiB of memory", nameOwner(o), o.MemlockLimit.Value>>10).
					blames(node.BlameHost).do("set LimitMEMLOCK=infinity for slurmd or the container runtime")
			}
		}
	}
}

func nameOwner(o node.Owner) string {
	pid := ""
	if o.PID != 0 {
		pid = fmt.Sprint("pid ", o.PID)
	}
	details := text.Join(", ", pid, o.User, o.Workload())
	if details == "" {
		return cmp.Or(o.Name, "an unidentified process")
	}
	return fmt.Sprintf("%s (%s)", cmp.Or(o.Name, "a process"), details)
}
