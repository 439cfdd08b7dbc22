package transceiver

import (
	"math"
	"slices"
)

// All standards give a temperature in 1/256 °C, and a power in 0.1 µW. Monitors have no checksum.
const (
	// idleBus is what is read when nothing answers.
	idleBus = 0xffff
	// darkness is -30 dBm. Modules give anything up to that for a lane without light.
	darkness = 10
)

func number(value float64) Number { return Number{Value: math.Round(value*100) / 100, Known: true} }

func celsius(raw uint16) float64 { return float64(int16(raw)) / 256 }

func dBm(raw uint16) Number { return number(10 * math.Log10(float64(raw)/1e4)) }

// temperature takes exactly 0 °C for a module without a sensor.
func temperature(raw uint16) Number {
	if raw == 0 || raw == idleBus || celsius(raw) < -50 {
		return Number{}
	}
	return number(celsius(raw))
}

// thresholds are the four that every standard gives for each monitor.
type thresholds struct{ highAlarm, lowAlarm, highWarning, lowWarning uint16 }

func (p page) thresholds(offset int) thresholds {
	return thresholds{p.word(offset), p.word(offset + 2), p.word(offset + 4), p.word(offset + 6)}
}

func (t thresholds) ordered(value func(uint16) float64) bool {
	low, high := value(t.lowWarning), value(t.highWarning)
	return value(t.lowAlarm) <= low && low < high && high <= value(t.highAlarm)
}

// temperatures are absent unless they are in order, and a module could be built for them.
func (t thresholds) temperatures() (warning, alarm Number) {
	if !t.ordered(celsius) || celsius(t.highWarning) < 40 || celsius(t.highAlarm) > 125 {
		return Number{}, Number{}
	}
	return number(celsius(t.highWarning)), number(celsius(t.highAlarm))
}

func (t thresholds) powers() Limits {
	if t.lowAlarm == 0 || !t.ordered(func(raw uint16) float64 { return float64(raw) }) {
		return Limits{}
	}
	return Limits{Low: dBm(t.lowAlarm), High: dBm(t.highAlarm)}
}

// laneMonitors are the raw powers, nil where they are not measured, and masks with a bit for each lane.
type laneMonitors struct {
	rx, tx            []uint16
	missing, laserOff byte
}

func (l laneMonitors) lanes() (lanes []Lane) {
	count := max(len(l.rx), len(l.tx))
	// Some optics that work say that they have no lane at all.
	if all := byte(1<<count - 1); l.missing&all == all {
		l.missing = 0
	}
	for i := range count {
		lane := Lane{i + 1, light(l.rx, i, false), light(l.tx, i, l.laserOff>>i&1 == 1)}
		if l.missing>>i&1 == 0 && (lane.Rx != Light{} || lane.Tx != Light{}) {
			lanes = append(lanes, lane)
		}
	}
	return lanes
}

func light(powers []uint16, lane int, off bool) Light {
	switch {
	case powers == nil || powers[lane] == idleBus:
		return Light{}
	case off || powers[lane] <= darkness:
		return Light{Dark: true}
	}
	return Light{Power: dBm(powers[lane])}
}

func allZero[T byte | uint16](values []T) bool {
	return !slices.ContainsFunc(values, func(v T) bool { return v != 0 })
}
