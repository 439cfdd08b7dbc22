package health

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/rdmastat/rdmastat/internal/health/memory"
	"github.com/rdmastat/rdmastat/internal/host/text"
	"github.com/rdmastat/rdmastat/internal/node"
	"github.com/rdmastat/rdmastat/internal/option"
)

// Expect is an [[inputs.rdmastat.health.expect]] table: a group of ports, and what they must be.
type Expect struct {
	Name      string   `toml:"name,omitempty"`
	Match     []string `toml:"match,omitempty"`
	LinkLayer string   `toml:"link_layer,omitempty"`
	Model     string   `toml:"model,omitempty"`
	BoardID   string   `toml:"board_id,omitempty"`

	Ports     int      `toml:"ports,omitzero"`
	RateGbps  float64  `toml:"rate_gbps,omitzero"`
	FWVersion []string `toml:"fw_version,omitempty"`
}

// group is an Expect that is ready for use.
type group struct {
	Expect
	rate                              float64 // in bits per second
	match                             patterns
	linkLayer, model, board, firmware option.Globs
}

func (e Expect) compile(number int) (*group, error) {
	g := &group{Expect: e, rate: math.Round(e.RateGbps * 1e9)}
	g.Name = cmp.Or(e.Name, fmt.Sprint("group ", number))
	errs := []error{within("ports", e.Ports, 0, 1e6), within("rate_gbps", e.RateGbps, 0, 1e5)}
	compile := func(key string, written ...string) option.Globs {
		globs, err := option.CompileGlobs(written)
		errs = append(errs, option.At(key, err))
		return globs
	}
	if e.Model != "" {
		g.model = compile("model", e.Model)
	}
	if e.BoardID != "" {
		g.board = compile("board_id", e.BoardID)
	}
	g.firmware = compile("fw_version", e.FWVersion...)

	var matchErr, layerErr error
	g.match, matchErr = compilePatterns(e.Match)
	if e.LinkLayer != "" {
		g.linkLayer, layerErr = option.ChooseGlobs([]string{e.LinkLayer},
			[]string{node.InfiniBand, node.Ethernet, "Unknown"})
	}
	errs = append(errs, option.At("match", matchErr), option.At("link_layer", layerErr))
	if e.Ports == 0 && e.RateGbps == 0 && len(e.FWVersion) == 0 {
		errs = append(errs, errors.New("ports: the table expects nothing; give it ports, rate_gbps or fw_version"))
	}
	return g, errors.Join(errs...)
}

// member is what a group's selectors see of a port.
type member struct {
	memory.Place
	linkLayer, model, board string
	// gone says that it comes from the memory, which may lack any of those.
	gone bool
}

func memberOf(p *node.Port) member {
	return member{Place: placeOf(p), linkLayer: p.LinkLayer, model: p.Device.Model, board: p.Device.BoardID}
}

func membersOf(d memory.Missing) (all []member) {
	for number, linkLayer := range d.LinkLayers {
		at := memory.Place{Device: d.Name, Address: d.Address, Port: number}
		all = append(all, member{at, linkLayer, d.Model, d.BoardID, true})
	}
	return all
}

func (g *group) has(m member) bool {
	fits := func(globs option.Globs, value string) bool {
		return globs.Empty() || globs.Match(value) || m.gone && m.linkLayer == ""
	}
	return m.Port != node.NoPort && (g.match.Empty() || m.Matches(g.match.Globs)) &&
		fits(g.linkLayer, m.linkLayer) && fits(g.model, m.model) && fits(g.board, m.board)
}

func (p *policy) groupOf(m member) *group {
	for _, g := range p.groups {
		if g.has(m) {
			return g
		}
	}
	return nil
}

// isOutside reports whether there are groups, and it is known that none has any of these.
func (p *policy) isOutside(ports ...member) bool {
	isInGroup := func(m member) bool { return p.groupOf(m) != nil }
	return len(p.groups) > 0 && len(ports) > 0 && !slices.ContainsFunc(ports, isInGroup)
}

// expectedRate is the highest that any of the port's groups asks for.
func (j *judge) expectedRate(p *port) (rate float64) {
	for _, g := range j.groups {
		if p.group != nil && g.rate > rate && g.has(memberOf(p.Port)) {
			rate = g.rate
		}
	}
	return rate
}

func (j *judge) portCount() {
	if j.active < j.opts.MinPorts {
		j.found(j.shortfall(), onHost, "%s, expected at least %d", text.Plural(j.active, "active port"), j.opts.MinPorts)
	}
	for _, g := range j.groups {
		switch t := j.tally(g); {
		case t.active+t.excused < g.Ports:
			j.fallsShort(g, t)
		case t.members+t.excused == 0:
			j.foundUnlessSettling(Warning, onHost, "%s",
				text.Join("; ", g.Name+": matches no port, so nothing is expected of any", j.idlePatterns(g)),
			).do("correct the expect table")
		case t.excused == 0 && !j.settling && j.idlePatterns(g) != "":
			j.notice(g.Name + ": " + j.idlePatterns(g))
		}
	}
}

// tally is how a group's ports stand.
type tally struct {
	members, active int
	// excused are those that an operator has taken out of the verdict, or that a guest or a pod holds.
	excused int
	// unseen are those of which this poll cannot tell.
	unseen int
	causes []string
}

func (j *judge) tally(g *group) (t tally) {
	for _, d := range j.last.Devices {
		if !d.Answered && len(d.Ports) == 0 {
			t.unseen++
		}
	}
	for _, m := range j.ignored {
		if g.has(m) {
			t.excused++
		}
	}
	for i := range j.ports {
		p := &j.ports[i]
		if p.group == nil || !g.has(memberOf(p.Port)) {
			continue
		}
		switch t.members++; {
		case p.Active():
			t.active++
		case p.State == "":
			t.unseen++
		case scope{j.policy, State, p.place.Place}.isLowered():
			t.excused++
		default:
			t.causes = append(t.causes, p.Name()+" is "+text.Join(", ", string(p.State), string(p.PhysState)))
		}
	}
	for _, d := range j.gone {
		for _, m := range membersOf(d) {
			switch {
			case !g.has(m) || d.Polls == 0:
			case j.ignores(m.Place) || j.isLent(d) || scope{j.policy, answer, m.Place}.isLowered():
				t.excused++
			case j.isInDoubt(d):
				t.unseen++
			}
		}
	}
	return t
}

func (j *judge) fallsShort(g *group, t tally) {
	message := text.Join("; ",
		fmt.Sprintf("%s: %s, expected %d", g.Name, text.Plural(t.active, "active port"), g.Ports-t.excused),
		strings.Join(t.causes, "; "), j.idlePatterns(g))
	switch {
	case j.shortfall() == Unknown:
		j.found(Unknown, onHost, "%s", message)
	case t.active+t.excused+t.unseen >= g.Ports: // each of those has a finding that says why
		j.keep(onHost)
	default:
		j.foundUnlessSettling(Critical, onHost, "%s", message)
	}
}

// shortfall is the status of having too few ports. A list that cannot be read proves none gone.
func (j *judge) shortfall() Status {
	if j.last.Listed() {
		return Critical
	}
	return Unknown
}

// idlePatterns names the group's selectors that match none of the ports that are judged.
func (j *judge) idlePatterns(g *group) string {
	var idle []string
	if !g.match.Empty() {
		names := make([]string, 0, 3*len(j.ports))
		for _, p := range j.ports {
			names = append(names, p.Device.Name, p.Name(), p.Device.PCIAddress)
		}
		idle = g.match.unmatched(names)
	}
	try := func(key, written string, globs option.Globs, value func(port) string) {
		if written != "" && !slices.ContainsFunc(j.ports, func(p port) bool { return globs.Match(value(p)) }) {
			idle = append(idle, key+" "+written)
		}
	}
	try("link_layer", g.LinkLayer, g.linkLayer, func(p port) string { return p.LinkLayer })
	try("model", g.Model, g.model, func(p port) string { return p.Device.Model })
	try("board_id", g.BoardID, g.board, func(p port) string { return p.Device.BoardID })
	if len(idle) == 0 {
		return ""
	}
	return "nothing matches " + strings.Join(idle, ", ")
}

func (j *judge) versions() {
	for _, g := range j.groups {
		var last *node.Identity
		for _, p := range j.ports {
			d := p.Device
			if g.firmware.Empty() || d == last || g.firmware.Match(d.FWVersion) || !g.has(memberOf(p.Port)) {
				continue
			}
			if last = d; d.FWVersion == "" {
				j.found(OK, p.device.place, "its firmware's version cannot be read").do("")
			} else {
				j.found(Warning, p.device.place, "has firmware %s, where %s expects %s",
					d.FWVersion, g.Name, strings.Join(g.FWVersion, " or "))
			}
		}
	}
}
