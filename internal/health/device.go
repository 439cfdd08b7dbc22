package health

import (
	"slices"
	"time"

	"github.com/rdmastat/rdmastat/internal/host/text"
	"github.com/rdmastat/rdmastat/internal/node"
)

// devices checks each device, and gathers the ports that are to be judged.
func (j *judge) devices(examined []known) {
	for _, d := range j.last.Devices {
		isExamined := len(examined) > 0 && examined[0].Device == d
		switch {
		case j.ignores(d.Name, d.PCIAddress):
		case isExamined:
			j.device(examined[0])
		default:
			j.secondary(d)
		}
		if isExamined {
			examined = examined[1:]
		}
	}
	for _, m := range j.memory.Devices {
		if j.filter.Pass(m.Name) && !j.ignores(m.Name, m.Address) {
			j.missing(m)
		}
	}
}

func (j *judge) device(d known) {
	j.answer(d.Device, d.memory)
	if d.PortCount == 0 && d.memory.silent == 0 {
		j.found(Unknown, Visibility, onDevice(d.Name), "shows no port")
	}
	if d.LacksUplink() && d.Answered && !d.Failing {
		j.found(Unknown, Visibility, onDevice(d.Name),
			`its uplink cannot be told from its representors; "rdmastat doctor" says why`)
	}
	active := false
	for _, p := range d.Counted() {
		if p.Role == node.Link && !j.ignore.matchPort(p) {
			j.ports = append(j.ports, port{p, d.Device, d.memory.port(p.Number), j.groupOf(p)})
			active = active || p.Active()
		}
	}
	if active {
		j.pcie(d.Device)
		j.uverbs(d)
	}
	for _, m := range d.memory.Ports {
		if m.Number == node.NoPort {
			j.counters(onDevice(d.Name), m)
		}
	}
	j.heat(d.Device, node.NoPort)
	j.unreadable(d.Device)
}

// secondary judges a device that is no link of the host's own. It must still answer.
func (j *judge) secondary(d *node.Device) {
	j.answer(d, nil)
	if d.LikelyManagement && !d.Management {
		j.found(OK, Visibility, onDevice(d.Name),
			"taken for an NVLink management function and not examined; run as root to be sure")
	}
}

// answer takes a nil memory for a secondary device.
func (j *judge) answer(d *node.Device, m *deviceMemory) {
	late, failing, status := !d.Answered, d.Failing, Critical
	switch {
	case j.opts.Check && m != nil:
		late, failing = m.wasLate, m.wasFailing
	case j.opts.Check:
	case m == nil:
		status = Warning // it may be on its way into a pod, and its card is judged in any case
	case m.silent == 1 && m.answered:
		status = Warning // another program can hold a lock of the kernel's for that long
	}
	switch {
	case late:
		j.foundUnlessSettling(status, Answer, onDevice(d.Name), "did not answer within %v", j.opts.Input.Timeout)
	case failing:
		j.foundUnlessSettling(status, Answer, onDevice(d.Name), "failed every call; see dmesg")
		return
	}
	for _, background := range []bool{false, true} {
		// What fails next mostly repeats the first.
		i := slices.IndexFunc(d.Problems, func(p node.Problem) bool {
			return p.Background == background && (p.Cause == node.Failed || p.Cause == node.TimedOut && d.Answered)
		})
		if i < 0 {
			continue
		}
		p := d.Problems[i]
		p.Device = ""
		if background {
			j.found(OK, Visibility, onDevice(d.Name), "%v", p)
		} else {
			j.found(Unknown, Visibility, onDevice(d.Name), "%v", p)
		}
	}
}

// missing waits for a second poll, since a device that is being renamed can be missing from one.
func (j *judge) missing(m *deviceMemory) {
	switch {
	case j.opts.Check && m.wasMissing:
		j.found(Critical, Answer, onDevice(m.Name), "disappeared during the check")
	case !j.remembers(m.Seen):
	case m.missing > 1 || m.missing == 1 && m.identity == nil:
		j.foundUnlessSettling(Critical, Answer, onDevice(m.Name), "is gone; it was last seen at %s",
			text.Join(", on PCI ", j.clock(m.Seen), m.Address))
	case j.memory.Now-m.Reregistered < time.Duration(j.FlapQuiet):
		j.found(OK, Answer, onDevice(m.Name), "was registered anew by %s, as when its driver is reloaded",
			j.clock(m.Reregistered))
	}
}

// portsInDoubt counts the ports of the devices that are not yet taken to be gone.
func (j *judge) portsInDoubt() (ports int) {
	for _, m := range j.memory.Devices {
		if m.missing == 1 && m.identity != nil && !j.opts.Check {
			ports += m.identity.PortCount
		}
	}
	return ports
}

// unreadable is only a note, since restricted functions refuse their counters when all is well.
func (j *judge) unreadable(d *node.Device) {
	var n int64
	for _, p := range d.Problems {
		if p.Cause == node.Unreadable && p.Counter != "" && p.Set != node.Netdev {
			n++
		}
	}
	if n > 0 {
		j.found(OK, Visibility, onDevice(d.Name), `%s could not be read; "rdmastat doctor" says why`,
			text.Plural(n, "counter"))
	}
}

// pcie passes over virtual functions, whose link is their card's or a hypervisor's invention.
func (j *judge) pcie(d *node.Device) {
	if d.Virtual() {
		return
	}
	for _, fault := range d.PCIePath.Faults() {
		j.found(Warning, PCIe, onDevice(d.Name), "%s", fault)
	}
	if !j.opts.Check {
		return
	}
	if limit := d.PCIePath.Limit(); limit != "" {
		j.found(OK, PCIe, onDevice(d.Name), "%s", limit)
	}
}

// uverbs waits for a second poll, since a new device gets its entry a moment late.
func (j *judge) uverbs(d known) {
	if d.memory.unopenable < 2 && (d.memory.unopenable == 0 || !j.opts.Check) {
		return
	}
	status := OK
	for _, other := range j.last.Devices {
		if other.Uverbs.Value && other.Driver == d.Driver {
			status = Critical
		} else if other.Uverbs.Value {
			status = max(status, Warning) // its driver may serve only the kernel
		}
	}
	if status != OK {
		j.foundUnlessSettling(status, Uverbs, onDevice(d.Name),
			"has no entry in /sys/class/infiniband_verbs as others have, so no program can open it")
	}
}
