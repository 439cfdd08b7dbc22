package health

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/rdmastat/rdmastat/internal/host/text"
	"github.com/rdmastat/rdmastat/pkg/collector"
	"github.com/rdmastat/rdmastat/pkg/metric"
)

// devices checks each device, and returns the ports that are to be judged.
func (j *judge) devices() (ports []*collector.PortStatus) {
	for _, d := range j.last.Devices {
		if j.Ignore.Match(d.Name) {
			continue
		}
		j.answer(d)
		switch {
		case d.Management || j.isSecondary(d):
		case d.LikelyManagement:
			j.found(OK, Visibility, onDevice(d.Name),
				"taken for an NVLink management function and not examined; run as root to be sure")
		default:
			ignored := func(p *collector.PortStatus) bool { return j.Ignore.Match(p.Name()) }
			own := slices.DeleteFunc(d.Links(), ignored)
			if slices.ContainsFunc(own, (*collector.PortStatus).Active) {
				j.pcie(d)
			}
			if d.LacksUplink() && d.Answered && !d.Failing {
				j.found(Unknown, Visibility, onDevice(d.Name), `its uplink cannot be told from its representors; `+
					`"rdmastat doctor" says why`)
			}
			ports = append(ports, own...)
			j.unreadable(d)
		}
	}
	for name, d := range j.seen {
		// Virtual functions come and go with their pods, and an SMI device with the subnet manager.
		if j.gone[name] && !j.Ignore.Match(name) && !j.isSecondary(d) {
			j.found(Critical, Answer, onDevice(name), "disappeared during the check")
		}
	}
	return ports
}

func (j *judge) answer(d *collector.DeviceStatus) {
	switch {
	case j.late[d.Name]:
		j.found(Critical, Answer, onDevice(d.Name), "did not answer within %v", j.Input.Timeout)
	case j.failed[d.Name]:
		j.found(Critical, Answer, onDevice(d.Name), "failed every call; see dmesg")
		return
	case d.PortCount == 0 && !j.isSecondary(d):
		j.found(Unknown, Visibility, onDevice(d.Name), "shows no port")
	}
	for _, p := range d.Problems {
		if p.Cause == collector.Failed || p.Cause == collector.TimedOut && d.Answered {
			p.Device = ""
			j.found(Unknown, Visibility, onDevice(d.Name), "%v", p)
			return // what fails next mostly repeats it
		}
	}
}

// unreadable is only a note, since restricted functions refuse their counters when all is well.
func (j *judge) unreadable(d *collector.DeviceStatus) {
	var n int64
	for _, p := range d.Problems {
		if p.Cause == collector.Unreadable && p.Counter != "" && p.Set != collector.Netdev {
			n++
		}
	}
	if n > 0 {
		j.found(OK, Visibility, onDevice(d.Name), `%s could not be read; "rdmastat doctor" says why`,
			text.Plural(n, "counter"))
	}
}

// isSecondary recognizes a virtual function on the host that made it, where it is down until
// it is handed out and shares its card's link. In a guest or a pod it is all there is, and counts.
// A device of planes never does.
func (j *judge) isSecondary(d *collector.DeviceStatus) bool {
	if d.Layout == collector.Planes {
		return true
	}
	physical := func(other *collector.DeviceStatus) bool { return other.Function == "pf" }
	return d.Virtual() && d.Parent != "" && slices.ContainsFunc(j.last.Devices, physical)
}

// pcie passes over virtual functions, whose link is their card's or a hypervisor's invention.
func (j *judge) pcie(d *collector.DeviceStatus) {
	if d.Virtual() {
		return
	}
	for _, fault := range d.PCIePath.Faults() {
		j.found(Warning, PCIe, onDevice(d.Name), "%s", fault)
	}
	if limit := d.PCIePath.Limit(); limit != "" {
		j.found(OK, PCIe, onDevice(d.Name), "%s", limit)
	}
}

// owners passes over the kernel's queue pairs: a port that is switched off leaves one in ERR.
func (j *judge) owners() {
	unseen := 0
	for _, d := range j.last.Devices {
		if j.Ignore.Match(d.Name) {
			continue
		}
		dumped := false
		for _, o := range d.Owners {
			dumped = dumped || o.FailedQueuePairs.Known
			if o.FailedQueuePairs.Value > 0 && o.Kind != collector.KernelOwner {
				j.found(Warning, QPs, onDevice(d.Name), "%s has %d of %s in ERR",
					describe(o), o.FailedQueuePairs.Value, text.Plural(o.QueuePairs.Value, "QP"))
			}
		}
		hasNone := d.QueuePairs.Known && d.QueuePairs.Value == 0
		if d.Answered && !dumped && !hasNone {
			unseen++
		}
	}
	if unseen > 0 && j.last.Reads(metric.QueuePairs) {
		j.found(OK, QPs, place{}, `the queue pairs of %s were not seen; "rdmastat doctor" says why`,
			text.Plural(unseen, "device"))
	}
}

func describe(o collector.Owner) string {
	if o.PID == 0 {
		return "an unidentified process"
	}
	details := text.Join(", ", fmt.Sprint("pid ", o.PID), o.User, o.Workload())
	return fmt.Sprintf("%s (%s)", cmp.Or(o.Name, "a process"), details)
}
