package transceiver

import (
	"encoding/binary"
	"math"
	"strings"
)

// isSFP goes by the bytes that are clear of another module's flags, as its identifier is not. The upper
// half of an SFP's memory is its maker's, and may hold anything.
func isSFP(memory Memory) bool {
	identity, err := memory.read(between(0, 22, 95))
	if err != nil || identity.check(64, 95) != nil {
		return false
	}
	part, serial, date := identity.text(40, 16), identity.text(68, 16), identity.text(84, 6)
	return serial+date != "" && !strings.ContainsFunc(part+serial+date, isNotASCII)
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

	diagnostics, err := memory.read(Span{Diagnostics: true, Length: 111})
	if err != nil {
		return err
	}
	if err := diagnostics.check(0, 95); err != nil {
		return err
	}
	if notReady := diagnostics.bit(110, 0); notReady || allZero(diagnostics.words(96, 5)) {
		return nil
	}
	if external := identity.bit(92, 4) && !identity.bit(92, 5); external {
		calibrate(diagnostics)
	}
	m.Temperature = temperature(diagnostics.word(96))
	m.TemperatureWarning, m.TemperatureAlarm = diagnostics.thresholds(0).temperatures()
	m.TxLimits, m.RxLimits = diagnostics.thresholds(24).powers(), diagnostics.thresholds(32).powers()

	var lanes laneMonitors
	if diagnostics.bit(110, 7) || diagnostics.bit(110, 6) { // by the pin, or by software
		lanes.laserOff = 1
	}
	// A copper module gives zeros for the light, and for its limits.
	if tx := diagnostics.words(102, 1); m.TxLimits.Low.Known || !allZero(tx) {
		lanes.tx = tx
	}
	if rx := diagnostics.words(104, 1); m.RxLimits.Low.Known || !allZero(rx) {
		lanes.rx = rx
	}
	m.Lanes = lanes.lanes()
	return nil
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
