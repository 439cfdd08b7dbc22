package health

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/rdmastat/rdmastat/internal/node"
	"github.com/rdmastat/rdmastat/pkg/metric"
)

// rail is a port with its RoCE settings.
type rail struct {
	*port
	settings *node.Detail
	digest   string
}

// network is what rails must share for their settings to be compared: their kin, their rate, and
// how many of the settings they tell.
type network struct {
	kinship
	rate float64
	told int
}

func (r rail) network() network {
	n := network{kinship: r.kinship(), rate: r.Rate}
	for _, v := range r.settings.Values {
		if v.Meaning == metric.Setting {
			n.told++
		}
	}
	return n
}

func (j *judge) settings() {
	var rails []rail
	for i := range j.ports {
		p := &j.ports[i]
		for d := range p.details() {
			if digest, ok := d.Find(metric.Settings); ok && p.Active() {
				rails = append(rails, rail{p, d, digest.Text()})
			}
		}
	}
	if differ(rails) {
		networks := map[network][]rail{}
		for _, r := range rails {
			networks[r.network()] = append(networks[r.network()], r)
		}
		for _, r := range rails {
			if same := networks[r.network()]; same[0] == r && differ(same) {
				j.compare(same)
			}
		}
	}
	for _, r := range rails {
		past := r.past
		if past.MTU < past.MTUBefore && j.remembers(past.ChangedTo) && !j.hasFound(j.rule.name, r.place, Warning) {
			j.foundUnlessSettling(Warning, r.place, "its MTU fell from %d to %d %s", past.MTUBefore, past.MTU,
				between(past.ChangedFrom, past.ChangedTo)).
				do(j.rule.action+"; if that is meant, run rdmastat check -forget").happened(past.ChangedFrom, past.ChangedTo)
		}
	}
}

func differ(rails []rail) bool {
	return slices.ContainsFunc(rails, func(r rail) bool { return r.digest != rails[0].digest })
}

// compare holds the rails of one network against those that have not changed, and only among those takes a vote.
func (j *judge) compare(rails []rail) {
	hasChanged := func(r rail) bool { return j.remembers(r.past.ChangedTo) }
	voters := slices.DeleteFunc(slices.Clone(rails), hasChanged)
	if len(voters) == 0 {
		voters = rails
	}
	usual, wins := mostCommon(voters, func(r rail) string { return r.digest })
	for _, r := range rails {
		switch {
		case r.digest == usual.digest:
		case !wins:
			j.foundUnlessSettling(Warning, onHost, "%s has %s and %s has %s, and nothing tells which is right",
				usual.Name(), usual.unlike(r), r.Name(), r.unlike(usual))
			return
		case hasChanged(r):
			j.foundUnlessSettling(Warning, r.place, "has %s, where %s has %s; it changed %s", r.unlike(usual), usual.Name(),
				usual.unlike(r), between(r.past.ChangedFrom, r.past.ChangedTo)).happened(r.past.ChangedFrom, r.past.ChangedTo)
		default:
			j.foundUnlessSettling(Warning, r.place, "has %s, where %s has %s", r.unlike(usual), usual.Name(), usual.unlike(r))
		}
	}
}

// unlike spells the rail's settings that the other does not share.
func (r rail) unlike(other rail) string {
	var parts []string
	for _, v := range r.settings.Values {
		isShared := func(theirs node.Value) bool { return theirs.Field == v.Field }
		if v.Meaning == metric.Setting && !slices.ContainsFunc(other.settings.Values, isShared) {
			parts = append(parts, fmt.Sprint(v.Key, " ", v.Value()))
		}
	}
	return cmp.Or(strings.Join(parts, ", "), "the settings "+r.digest)
}
