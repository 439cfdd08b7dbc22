package health

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/BurntSushi/toml"

	"github.com/rdmastat/rdmastat/internal/node"
)

// Learn describes the active ports of the last poll as expect tables, to be appended to a configuration.
func (e *Engine) Learn() (string, error) {
	var active []*node.Port
	for _, d := range examined(e.last) {
		for _, p := range d.Ports {
			if p.Role == node.Link && p.Active() && !e.ignores(placeOf(p)) {
				active = append(active, p)
			}
		}
	}
	if len(active) == 0 {
		return "", errors.New("there is no active port to learn from")
	}

	var tables bytes.Buffer
	named := map[string]int{}
	for rest := active; len(rest) > 0; {
		var members, others []*node.Port
		for _, p := range rest {
			if traitsOf(p) == traitsOf(rest[0]) {
				members = append(members, p)
			} else {
				others = append(others, p)
			}
		}
		expect := expectOf(members, active)
		named[expect.Name]++
		if n := named[expect.Name]; n > 1 {
			expect.Name += fmt.Sprint("-", n)
		}
		// The first newline ends the last line of a file that lacks one.
		tables.WriteString("\n[[inputs.rdmastat.health.expect]]\n")
		if err := toml.NewEncoder(&tables).Encode(expect); err != nil {
			return "", err
		}
		rest = others
	}
	return tables.String(), nil
}

type traits struct {
	linkLayer, model, board string
	rate                    float64
	bond                    bool
}

func traitsOf(p *node.Port) traits {
	return traits{p.LinkLayer, p.Device.Model, p.Device.BoardID, p.Rate, p.Bond != ""}
}

// expectOf names the members only where their traits do not set them apart, since the numbers in
// names shift when a card drops off the bus, and differ from host to host.
func expectOf(members, all []*node.Port) Expect {
	t := traitsOf(members[0])
	e := Expect{
		Name:      strings.ToLower(cmp.Or(t.linkLayer, "ports")),
		LinkLayer: t.linkLayer, Model: literal(t.model), BoardID: literal(t.board),
		Ports: len(members), RateGbps: t.rate / 1e9,
	}
	if t.rate > 0 {
		e.Name += fmt.Sprintf("-%vg", e.RateGbps)
	}
	if t.bond {
		e.Name += "-bond"
	}
	g, err := e.compile(0)
	outsider := func(p *node.Port) bool { return traitsOf(p) != t && g.has(memberOf(p)) }
	named := err != nil || slices.ContainsFunc(all, outsider)
	for _, p := range members {
		if named && p.Device.PortCount > 1 {
			e.Match = append(e.Match, literal(p.Name()))
		} else if named {
			e.Match = append(e.Match, literal(p.Device.Name))
		}
		if version := literal(p.Device.FWVersion); version != "" && !slices.Contains(e.FWVersion, version) {
			e.FWVersion = append(e.FWVersion, version)
		}
	}
	return e
}

var (
	globSigns = regexp.MustCompile(`[\\*?\[\]{}]`)
	// unsafeSigns are those that TOML cannot hold, or that the configuration would take for a variable.
	unsafeSigns = regexp.MustCompile(`[^ -#%-~]`)
)

// literal returns a glob that matches s.
func literal(s string) string {
	return unsafeSigns.ReplaceAllString(globSigns.ReplaceAllString(s, `\$0`), "?")
}
