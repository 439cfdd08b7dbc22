package transceiver

import (
	"encoding/binary"
	"math"
	"slices"
	"strings"
)

// isSFP looks for the names where another module has its monitors, since the identifier is too near that
// module's flags. The upper half of an SFP's memory is its maker's, and may hold anything.
func isSFP(memory Memory) bool {
	names, err := memory.read(between(0, 22, 57))
	if err != nil {
		return false
	}
	manufacturer, part := names.text(22, 14), names.text(40, 16)
	return manufacturer+part != "" && !strings.ContainsFunc(manufacturer+part, isNotASCII)
}

// readSFF8472 stays clear of the flags, which begin at byte 112 of the diagnostics.
func readSFF8472(memory Memory, m *Module) error {
	identity, err := memory.read(between(0, 0, 95))
	if err != nil {
		return err
	}
	if kind := identity.byte(0); kind != sfp && kind != soldered && kind != dwdmSFP {
		return ErrFormat
	}
	if err := identity.check(0, 63); err != nil {
		return err
	}
	if err := m.name(identity, 20, 40, 68); err != nil {
		return err
	}
	// A module that needs its address changed would have to be written to.
	passive, measures, changesAddress := identity.bit(8, 2), identity.bit(92, 6), identity.bit(92, 2)
	if passive || !measures || changesAddress {
		return nil
	}

	diagnostics, err := memory.read(Span{Diagnostics: true, Length: 96})
	if err != nil {
		return err
	}
	if err := diagnostics.check(0, 95); err != nil {
		return err
	}
	monitors, err := memory.read(Span{Diagnostics: true, Offset: 96, Length: 10})
	if err != nil {
		return err
	}
	status, statusErr := memory.read(Span{Diagnostics: true, Offset: 103, Length: 8})
	if notReady := statusErr == nil && status.bit(110, 0); notReady || allZero(monitors.words(96, 5)) {
		return statusErr
	}
	diagnostics.data = slices.Concat(diagnostics.data, monitors.data)
	if external := identity.bit(92, 4) && !identity.bit(92, 5); external {
		calibrate(diagnostics)
	}
	m.Temperature = temperature(diagnostics.word(96))
	m.TemperatureWarning, m.TemperatureAlarm = diagnostics.thresholds(0).temperatures()
	m.TxLimits, m.RxLimits = diagnostics.thresholds(24).powers(), diagnostics.thresholds(32).powers()

	var lanes laneMonitors
	// A copper module gives zeros for the light, and for its limits.
	if tx := diagnostics.words(102, 1); statusErr == nil && (m.TxLimits.Low.Known || !allZero(tx)) {
		lanes.tx = tx
		if status.bit(110, 7) || status.bit(110, 6) { // by the pin, or by software
			lanes.laserOff = 1
		}
	}
	if rx := diagnostics.words(104, 1); m.RxLimits.Low.Known || !allZero(rx) {
		lanes.rx = rx
	}
	m.Lanes = lanes.lanes()
	return statusErr
}

// calibrate turns the counts of an externally calibrated module, and its thresholds, into the usual units.
func calibrate(p page) {
	linear := func(constants int, count float64) float64 {
		return float64(p.word(constants))/256*count + float64(int16(p.word(constants+2)))
	}
	convert := func(monitor, limits int, formula func(count uint16) uint16) {
		for _, offset := range []int{monitor, limits, limits + 2, limits + 4, limits + 6} {
			if count := p.word(offset); count != idleBus || offset != monitor {
				binary.BigEndian.PutUint16(p.from(offset), formula(count))
			}
		}
	}
	convert(96, 0, func(count uint16) uint16 {
		return uint16(int16(min(max(math.Round(linear(84, float64(int16(count)))), math.MinInt16), math.MaxInt16)))
	})
	convert(102, 24, func(count uint16) uint16 { return powerWord(linear(80, float64(count))) })
	convert(104, 32, func(count uint16) uint16 {
		var power float64
		for offset := 56; offset <= 72; offset += 4 { // a polynomial, from the fourth power down
			power = power*float64(count) + float64(math.Float32frombits(binary.BigEndian.Uint32(p.from(offset))))
		}
		return powerWord(power)
	})
}

// powerWord makes an unknown power of one that no module can measure.
func powerWord(power float64) uint16 {
	if math.IsNaN(power) {
		return idleBus
	}
	return uint16(min(max(math.Round(power), 0), idleBus))
}
