package health

import (
	"fmt"
	"slices"
	"strings"

	"github.com/rdmastat/rdmastat/internal/host/text"
	"github.com/rdmastat/rdmastat/internal/node"
)

// This file says what could not be examined. A scheduler resumes a node on OK, so that fails closed.

const askDoctor = `"rdmastat doctor" says why`

func (j *judge) visibility() {
	for i := range j.devices {
		j.deviceVisibility(&j.devices[i])
	}
	for _, p := range j.ports {
		if p.Number != node.NoPort && p.State == "" && p.device.Answered && !p.device.Failing {
			j.found(Unknown, p.place, "its state cannot be read")
		}
	}
	for _, p := range j.last.Problems {
		switch {
		case p.Background && p.Cause >= node.TimedOut:
			j.found(OK, onHost, "%v", p)
		case p.Cause >= node.TimedOut || p.Cause == node.Unreadable && p.Device != "":
			j.found(Unknown, onHost, "%v", p)
		}
	}
	j.emptiness()
	j.stateFile()
	j.requests()
	j.blindSpots()
}

func (j *judge) deviceVisibility(d *device) {
	late, failing := j.silence(d)
	// The daemon lets one poll pass, since any change of the network takes that lock for a moment.
	if d.WaitsForLock() && !d.secondary && (j.opts.Check || j.span() == 0 || d.past.Waiting.Before(j.at)) {
		j.found(Unknown, d.place, "its state was not read, since another program holds the kernel's RTNL lock").
			do("check again; if it lasts, look for a hung ip, ethtool or devlink")
	}
	if late || !failing {
		j.problems(d)
	}
	switch {
	case d.LikelyManagement && !d.Management:
		j.found(OK, d.place, "taken for an NVLink management function and not examined; run as root to be sure")
	case d.secondary:
		return
	case d.PortCount == 0 && d.past.Silent == 0:
		j.found(Unknown, d.place, "shows no port")
	case d.LacksUplink() && d.Answered && !d.Failing:
		j.found(Unknown, d.place, "its uplink cannot be told from its representors")
	}

	// Restricted functions refuse their counters when all is well.
	unreadable := 0
	for _, p := range d.Problems {
		if p.Cause == node.Unreadable && p.Counter != "" && p.Set != node.Netdev {
			unreadable++
		}
	}
	if unreadable > 0 && !d.secondary {
		j.found(OK, d.place, "%s could not be read; %s", text.Plural(unreadable, "counter"), askDoctor)
	}
}

// problems gives the first of the poll and the first of the background. What fails next mostly repeats it.
func (j *judge) problems(d *device) {
	for _, status := range []Status{Unknown, OK} {
		i := slices.IndexFunc(d.Problems, func(p node.Problem) bool {
			return p.Background == (status == OK) && (p.Cause == node.Failed || p.Cause == node.TimedOut && d.Answered)
		})
		if i >= 0 {
			p := d.Problems[i]
			p.Device = ""
			j.found(status, d.place, "%v", p)
		}
	}
}

// emptiness keeps a host on which nothing was examined from passing.
func (j *judge) emptiness() {
	explains := func(f *finding) bool {
		return f.Status >= Critical && !f.place.outside || f.Status == Warning && f.Check == State
	}
	isWaiting := func(d device) bool { return d.WaitsForLock() }
	isLent := func(c node.DevicelessCard) bool { return c.Lent }
	switch h := j.last; {
	case len(h.Devices) == 0 && len(h.Excluded) > 0:
		j.found(Unknown, onHost, "device_include and device_exclude leave none of %s", strings.Join(h.Excluded, ", "))
	case len(h.Devices) == 0 && slices.ContainsFunc(j.gone, j.isLent):
	case len(h.Devices) == 0 && j.opts.Gate && !slices.ContainsFunc(h.Deviceless, isLent):
		j.found(OK, onHost, "no RDMA device is visible")
	case len(h.Devices) == 0:
		j.found(Unknown, onHost, "no RDMA device is visible").logged = true
	case j.active == 0 && !slices.ContainsFunc(j.findings, explains) && !slices.ContainsFunc(j.devices, isWaiting):
		j.found(Unknown, onHost, "no port in use is left to examine")
	}
}

func (j *judge) stateFile() {
	file := j.memory.File()
	switch {
	case file.Path == "":
	case file.Unread != nil:
		j.found(Unknown, onHost, "%v", file.Unread).do("mend the file, or delete it to start anew")
	case !file.Damaged.IsZero():
		j.found(Unknown, onHost,
			"the state file %s was damaged and set aside as %[1]s.damaged, so nothing before %s is known",
			file.Path, clock(file.Damaged)).do("count the host's cards and links, then run rdmastat check -forget '*'")
	case !file.Restored:
		j.found(OK, onHost, "there is no record of earlier flaps, errors or cards in %s yet", file.Path)
	}
	if file.Unsaved != nil && !j.opts.Check {
		j.logOnce(file.Unsaved.Error() + "; the state is kept in this process until it can")
	}
}

func (j *judge) requests() {
	for _, note := range j.obeyed {
		j.found(OK, onHost, "%s", note)
	}
	for _, work := range j.memory.Maintenance() {
		if work.Matches {
			j.notice(fmt.Sprintf("flaps and errors of %q are not held against it until %s", work.Glob, clock(work.Until)))
		} else {
			j.notice(fmt.Sprintf("the maintenance of %q matches nothing", work.Glob))
		}
	}
}

// blindSpots notes what the flags and the configuration keep from being examined.
func (j *judge) blindSpots() {
	unmatched := func(key string, globs patterns) {
		if globs.Empty() || j.settling {
			return
		}
		for _, pattern := range globs.unmatched(j.names()) {
			j.notice(fmt.Sprintf("the %s pattern %q matches nothing", key, pattern))
		}
	}
	unmatched("ignore", j.ignore)
	for i, o := range j.overrides {
		if o.hasEnded(j.now) {
			j.notice(fmt.Sprintf("override (number %d) ended at %s", i+1, clock(o.until)))
		} else {
			unmatched("override", o.match)
		}
	}
	if !j.opts.Check {
		return
	}
	if j.span() == 0 {
		j.found(OK, onHost, "new errors and flaps were not watched for, since there was only one poll")
	}
	if j.opts.Input.FiltersCounters {
		j.found(OK, onHost, "counters that counter_include and counter_exclude leave out were not examined")
	}
	for _, b := range j.last.Backends {
		if b.State == node.BackendOff && b.Default && b.Examines != "" {
			j.found(OK, onHost, "%s were not examined: backends lacks %q", b.Examines, b.Name)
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
	for _, card := range j.last.Deviceless {
		names = append(names, card.PCIAddress)
	}
	for _, d := range j.gone {
		names = append(names, d.Name, d.Address)
		for number := range d.LinkLayers {
			names = append(names, fmt.Sprint(d.Name, "/", number))
		}
	}
	return append(names, j.last.Excluded...)
}
