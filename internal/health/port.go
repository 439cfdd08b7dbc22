package health

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/rdmastat/rdmastat/internal/snapshot"
	"github.com/rdmastat/rdmastat/pkg/collector"
)

func (j *judge) port(p *snapshot.Port, all []*snapshot.Port) {
	j.flaps(p)
	switch {
	case p.Number == collector.NoPort:
	case p.Active():
		j.rate(p, all)
		if !p.Counts(snapshot.Errors) && (p.Device.Whole == nil || !p.Device.Whole.Counts(snapshot.Errors)) && p.Device.Answered {
			j.found(OK, Errors, onPort(p), "shows no error counter to watch")
		}
	case p.State == "" && p.Device.Answered:
		j.found(Unknown, Visibility, onPort(p), `its state cannot be read; "rdmastat doctor" says why`)
	case p.State == "":
	case p.PhysState == "Disabled":
		j.disabled(p)
		return
	default:
		j.found(Critical, State, onPort(p), "is %s%s", strings.TrimSuffix(p.State+", "+p.PhysState, ", "), likelyCause(p))
	}
	if len(p.Saturated) > 0 {
		j.found(Warning, Saturated, onPort(p), "stuck at the maximum until cleared: %s", strings.Join(p.Saturated, ", "))
	}
	if risen := j.risen(p, snapshot.Errors, j.MaxErrors); len(risen) > 0 {
		j.found(Warning, Errors, onPort(p), "%s", j.list(p, risen))
	}
}

func likelyCause(p *snapshot.Port) string {
	switch {
	case p.PhysState == "Polling":
		return "; nothing answers on the cable"
	case p.State == "INIT" && p.LinkLayer == collector.InfiniBand:
		return "; no subnet manager has configured it"
	}
	return ""
}

func (j *judge) disabled(p *snapshot.Port) {
	switch {
	case p.Unused():
		j.found(OK, State, onPort(p), "is Disabled, and taken to be unused")
	case p.LinkLayer != collector.InfiniBand && p.HasCarried():
		j.found(Critical, State, onPort(p), "is %s, Disabled, and has carried traffic; it has lost its link or was switched off", p.State)
	default:
		j.found(Warning, State, onPort(p), "is %s, Disabled, and had a link earlier; it was unplugged or switched off", p.State)
	}
}

func (j *judge) rate(p *snapshot.Port, all []*snapshot.Port) {
	fastest := p
	for _, other := range all {
		if other.Active() && other.Rate > fastest.Rate && sameModel(p, other) {
			fastest = other
		}
	}
	switch {
	case p.Rate == 0 && j.MinRate > 0:
		j.found(Unknown, Rate, onPort(p), "its rate cannot be read, expected at least %s", gigabits(j.MinRate))
	case p.Rate == 0:
	case p.Rate < j.MinRate:
		j.found(Critical, Rate, onPort(p), "runs at %s, expected at least %s", gigabits(p.Rate), gigabits(j.MinRate))
	case fastest != p:
		j.found(Warning, Siblings, onPort(p), "runs at %s, where %s of the same model runs at %s", gigabits(p.Rate), fastest.Name(), gigabits(fastest.Rate))
	}
}

// sameModel also asks for the same link layer, since one board often serves two networks at two
// speeds. A driver that names no model has only the ports of one device to compare.
func sameModel(a, b *snapshot.Port) bool {
	x, y := a.Device, b.Device
	return a.LinkLayer == b.LinkLayer &&
		(x == y || x.Driver == y.Driver && x.Model == y.Model && x.BoardID == y.BoardID && x.Model+x.BoardID != "" && isVirtual(x) == isVirtual(y))
}

func gigabits(rate float64) string { return fmt.Sprintf("%v Gb/s", rate/1e9) }

func (j *judge) flaps(p *snapshot.Port) {
	risen := j.risen(p, snapshot.Flaps, 0)
	switch {
	case slices.ContainsFunc(risen, func(c snapshot.Counter) bool { return c.Name != "state_changes" }):
		j.found(Critical, Flaps, onPort(p), "the link went down: %s", j.list(p, risen))
	case len(risen) > 0:
		j.found(Warning, Flaps, onPort(p), "the state changed: %s", j.list(p, risen))
	}
}

// risen returns the port's counters of one symptom that rose by more than is tolerated.
func (j *judge) risen(p *snapshot.Port, symptom snapshot.Symptom, tolerated int64) []snapshot.Counter {
	rises := j.rises[p.Name()]
	return slices.DeleteFunc(snapshot.Sorted(rises), func(c snapshot.Counter) bool { return c.Symptom() != symptom || rises[c] <= tolerated })
}

func (j *judge) list(p *snapshot.Port, counters []snapshot.Counter) string {
	parts := make([]string, len(counters))
	for i, c := range counters {
		parts[i] = fmt.Sprintf("%v +%d", c, j.rises[p.Name()][c])
	}
	return fmt.Sprintf("%s in %v", strings.Join(parts, ", "), j.Span().Round(100*time.Millisecond))
}
