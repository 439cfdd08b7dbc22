package health

import (
	"slices"

	"github.com/rdmastat/rdmastat/internal/host/text"
	"github.com/rdmastat/rdmastat/internal/node"
	"github.com/rdmastat/rdmastat/pkg/metric"
)

// This file judges the gauges among the slow readings.

var (
	rawBER = &limit[float64]{key: "raw_ber", usual: 1e-5, most: 1, help: "The highest bit error rate allowed before FEC."}

	rawBERWithLoss = &limit[float64]{
		key: "raw_ber_with_loss", usual: 1e-7, most: 1,
		help: "The same threshold for a link that also loses FEC blocks. Oracle's oci-hpc uses it for a link that " +
			"reports bad signal integrity.",
	}
	opticsMargin = &limit[float64]{
		key: "optics_margin_db", usual: 1, most: 20,
		help: "How close a lane's power may come to the module's alarm threshold, as in sichek.",
	}
	heatMargin = &limit[float64]{
		key: "heat_margin_celsius", usual: 5, most: 50,
		help: "How close a temperature may come to its alarm threshold, if the part has no warning threshold. UFM " +
			"and sichek use fixed ones of 65 to 75 C, which do not fit every module.",
	}
)

// dark is the power, in dBm, at or below which a lane of a link that works must be unused.
const dark = -30

// limitFor finds a limit in the value's own point, or else in the one for its whole module.
func (p *port) limitFor(own *node.Detail, meaning metric.Meaning) (limit float64, ok bool) {
	if v, ok := own.Find(meaning); ok {
		return v.Float(), true
	}
	for other := range p.details() {
		if other.Label == "" && other.Measurement == own.Measurement && other.Netdev == own.Netdev {
			v, ok := other.Find(meaning)
			return v.Float(), ok
		}
	}
	return 0, false
}

func (j *judge) bitErrorRate(p *port) {
	for d := range p.details() {
		switch ber, ok := d.Find(metric.BitErrorRate); {
		case !ok || !p.Active():
		case ber.Float() > rawBERWithLoss.in(j.scope(p.place)) && p.losesBlocks(d.Netdev):
			j.found(Warning, p.place, "%s corrects about %.0e of its bits, and loses blocks", d.Netdev, ber.Float())
		case ber.Float() > rawBER.in(j.scope(p.place)):
			j.found(Warning, p.place, "%s corrects about %.0e of its bits", d.Netdev, ber.Float())
		}
	}
}

func (p *port) losesBlocks(netdev string) bool {
	for d := range p.details() {
		if lost, _ := d.Find(metric.UncorrectedErrors); d.Netdev == netdev && lost.Delta.Value > 0 {
			return true
		}
	}
	return false
}

var directions = []struct {
	verb             string
	power, low, high metric.Meaning
}{
	{"receives", metric.RxPower, metric.RxPowerLow, metric.RxPowerHigh},
	{"sends", metric.TxPower, metric.TxPowerLow, metric.TxPowerHigh},
}

func (j *judge) optics(p *port) {
	for d := range p.details() {
		for _, way := range directions {
			v, ok := d.Find(way.power)
			if !ok || !p.Active() || v.Float() <= dark {
				continue
			}
			say := func(side string, limit float64) {
				j.found(Warning, p.place, "%s %s %.1f dBm, and the module's %s alarm is at %.1f",
					text.Join(" ", d.Netdev, d.Label), way.verb, v.Float(), side, limit)
			}
			margin := opticsMargin.in(j.scope(p.place))
			if low, ok := p.limitFor(d, way.low); ok && v.Float() < low+margin {
				say("low", low)
			} else if high, ok := p.limitFor(d, way.high); ok && v.Float() > high-margin {
				say("high", high)
			}
		}
	}
}

func (j *judge) unseenOptics() {
	if !j.opts.Check {
		return
	}
	unseen := 0
	for _, p := range j.ports {
		hasPower := func(d node.Detail) bool {
			_, found := d.Find(metric.RxPower)
			return found && d.Port == p.Number
		}
		if p.Active() && p.Device.Function == "pf" && !slices.ContainsFunc(p.device.Details, hasPower) {
			unseen++
		}
	}
	if unseen > 0 {
		j.found(OK, onHost, `the optics of %s were not examined; unless the cables are copper, "rdmastat doctor" says why`,
			text.Plural(unseen, "port"))
	}
}

func (j *judge) chipHeat(d *device) { j.heat(d, d.place) }

func (j *judge) moduleHeat(p *port) {
	if p.Number != node.NoPort && p.PhysState != node.PhysDisabled {
		j.heat(p.device, p.place)
	}
}

func (j *judge) heat(of *device, at place) {
	for i := range of.Details {
		d := &of.Details[i]
		v, ok := d.Find(metric.Temperature)
		if !ok || d.Port != at.Port {
			continue
		}
		alarm, hasAlarm := d.Find(metric.TemperatureAlarm)
		warning, hasWarning := d.Find(metric.TemperatureWarning)
		say := func(status Status, level string, limit node.Value) {
			part := "the sensor " + d.Label
			if d.Netdev != "" {
				part = "the module of " + d.Netdev
			}
			j.found(status, at, "%s is at %.0f C, and its %s at %.0f", part, v.Float(), level, limit.Float())
		}
		switch {
		case hasAlarm && v.Float() >= alarm.Float():
			say(Critical, "alarm", alarm)
		case hasWarning && v.Float() >= warning.Float():
			say(Warning, "warning", warning)
		case hasAlarm && !hasWarning && v.Float() >= alarm.Float()-heatMargin.in(j.scope(at)):
			say(Warning, "alarm", alarm)
		}
	}
}
