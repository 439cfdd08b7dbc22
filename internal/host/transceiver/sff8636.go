package transceiver

import (
	"bytes"
	"cmp"
	"errors"
	"syscall"
)

// readSFF8636 stays clear of bytes 0 to 21. The flags are 3 to 21.
func (r *Reader) readSFF8636(memory Memory, identity page, m *Module) error {
	const (
		laneCount = 4
		// Of the transmitter's technology. From the first on all are copper, and two are passive.
		passiveCopper, activeCopper = 0xa, 0xc
	)
	if err := cmp.Or(identity.check(128, 191), identity.check(192, 223)); err != nil {
		return err
	}
	if err := m.name(identity, 148, 168, 196); err != nil {
		return err
	}
	technology, measuresTx := identity.byte(147)>>4, identity.bit(220, 2)
	if technology >= passiveCopper && technology < activeCopper {
		return nil
	}

	monitors, err := memory.read(between(0, 22, 57))
	if err != nil || allZero(monitors.data) { // it has none, or is still starting
		return err
	}
	m.Temperature = temperature(monitors.word(22))

	limits, hasLimits, err := r.readPage3(memory, identity)
	if err != nil {
		return err
	}
	if hasLimits {
		m.TemperatureWarning, m.TemperatureAlarm = limits.thresholds(128).temperatures()
	}
	if technology >= activeCopper {
		return nil
	}

	controls, err := memory.read(between(0, 86, 113))
	if err != nil {
		return err
	}
	lanes := laneMonitors{laserOff: controls.byte(86), missing: controls.byte(113)}
	if hasLimits {
		m.RxLimits = limits.thresholds(176).powers()
	}
	// Nothing says whether received power is measured. Many active cables give zeros for it.
	if rx := monitors.words(34, laneCount); m.RxLimits.Low.Known || !allZero(rx) {
		lanes.rx = rx
	}
	if measuresTx {
		lanes.tx = monitors.words(50, laneCount)
	}
	if measuresTx && hasLimits {
		m.TxLimits = limits.thresholds(192).powers()
	}
	m.Lanes = lanes.lanes()
	return nil
}

// readPage3 finds out by asking whether there is one, since the bit that tells is too near the flags.
// A module without it refuses, which a driver may log, or gives page 0 again.
func (r *Reader) readPage3(memory Memory, identity page) (limits page, exists bool, err error) {
	const tries = 3
	if r.refusals == tries {
		return page{}, false, nil
	}
	limits, err = memory.read(between(3, 128, 199))
	_, refused := errors.AsType[syscall.Errno](err)
	switch {
	case refused || err == nil && bytes.HasPrefix(identity.data, limits.data):
		r.refusals++
		return page{}, false, nil
	case err != nil:
		return page{}, false, err
	}
	r.refusals = 0
	return limits, true, nil
}
