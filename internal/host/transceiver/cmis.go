package transceiver

// readCMIS stays clear of the flags: bytes 8 to 13, and 134 to 153 of page 11h.
func (r *Reader) readCMIS(memory Memory, identity page, m *Module) error {
	const (
		laneCount = 8
		ready     = 3 // of the module's states
	)
	if err := identity.check(128, 222); err != nil {
		return err
	}
	if err := m.name(identity, 129, 148, 166); err != nil {
		return err
	}
	status, err := memory.read(between(0, 0, 3))
	if err != nil {
		return err
	}
	if flat := status.bit(2, 7); flat { // a passive cable
		return nil
	}

	advertised, err := r.constant(memory, 1, 130)
	if err != nil {
		return err
	}
	limits, err := r.constant(memory, 2, 128)
	if err != nil {
		return err
	}
	measuresTemperature, measuresTx, measuresRx := advertised.bit(159, 0), advertised.bit(160, 1), advertised.bit(160, 2)
	if measuresTemperature {
		monitor, err := memory.read(between(0, 14, 15))
		if err != nil {
			return err
		}
		m.Temperature = temperature(monitor.word(14))
		m.TemperatureWarning, m.TemperatureAlarm = limits.thresholds(128).temperatures()
	}
	// In any other state, such as that of low power, the lanes' monitors need not work.
	if state := status.byte(3) >> 1 & 7; state != ready || !measuresRx && !measuresTx {
		return nil
	}

	monitors, err := memory.read(between(0x11, 154, 201))
	if err != nil {
		return err
	}
	lanes := laneMonitors{missing: identity.byte(210)}
	if measuresRx {
		lanes.rx, m.RxLimits = monitors.words(186, laneCount), limits.thresholds(192).powers()
	}
	if measuresTx {
		controls, err := memory.read(between(0x10, 130, 130))
		if err != nil {
			return err
		}
		lanes.tx, m.TxLimits = monitors.words(154, laneCount), limits.thresholds(176).powers()
		lanes.laserOff = controls.byte(130)
	}
	m.Lanes = lanes.lanes()
	return nil
}
