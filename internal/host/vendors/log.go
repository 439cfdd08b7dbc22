package vendors

import "slices"

// LogPattern is a line of the kernel's log that tells something of a card.
type LogPattern struct {
	Reason Reason
	Effect Effect
	// Text is a part of the line as it stands in the source. The first pattern that a line holds wins.
	Text string
}

// Reason is what a line says, in the same word for all drivers. It is a tag of rdma_kernel_log.
type Reason string

// The reasons.
const (
	LinkDown        Reason = "link_down"
	LinkUp          Reason = "link_up"
	LinkDegraded    Reason = "link_degraded"
	CablePlugged    Reason = "cable_plugged"
	CableUnplugged  Reason = "cable_unplugged"
	CableError      Reason = "cable_error"
	Temperature     Reason = "temperature"
	SlotPower       Reason = "slot_power"
	TxTimeout       Reason = "tx_timeout"
	QueuePairError  Reason = "qp_error"
	FirmwareError   Reason = "firmware_error"
	FirmwareReset   Reason = "firmware_reset"
	FirmwareHung    Reason = "firmware_hung"
	CommandTimeout  Reason = "command_timeout"
	CardFailed      Reason = "card_failed"
	RecoveryFailed  Reason = "recovery_failed"
	Recovered       Reason = "recovered"
	DriverStarted   Reason = "driver_started"
	PCIeCorrected   Reason = "pcie_corrected"
	PCIeUncorrected Reason = "pcie_uncorrected"
	PCIeFatal       Reason = "pcie_fatal"
	PCIeUnrecovered Reason = "pcie_unrecovered"
	PCIeRemoved     Reason = "pcie_removed"
	IOMMUFault      Reason = "iommu_fault"
	GPUXid          Reason = "gpu_xid"
)

// Effect is what a line means for the card's health.
type Effect uint8

// The effects. A driver with a fatal line needs one that clears it, or only a reboot would.
const (
	Event       Effect = iota
	Fatal              // the card does not work
	Clears             // the fatal lines before it are over
	Answers            // the firmware is alive, which does not bring back a card that its driver has given up
	BusRecovers        // the bus works again, which says nothing of the firmware
)

// Ends reports whether a line with the effect is evidence that an earlier fatal one is over.
func (e Effect) Ends(fatal Reason) bool {
	return e == Clears || e == Answers && (fatal == FirmwareHung || fatal == CommandTimeout) ||
		e == BusRecovers && fatal == PCIeFatal
}

// A command that firmware refuses is not here: any monitor's reads cause those, with ACCESS_REG.
var mlx5Log = []LogPattern{
	{FirmwareHung, Fatal, "device's health compromised - reached miss count"},
	{CommandTimeout, Fatal, "timeout. Will cause a leak of a command resource"},
	{CardFailed, Fatal, "Fatal error "},
	{CardFailed, Fatal, "PCI slot is unavailable"},
	{CardFailed, Fatal, "unrecoverable hardware error"},
	{RecoveryFailed, Fatal, "health recovery failed"},
	{RecoveryFailed, Fatal, "health recovery flow aborted"},
	{Recovered, Clears, "health recovery succeeded"},
	{Recovered, Answers, "Command completion arrived after timeout"},
	{DriverStarted, Clears, ": firmware version: "},
	{Temperature, Event, "High temperature"},
	{FirmwareError, Event, "Health issue observed, "},
	{CableError, Event, "Port module event[error]: "},
	{CableUnplugged, Event, "Cable unplugged"},
	{CablePlugged, Event, "Cable plugged"},
	{SlotPower, Event, "Detected insufficient power on the PCIe slot"},
	{TxTimeout, Event, "TX timeout detected"},
	{QueuePairError, Event, "WC error: "},
	{LinkDown, Event, ": Link down"},
	{LinkUp, Event, ": Link up"},
}

// A reset takes the RDMA device away and logs no success, so its start clears and its failure is fatal.
var broadcomLog = []LogPattern{
	{FirmwareHung, Fatal, "FW STALL Detected"},
	{RecoveryFailed, Fatal, "Firmware reset aborted"},
	{FirmwareReset, Clears, "firmware reset event, "},
	{FirmwareReset, Clears, "Detected firmware fatal condition, initiating reset"},
	{DriverStarted, Clears, " found at mem "},
	{DriverStarted, Clears, "Device registered with IB successfully"},
	{Temperature, Event, "Chip temperature has gone "},
	{TxTimeout, Event, "TX timeout detected"},
	{LinkDown, Event, "NIC Link is Down"},
	{LinkUp, Event, "NIC Link is Up"},
}

// irdma answers each of its errors with a reset, so only ice's failure to come back from that is fatal.
var irdmaLog = []LogPattern{
	{RecoveryFailed, Fatal, "Rebuild failed, unload and reload driver"},
	{Recovered, Clears, "VSI rebuilt. "},
	{DriverStarted, Clears, "The DDP package was successfully loaded"},
	{DriverStarted, Clears, "DDP package already present on device"},
	{FirmwareError, Event, "critical PE Error"},
	{FirmwareError, Event, "HMC Error"},
	{FirmwareError, Event, "PE Push Error"},
	{FirmwareReset, Event, "Requesting a reset"},
	{QueuePairError, Event, "abnormal ae_id = "},
	{TxTimeout, Event, "tx_timeout recovery level "},
	{LinkDown, Event, "NIC Link is Down"},
	{LinkUp, Event, "NIC Link is up"},
	{LinkUp, Event, "NIC Link is Up"}, // i40e
}

// efa's port is ACTIVE whatever happens, so these are the only sign.
var efaLog = []LogPattern{
	{CommandTimeout, Fatal, "The device didn't send any completion for admin cmd"},
	{CommandTimeout, Fatal, "Wait for completion (polling) timeout"},
	{CardFailed, Fatal, "Admin queue is closed"},
	{DriverStarted, Clears, "IB device registered"},
}

var ionicLog = []LogPattern{
	{FirmwareHung, Fatal, "FW heartbeat stalled"},
	{CardFailed, Fatal, "FW Down: Stopping LIFs"},
	{RecoveryFailed, Fatal, "FW Up: LIFs restart failed"},
	{Recovered, Answers, "FW heartbeat restored"},
	{Recovered, Clears, "FW Up: LIFs restarted"},
	{DriverStarted, Clears, "FW: "},
	{FirmwareReset, Event, "FW stopped "},
	{LinkDown, Event, ": Link down"},
	{LinkUp, Event, "Link up - "},
}

var hfi1Log = []LogPattern{
	{RecoveryFailed, Fatal, "Aborted freeze recovery. Please REBOOT system"},
	{DriverStarted, Clears, "Implementation: "},
	{Temperature, Event, "QSFP cable temperature too high"},
	{Temperature, Event, "Critical temperature reached!"},
	{LinkDegraded, Event, "8051: Link width downgrade"},
	{LinkDown, Event, "8051: Link down"},
	{LinkUp, Event, "8051: Link up"},
}

// CoreLog is what the kernel's core says of any card or bridge. A recovery also fails after a harmless
// error, if one driver below the bridge has no handler, so that line alone is not fatal.
var CoreLog = []LogPattern{
	{PCIeFatal, Fatal, " (Fatal), type="},
	{PCIeFatal, Fatal, "containment event, status:"},
	{Recovered, BusRecovers, " recovery successful"},
	{PCIeUnrecovered, Event, "device recovery failed"},
	{PCIeCorrected, Event, "PCIe Bus Error: severity=Correct"},
	{PCIeUncorrected, Event, "PCIe Bus Error: severity=Uncorrect"},
	{PCIeUncorrected, Event, "aer_uncor_severity: "}, // where the platform's firmware reports it
	{PCIeRemoved, Event, "): Link Down"},
	{PCIeRemoved, Event, "): Card not present"},
	{IOMMUFault, Event, "Event logged [IO_PAGE_FAULT "},
	{TxTimeout, Event, "NETDEV WATCHDOG: "},
}

// UnkeyedLog are the events that have no DEVICE key. Each Text is a regular expression for the line's
// start, whose groups are the PCI domain, bus, slot and function, or empty for 0. What they ask for is
// longer than the name of a process, with which other lines begin.
var UnkeyedLog = []LogPattern{
	{GPUXid, Event, `^NVRM: Xid \((?:PCI:)?([0-9a-f]{4}):([0-9a-f]{2}):([0-9a-f]{2})()[^)]*\): \d`},
	{IOMMUFault, Event, `^DMAR: \[[^]]*\] Request device \[()(?:0x)?([0-9a-f]{2}):(?:0x)?([0-9a-f]{2})\.([0-7])\]`},
}

// LogOf returns the patterns of the driver that is bound to a PCI function.
func LogOf(bound string) []LogPattern {
	for i := range Drivers {
		if slices.Contains(Drivers[i].Bound, bound) {
			return Drivers[i].Log
		}
	}
	return nil
}
