package health

import (
	"cmp"
	"fmt"

	"github.com/rdmastat/rdmastat/internal/host/text"
	"github.com/rdmastat/rdmastat/internal/node"
	"github.com/rdmastat/rdmastat/pkg/metric"
)

// owners passes over the kernel's queue pairs: a port that is switched off leaves one in ERR.
func (j *judge) owners() {
	unseen := 0
	for _, d := range j.last.Devices {
		if j.ignores(d.Name, d.PCIAddress) {
			continue
		}
		dumped := false
		for _, o := range d.Owners {
			dumped = dumped || o.FailedQueuePairs.Known
			if o.FailedQueuePairs.Value > 0 && o.Kind != node.KernelOwner {
				j.found(Warning, QPs, onDevice(d.Name), "%s has %d of %s in ERR",
					nameOwner(o), o.FailedQueuePairs.Value, text.Plural(o.QueuePairs.Value, "QP"))
			}
			if o.MemlockUsed.Value > j.MemlockUsed {
				j.found(Warning, Memlock, onDevice(d.Name), "%s has pinned %.0f%% of its memory lock limit",
					nameOwner(o), 100*o.MemlockUsed.Value)
			}
		}
		hasNone := d.QueuePairs.Known && d.QueuePairs.Value == 0
		if d.Answered && !dumped && !hasNone {
			unseen++
		}
	}
	if unseen > 0 && j.opts.Check && j.last.Reads(metric.QueuePairs) {
		j.found(OK, QPs, onHost, `the queue pairs of %s were not seen; "rdmastat doctor" says why`,
			text.Plural(unseen, "device"))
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
