package health

import (
	"fmt"
	"strings"
	"time"

	"github.com/rdmastat/rdmastat/internal/health/memory"
	"github.com/rdmastat/rdmastat/internal/node"
	"github.com/rdmastat/rdmastat/internal/option"
)

var (
	flapQuiet = &limit[option.Duration]{
		key: "flap_quiet", usual: option.Duration(time.Hour), least: option.Duration(time.Second),
		most: option.Duration(memory.Longest),
		help: "How long one flap stays a WARNING, and a fatal PCIe error stays CRITICAL.",
	}
	criticalFlaps = &limit[int64]{
		key: "critical_flaps", usual: 3, least: 1, most: memory.MaxFlaps,
		help: "The number of flaps that makes a link CRITICAL, until it has been quiet for as long as " +
			"health.memory says. gpud uses 3 of 25 s each, and Azure's node health checks 5 a day.",
	}
)

func (j *judge) flaps(p *port) {
	j.undated(p.place, p.past.Counters)
	flaps := p.past.Flaps
	if flaps.N == 0 {
		return
	}
	status, action := OK, j.rule.action
	switch s := j.scope(p.place); {
	case flaps.N >= criticalFlaps.in(s):
		status = Critical
	case j.isWithin(flapQuiet.in(s), flaps.At):
		status, action = Warning, "if nobody worked on the link, reseat the cable"
	}
	when, witness := between(flaps.From, flaps.To), flaps.Witness
	switch {
	case flaps.N > 1 && flaps.Full:
		when, witness = fmt.Sprintf("at least %d times, last %s", flaps.N, when), witness+", which is full"
		action = "replace the cable, then run perfquery -R and rdmastat check -forget"
	case flaps.N > 1:
		when = fmt.Sprintf("%d times in %s, last %s", flaps.N, spell(j.horizon), when)
	}
	j.found(status, p.place, "the link went down %s (%s)", when, witness).do(action).happened(flaps.From, flaps.To)
}

func (j *judge) saturated(p *port) {
	switch names := strings.Join(p.Saturated(), ", "); {
	case names == "" || p.PhysState == node.PhysDisabled || j.isSpare(p):
	case p.SaturatedByWaiting():
		j.found(OK, p.place, "stuck at the maximum until cleared: %s, which counts congestion", names).
			blames(node.BlameElsewhere)
	default:
		j.found(Warning, p.place, "stuck at the maximum until cleared: %s", names)
	}
}
