package doctor

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/rdmastat/rdmastat/internal/host/text"
	"github.com/rdmastat/rdmastat/internal/node"
)

// This file writes what comes first, and without -v all that there is.

// weight says where a gap is shown.
type weight uint8

const (
	detail   weight = iota // only with -v, since the user cannot change it or nothing is lost
	optional               // left out, and the user can have it
	urgent                 // something is broken or hidden
)

func weigh(g node.Gap) weight {
	switch g.Code {
	case node.CodeFailed, node.CodeTimedOut, node.CodeUnreadable, node.CodeDenied,
		node.CodeNotLoaded, node.CodeNotMounted, node.CodeOtherNetns, node.CodeOtherPidns:
		if !g.Quiet {
			return urgent
		}
	case node.CodeUnsupported, node.CodeNotMapped, node.CodeHarmless:
		return detail
	case node.CodeAbsent:
		if g.Remedy == "" {
			return detail
		}
	}
	return optional
}

// weighed sorts the gaps of the host, the backends and the devices.
func (e Exam) weighed() map[weight][]entry {
	all := map[weight][]entry{}
	add := func(d *node.Device, gaps []node.Gap) {
		for _, g := range gaps {
			all[weigh(g)] = append(all[weigh(g)], entry{Gap: g, device: d})
		}
	}
	add(nil, slices.Concat(explain(e.hostProblems(""), nil), unboundCards(e.frame)))
	for _, b := range e.frame.Backends {
		// Most hosts have no use for some backend, such as usnic.
		isAbsent := func(p node.Problem) bool { return p.Cause == node.Absent && p.Code != node.CodeNotMounted }
		add(nil, explain(slices.DeleteFunc(e.hostProblems(b.Name), isAbsent), nil))
		if b.State == node.BackendOff && b.Default {
			gap := backendOff(b)
			gap.What = b.Name + ": " + gap.What
			add(nil, []node.Gap{gap})
		}
	}
	if len(e.frame.Excluded) > 0 {
		gap := excludedDevice()
		gap.What = nameRanges(e.frame.Excluded) + ": " + gap.What
		add(nil, []node.Gap{gap})
	}
	for _, d := range e.frame.Devices {
		add(d, e.gapsOf(d))
	}
	return all
}

// toDo lists the findings, the gaps that are urgent, and the outputs that fail.
func (e Exam) toDo(gaps []entry) (entries []entry) {
	for _, f := range e.frame.Verdict.Findings {
		explains := func(g entry) bool {
			return len(e.frame.Devices) == 0 || g.device != nil && text.Printable(g.device.Name) == f.Device
		}
		gap := node.Gap{Code: node.Code(f.Status.String()), What: text.Join(" ", f.Summary(), f.Ticket()), Remedy: f.Action}
		sendsHere := strings.Contains(f.Action, "rdmastat doctor")
		if sendsHere {
			gap.Remedy = ""
		}
		if f.Status == node.OK || sendsHere && slices.ContainsFunc(gaps, explains) {
			continue
		}
		entries = append(entries, entry{Gap: gap})
	}
	failed, tooLarge := outputEntries(node.CodeFailed, e.Outputs), outputEntries("too large", e.Limits)
	return fold(slices.Concat(entries, gaps, failed, tooLarge))
}

// verdict takes how many things need doing. Its first words are those of check.
func (e Exam) verdict(p *page, toDo int) {
	needs := "nothing needs doing"
	if toDo == 1 {
		needs = "1 thing needs doing"
	} else if toDo > 1 {
		needs = fmt.Sprint(toDo, " things need doing")
	}
	v := e.frame.Verdict
	p.line(0, fmt.Sprintf("RDMA %v: %s: %s; %s", v.Status, e.hostname(), text.Plural(v.ActivePorts, "active port"), needs))
}

// summary has one entry for the devices that are alike, and one for a gap that they share.
func (e Exam) summary(p *page, gaps []entry) {
	p.heading(e.title())
	var kinds []string
	alike := map[string][]*node.Device{}
	for _, d := range e.frame.Devices {
		kind := cmp.Or(text.Join(", ", model(d)...), "not identified")
		if alike[kind] == nil {
			kinds = append(kinds, kind)
		}
		alike[kind] = append(alike[kind], d)
	}
	for _, kind := range kinds {
		p.wrapped(1, nameRanges(deviceNames(alike[kind]))+": "+kind)
		if found := e.foundOnAll(alike[kind]); len(found) > 0 {
			p.item(2, "found", strings.Join(found, ", "))
		}
	}
	if gaps = append(fold(gaps), e.optionsOff()...); len(gaps) > 0 {
		p.heading("Left out")
		p.entries(gaps)
	}
}

// optionsOff is one entry for all that only an option turns on, or none.
func (e Exam) optionsOff() []entry {
	var off []string
	for _, g := range e.settings {
		if g.Code == node.CodeOff {
			off = append(off, g.Error())
		}
	}
	if off == nil {
		return nil
	}
	return []entry{{Gap: node.Gap{Code: node.CodeOff, What: strings.Join(off, "; "), Remedy: "-v names each option"}}}
}

// foundOnAll names the measurements that each of the devices gave.
func (e Exam) foundOnAll(devices []*node.Device) []string {
	givers := map[string]int{}
	for _, d := range devices {
		gave := map[string]int{}
		for _, measurements := range e.found(d) {
			maps.Copy(gave, measurements)
		}
		for name := range gave {
			givers[name]++
		}
	}
	maps.DeleteFunc(givers, func(_ string, n int) bool { return n < len(devices) })
	return slices.Sorted(maps.Keys(givers))
}
