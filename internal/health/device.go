package health

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"syscall"

	"github.com/rdmastat/rdmastat/internal/snapshot"
	"github.com/rdmastat/rdmastat/pkg/collector"
)

// devices checks each device, and returns the ports that are to be judged.
func (j *judge) devices() (ports []*snapshot.Port) {
	for _, d := range j.last.Devices {
		if j.Ignore.Match(d.Name) {
			continue
		}
		j.answer(d)
		switch {
		case d.Management || j.isSecondary(d):
		case j.looksLikeManagement(d):
			j.found(OK, Visibility, onDevice(d.Name), "taken for an NVLink management function and not examined; run as root to be sure")
		default:
			own := slices.DeleteFunc(slices.Clone(d.Counted()), func(p *snapshot.Port) bool { return j.Ignore.Match(p.Name()) })
			if slices.ContainsFunc(own, (*snapshot.Port).Active) {
				j.pcie(d)
			}
			ports = append(ports, own...)
			j.unreadable(d)
		}
	}
	for name, d := range j.seen {
		// Virtual functions come and go with their pods.
		if j.gone[name] && !j.Ignore.Match(name) && !j.isSecondary(d) {
			j.found(Critical, Answer, onDevice(name), "disappeared during the check")
		}
	}
	return ports
}

func (j *judge) answer(d *snapshot.Device) {
	switch {
	case j.late[d.Name]:
		j.found(Critical, Answer, onDevice(d.Name), "did not answer within %v", j.Input.Timeout)
	case len(d.Ports) == 0 && !j.isSecondary(d):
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
func (j *judge) unreadable(d *snapshot.Device) {
	var n int64
	for _, p := range d.Problems {
		if p.Cause == collector.Unreadable && strings.Contains(p.Subject, "counters/") {
			n++
		}
	}
	if n > 0 {
		j.found(OK, Visibility, onDevice(d.Name), `%s could not be read; "rdmastat doctor" says why`, snapshot.Plural(n, "counter"))
	}
}

func isVirtual(d *snapshot.Device) bool { return d.Function == "vf" || d.Function == "sf" }

// isSecondary recognizes a virtual function on the host that made it, where it is down until
// it is handed out and shares its card's link. In a guest or a pod it is all there is, and counts.
func (j *judge) isSecondary(d *snapshot.Device) bool {
	return isVirtual(d) && d.Parent != "" && slices.ContainsFunc(j.last.Devices, func(other *snapshot.Device) bool { return other.Function == "pf" })
}

// looksLikeManagement goes by what anyone can see of an NVLink management function: it refuses
// all standard counters, and is a lesser board than the cards that give them. A restricted
// function of a real card refuses them too, and must still be judged.
func (j *judge) looksLikeManagement(d *snapshot.Device) bool {
	if d.Driver != "mlx5" || isVirtual(d) || d.Protocol != "ib" || hasStandardCounters(d) || !slices.ContainsFunc(d.Problems, refusesCounter) {
		return false
	}
	const narrow = 4
	lesser := d.PCIe.Width > 0 && d.PCIe.MaxWidth <= narrow
	for _, card := range j.last.Devices {
		if hasStandardCounters(card) {
			if card.BoardID == d.BoardID {
				return false
			}
			lesser = lesser || d.PCIe.Width < card.PCIe.Width && topRate(d) < topRate(card)
		}
	}
	return lesser
}

func refusesCounter(p collector.Problem) bool {
	return errors.Is(p.Err, syscall.EINVAL) && strings.Contains(p.Subject, "/counters/")
}

func hasStandardCounters(d *snapshot.Device) bool {
	_, ok := d.Point(snapshot.Standard)
	return ok
}

func topRate(d *snapshot.Device) (rate float64) {
	for _, p := range d.Ports {
		rate = max(rate, p.Rate)
	}
	return rate
}

// pcie passes over virtual functions, whose link is their card's or a hypervisor's invention.
func (j *judge) pcie(d *snapshot.Device) {
	var faults []string
	link := d.PCIe
	if link.Width > 0 && link.Width < link.MaxWidth {
		faults = append(faults, fmt.Sprintf("x%v where the card can do x%v", link.Width, link.MaxWidth))
	}
	if link.Speed > 0 && link.Speed < link.MaxSpeed {
		faults = append(faults, fmt.Sprintf("%v GT/s where the card can do %v GT/s", link.Speed, link.MaxSpeed))
	}
	if len(faults) > 0 && !isVirtual(d) {
		j.found(Warning, PCIe, onDevice(d.Name), "PCIe runs at %s", strings.Join(faults, ", and at "))
	}
}

// owners passes over the kernel's queue pairs: a port that is switched off leaves one in ERR.
func (j *judge) owners() {
	dumped := map[*snapshot.Device]bool{}
	for _, o := range j.last.Owners {
		failed, known := o.Count("qp_err")
		dumped[o.Device] = dumped[o.Device] || known
		if failed > 0 && o.Tag("owner_type") != "kernel" && !j.Ignore.Match(o.Device.Name) {
			all, _ := o.Count("qp")
			j.found(Warning, QPs, onDevice(o.Device.Name), "%s has %d of %s in ERR", describe(o), failed, snapshot.Plural(all, "QP"))
		}
	}

	var unseen []string
	for _, d := range j.last.Devices {
		resources, listed := d.Point("rdma_resources")
		if qps, _ := resources.Field("qp"); !dumped[d] && (!listed || qps.Int() > 0) && d.Answered && !j.Ignore.Match(d.Name) {
			unseen = append(unseen, d.Name)
		}
	}
	if len(unseen) > 0 && slices.Contains(j.Input.Backends, "nldev") {
		j.found(OK, QPs, place{}, `the queue pairs of %s were not seen; "rdmastat doctor" says why`, snapshot.Plural(len(unseen), "device"))
	}
}

func describe(o snapshot.Owner) string {
	if o.Tag("pid") == "" {
		return "an unidentified process"
	}
	details := slices.DeleteFunc([]string{"pid " + o.Tag("pid"), o.Tag("username"), o.Workload()}, func(s string) bool { return s == "" })
	return fmt.Sprintf("%s (%s)", cmp.Or(o.Tag("comm"), "a process"), strings.Join(details, ", "))
}
