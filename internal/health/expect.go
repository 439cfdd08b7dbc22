package health

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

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

func (g *group) has(p *node.Port) bool {
	fits := func(globs option.Globs, value string) bool { return globs.Empty() || globs.Match(value) }
	return p.Number != node.NoPort && (g.match.Empty() || g.match.matchPort(p)) &&
		fits(g.linkLayer, p.LinkLayer) && fits(g.model, p.Device.Model) && fits(g.board, p.Device.BoardID)
}

func (p *policy) groupOf(port *node.Port) *group {
	for _, g := range p.groups {
		if g.has(port) {
			return g
		}
	}
	return nil
}

// expectedRate is the highest that any of the port's groups asks for.
func (j *judge) expectedRate(p port) (rate float64) {
	for _, g := range j.groups {
		if p.group != nil && g.rate > rate && g.has(p.Port) {
			rate = g.rate
		}
	}
	return rate
}

func (j *judge) expectations() {
	for _, g := range j.groups {
		var members []port
		for _, p := range j.ports {
			if p.group != nil && g.has(p.Port) {
				members = append(members, p)
			}
		}
		j.firmware(g, members)
		if !j.count(g, members) {
			continue
		}
		if len(members) == 0 {
			j.foundUnlessSettling(Warning, Ports, onHost, "%s",
				text.Join("; ", g.Name+": matches no port, so nothing is expected of any", j.idlePatterns(g)))
		} else if idle := j.idlePatterns(g); idle != "" && !j.settling {
			j.notice(g.Name + ": " + idle)
		}
	}
}

// count reports whether the group has enough active ports.
func (j *judge) count(g *group, members []port) bool {
	var active, unread int
	var causes []string
	for _, p := range members {
		switch {
		case p.Active():
			active++
		case p.State == "":
			unread++
		default:
			causes = append(causes, p.Name()+" is "+text.Join(", ", string(p.State), string(p.PhysState)))
		}
	}
	if active >= g.Ports {
		return true
	}
	for _, d := range j.last.Devices {
		if !d.Answered && len(d.Ports) == 0 {
			unread++
		}
	}
	message := text.Join("; ",
		fmt.Sprintf("%s: %s, expected %d", g.Name, text.Plural(active, "active port"), g.Ports),
		strings.Join(causes, "; "), j.idlePatterns(g))
	switch {
	case j.shortfall() == Unknown:
		j.found(Unknown, Ports, onHost, "%s", message)
	case active+unread >= g.Ports: // each of those has a finding that says why
	case active+unread+j.portsInDoubt() >= g.Ports:
	default:
		j.foundUnlessSettling(Critical, Ports, onHost, "%s", message)
	}
	return false
}

// idlePatterns names the group's selectors that match none of the ports that are judged.
func (j *judge) idlePatterns(g *group) string {
	var idle []string
	if !g.match.Empty() {
		names := make([]string, 0, 2*len(j.ports))
		for _, p := range j.ports {
			names = append(names, p.Device.Name, p.Name())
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

func (j *judge) firmware(g *group, members []port) {
	for i, p := range members {
		d := p.Device
		if g.firmware.Empty() || i > 0 && members[i-1].Device == d || g.firmware.Match(d.FWVersion) {
			continue
		}
		if d.FWVersion == "" {
			j.found(OK, Version, onDevice(d.Name), "its firmware's version cannot be read")
		} else {
			j.found(Warning, Version, onDevice(d.Name), "has firmware %s, where %s expects %s",
				d.FWVersion, g.Name, strings.Join(g.FWVersion, " or "))
		}
	}
}
