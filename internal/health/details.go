package health

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/rdmastat/rdmastat/internal/host/text"
	"github.com/rdmastat/rdmastat/internal/node"
	"github.com/rdmastat/rdmastat/pkg/metric"
)

// This file judges the gauges among the slow readings.

// dark is the power, in dBm, at or below which a lane of a link that works must be unused.
const dark = -30

// limitFor finds a limit in the value's own point, or else in the one for its whole module.
func limitFor(d *node.Device, own node.Detail, meaning metric.Meaning) (limit float64, ok bool) {
	if v, ok := own.Find(meaning); ok {
		return v.Float(), true
	}
	for _, other := range d.Details {
		if other.Label == "" && other.Measurement == own.Measurement && other.Port == own.Port && other.Netdev == own.Netdev {
			v, ok := other.Find(meaning)
			return v.Float(), ok
		}
	}
	return 0, false
}

func (j *judge) bitErrorRate(p port) {
	for _, d := range p.Device.Details {
		ber, ok := d.Find(metric.BitErrorRate)
		switch {
		case !ok || d.Port != p.Number:
		case ber.Float() > j.RawBERWithLoss && losesBlocks(p, d.Netdev):
			j.found(Warning, BER, p.place(), "%s corrects about %.0e of its bits, and loses blocks", d.Netdev, ber.Float())
		case ber.Float() > j.RawBER:
			j.found(Warning, BER, p.place(), "%s corrects about %.0e of its bits", d.Netdev, ber.Float())
		}
	}
}

func losesBlocks(p port, netdev string) bool {
	for _, d := range p.Device.Details {
		if lost, _ := d.Find(metric.UncorrectedErrors); d.Port == p.Number && d.Netdev == netdev && lost.Delta.Value > 0 {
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

func (j *judge) optics(p port) {
	for _, d := range p.Device.Details {
		for _, way := range directions {
			v, ok := d.Find(way.power)
			if !ok || d.Port != p.Number || v.Float() <= dark {
				continue
			}
			say := func(side string, limit float64) {
				j.found(Warning, Optics, p.place(), "%s %s %.1f dBm, and the module's %s alarm is at %.1f",
					text.Join(" ", d.Netdev, d.Label), way.verb, v.Float(), side, limit)
			}
			if low, ok := limitFor(p.Device, d, way.low); ok && v.Float() < low+j.OpticsMargin {
				say("low", low)
			} else if high, ok := limitFor(p.Device, d, way.high); ok && v.Float() > high-j.OpticsMargin {
				say("high", high)
			}
		}
	}
}

func (j *judge) heat(device *node.Device, port int) {
	for _, d := range device.Details {
		v, ok := d.Find(metric.Temperature)
		if !ok || d.Port != port {
			continue
		}
		alarm, hasAlarm := d.Find(metric.TemperatureAlarm)
		warning, hasWarning := d.Find(metric.TemperatureWarning)
		say := func(status Status, level string, limit node.Value) {
			part := "the sensor " + d.Label
			if d.Netdev != "" {
				part = "the module of " + d.Netdev
			}
			j.found(status, Heat, place{device.Name, port}, "%s is at %.0f C, and its %s at %.0f",
				part, v.Float(), level, limit.Float())
		}
		switch {
		case hasAlarm && v.Float() >= alarm.Float():
			say(Critical, "alarm", alarm)
		case hasWarning && v.Float() >= warning.Float():
			say(Warning, "warning", warning)
		case hasAlarm && !hasWarning && v.Float() >= alarm.Float()-j.HeatMargin:
			say(Warning, "alarm", alarm)
		}
	}
}

// rail is a port with its RoCE settings.
type rail struct {
	port
	settings node.Detail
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

// settings holds each rail against the settings that most of its kin have.
func (j *judge) settings() {
	var rails []rail
	differ := false
	for _, p := range j.ports {
		for _, d := range p.Device.Details {
			if digest, ok := d.Find(metric.Settings); ok && d.Port == p.Number && p.Active() {
				rails = append(rails, rail{p, d, digest.Text()})
				differ = differ || digest.Text() != rails[0].digest
			}
		}
	}
	if !differ {
		return
	}
	type choice struct {
		network
		digest string
	}
	votes, usual := map[choice]int{}, map[network]rail{}
	for _, r := range rails {
		n := r.network()
		votes[choice{n, r.digest}]++
		if votes[choice{n, r.digest}] > votes[choice{n, usual[n].digest}] {
			usual[n] = r
		}
	}
	for _, r := range rails {
		if other := usual[r.network()]; other.digest != r.digest {
			j.foundUnlessSettling(Warning, Settings, r.place(), "has %s, where %s has %s",
				r.unlike(other), other.Name(), other.unlike(r))
		}
	}
}

// unlike spells the rail's settings that the other does not share.
func (r rail) unlike(other rail) string {
	var parts []string
next:
	for _, v := range r.settings.Values {
		for _, theirs := range other.settings.Values {
			if theirs.Field == v.Field {
				continue next
			}
		}
		if v.Meaning == metric.Setting {
			parts = append(parts, fmt.Sprint(v.Key, " ", v.Value()))
		}
	}
	return cmp.Or(strings.Join(parts, ", "), "the settings "+r.digest)
}
