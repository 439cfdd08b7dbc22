package health

import (
	"fmt"
	"slices"
	"strings"

	"github.com/rdmastat/rdmastat/internal/host/text"
	"github.com/rdmastat/rdmastat/internal/node"
)

func (j *judge) host(active int) {
	h := j.last
	for _, p := range h.Problems {
		switch {
		case p.Background && p.Cause >= node.TimedOut:
			j.found(OK, Visibility, onHost, "%v", p)
		case p.Cause >= node.TimedOut || p.Cause == node.Unreadable && p.Device != "":
			j.found(Unknown, Visibility, onHost, "%v", p)
		}
	}
	if active < j.opts.MinPorts {
		j.found(j.shortfall(), Ports, onHost, "%s, expected at least %d",
			text.Plural(active, "active port"), j.opts.MinPorts)
	}
	for _, card := range h.Unbound {
		// A driver that is being reloaded leaves its card for a moment.
		if !j.ignore.Match(card.PCIAddress) && (j.opts.Check || j.unbound != 1 || j.span() == 0) {
			j.foundUnlessSettling(Warning, Driver, onHost, "the %s card at %s has no driver; see dmesg",
				card.Vendor, card.PCIAddress)
		}
	}
	explained := func(f Finding) bool { return f.Status >= Critical || f.Status == Warning && f.Check == State }
	switch {
	case len(h.Devices) == 0 && len(h.Excluded) > 0:
		j.found(Unknown, Visibility, onHost, "device_include and device_exclude leave none of %s",
			strings.Join(h.Excluded, ", "))
	case len(h.Devices) == 0:
		j.found(Unknown, Visibility, onHost, `no RDMA device is visible; "rdmastat doctor" says why`)
	case active == 0 && !slices.ContainsFunc(j.findings, explained):
		j.found(Unknown, Visibility, onHost, "no port in use is left to examine")
	}
	j.stateFile()
	j.blindSpots()
}

// stateFile fails closed: a scheduler resumes a node on OK, and the reason not to may be in the file.
func (j *judge) stateFile() {
	k := j.keeper
	switch {
	case k == nil:
		return
	case k.unread != nil:
		message := k.cannot("read", k.unread).Error()
		j.found(Unknown, Visibility, onHost, "%s", message)
		j.logOnce(message)
	case !j.restored:
		j.found(OK, Visibility, onHost, "there is no memory of earlier flaps, errors or cards in %s yet", k.file.path)
	}
	if k.unsaved != nil && !j.opts.Check {
		j.logOnce(k.cannot("written", k.unsaved).Error() + "; the memory is kept in this process until it can")
	}
}

// shortfall is the status of having too few ports. A list that cannot be read proves none gone.
func (j *judge) shortfall() Status {
	if isListed(j.last) {
		return Critical
	}
	return Unknown
}

// blindSpots notes what the flags and the configuration keep from being examined.
func (j *judge) blindSpots() {
	if !j.ignore.Empty() && !j.settling {
		for _, pattern := range j.ignore.unmatched(j.names()) {
			j.notice(fmt.Sprintf("the ignore pattern %q matches nothing", pattern))
		}
	}
	if !j.opts.Check {
		return
	}
	if j.span() == 0 {
		j.found(OK, Visibility, onHost, "rising errors and flaps were not watched for, since there was only one poll")
	}
	if j.opts.Input.FiltersCounters {
		j.found(OK, Visibility, onHost, "counters that counter_include and counter_exclude leave out were not examined")
	}
	for _, b := range j.last.Backends {
		if b.State == node.BackendOff && b.Default && b.Examines != "" {
			j.found(OK, Visibility, onHost, "%s were not examined: backends lacks %q", b.Examines, b.Name)
		}
	}
}

// names lists all that a glob can match.
func (j *judge) names() (names []string) {
	for _, d := range j.last.Devices {
		names = append(names, d.Name, d.PCIAddress)
		for _, p := range d.Ports {
			names = append(names, p.Name())
		}
	}
	for _, card := range j.last.Unbound {
		names = append(names, card.PCIAddress)
	}
	for _, d := range j.memory.Devices {
		if d.missing > 0 {
			names = append(names, d.Name, d.Address)
		}
	}
	return append(names, j.last.Excluded...)
}

func (p *policy) ignores(name, address string) bool {
	return p.ignore.Match(name) || address != "" && p.ignore.Match(address)
}
