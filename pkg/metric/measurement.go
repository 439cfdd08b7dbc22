package metric

import "strconv"

// Measurement describes the points of one name. Prometheus's help texts, the manual's tables and
// what top, check and doctor make of a value all come from it.
//
// Declare each field once, in a package-level variable, and record it through that handle, so that
// a wrong name or type does not compile:
//
//	var (
//		pkeys = &metric.Measurement{Name: "rdma_pkeys", About: "One point per port."}
//		slots = pkeys.Int("slots", "entries", "sysfs `pkeys/`", "Size of the partition table.")
//	)
//
//	r.Add(port, pkeys.Point(nil, slots.Of(2)))
type Measurement struct {
	Name string
	Kind Kind
	// About says what one point stands for, and covers the fields that a driver names.
	About string
	// Tags are those beyond host, device, port and the vendor tags.
	Tags   []string
	Fields []FieldInfo

	// Meanings says what fields tell about a port or device, by name.
	Meanings map[string]Meaning
	// Faults tells apart the fields that mean [Errors], by name.
	Faults map[string]Fault
	// BaseUnits has the fields that Prometheus wants in other units, by name.
	BaseUnits map[string]BaseUnit
	// Label, if set, gives the words that go before a counter's name to tell it from the same
	// counter in the port's other points. By default they are its tags.
	Label func(Point) string
}

// FieldInfo describes a field.
type FieldInfo struct {
	Name string
	// Unit is "text" for a string, and begins with "float" for a float.
	Unit string
	// Source is where the value comes from, in Markdown.
	Source string
	// Help is one sentence.
	Help string
}

// Info returns a [FieldInfo], and lets a table of them have a line for each.
func Info(name, unit, source, help string) FieldInfo { return FieldInfo{name, unit, source, help} }

// BaseUnit restates a field in seconds or bytes.
type BaseUnit struct {
	Name    string
	Divisor float64
	Help    string
}

// Meaning is what a value tells, whatever its vendor calls it. Of several counters that count the
// same events only one has it, so that those of one meaning can be added up.
type Meaning uint8

// The meanings. Later releases may add more.
const (
	NoMeaning Meaning = iota
	BytesIn
	BytesOut
	PacketsIn
	PacketsOut
	Errors       // something was damaged, lost or failed; a [Fault] says what
	LinkDowns    // the link went down
	CarrierDowns // the netdev lost its carrier, which some drivers count once as they load
	StateChanges // the port was seen in another state
	Congestion   // the fabric or the receiver held the sender back
	Pauses       // Ethernet flow control stopped one side

	// Gauges of the objects on a device.

	QueuePairs
	CompletionQueues
	MemoryRegions
	Flows // that programs have open

	// Those that follow are for the points of slow readings.

	CorrectedErrors   // the link's error correction mended something
	UncorrectedErrors // it could not
	BitErrorRate      // an estimate, before correction
	DownReason        // a text

	BusErrorsCorrected // on a PCIe link
	BusErrorsNonfatal
	BusErrorsFatal
	FirmwareErrors
	FirmwareRecoveries

	// A limit applies to the value in its own point, and if that has no label, also to those in
	// the other points of the same measurement, port and netdev: a module's limit holds for its lanes,
	// and a sensor's for no other sensor.

	Temperature // in °C
	TemperatureWarning
	TemperatureAlarm
	RxPower // in dBm, as are its limits, which are those of an alarm
	RxPowerLow
	RxPowerHigh
	TxPower
	TxPowerLow
	TxPowerHigh

	// Settings is a digest of what should agree among a host's rails. Its point's other values
	// with the meaning Setting are what it was made from.
	Settings
	Setting

	// The most objects that a device can have.

	MaxQueuePairs
	MaxCompletionQueues
	MaxMemoryRegions

	// A port's highest rates per second since the last poll, and the seconds that each is the mean of.

	PeakBytesIn
	PeakBytesOut
	PeakPacketsIn
	PeakPacketsOut
	PeakPeriod

	OwnPauseTime // in microseconds, for which this port stopped its peer
	PauseStorms  // the card found itself pausing its peer without end
	GIDIndex     // of the GID that a job would use
	GIDTable     // a text that says what kind of GIDs a port has

	// Where a port is, for the repair ticket of a finding. All are texts but SwitchSeen, a Unix time.

	Switch
	SwitchID
	SwitchPort
	SwitchSeen
	CableSerial
	Slot
	GPU
	GPUPath
	IOMMU
	ACS

	PeerPauseTime // in microseconds, for which its peer stopped this port
)

// Fault is the kind of [Errors] that a counter counts. The kinds differ in how much of them is
// normal, and in who is to blame.
type Fault uint8

// The faults. Later releases may add more.
const (
	// NoFault is for other meanings, and for errors of which no more is known.
	NoFault Fault = iota
	// BitErrors are wrong symbols on the link. A healthy link has a few, in proportion to its rate.
	BitErrors
	// Damaged packets arrived with a bad checksum or form.
	Damaged
	// Unstable says that the link had to retrain, or passed a limit on errors that it sets itself.
	Unstable
	// Discarded packets were whole, and this port dropped them.
	Discarded
	// Resent is the transport's recovery from loss or reordering anywhere on the path. A small
	// share of the packets is routine.
	Resent
	// Failed operations were given up. A dead peer or a faulty program causes that on a healthy host.
	Failed
	// Internal faults are those of the card, its firmware or its bus.
	Internal
	// Corrupted packets failed the checksum that spans the whole path, so any hop may have caused it.
	Corrupted
	// Relayed packets were marked as bad by an earlier link.
	Relayed
)

func (f Fault) String() string {
	names := [...]string{
		"NoFault", "BitErrors", "Damaged", "Unstable", "Discarded", "Resent", "Failed", "Internal", "Corrupted", "Relayed",
	}
	if int(f) >= len(names) {
		return "Fault(" + strconv.Itoa(int(f)) + ")"
	}
	return names[f]
}
