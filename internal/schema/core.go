package schema

import "github.com/rdmastat/rdmastat/pkg/metric"

// The measurements that belong to no backend.
const (
	Device    = "rdma_device"
	Port      = "rdma_port"
	Standard  = "rdma_counters"
	Hardware  = "rdma_hw_counters"
	Gauges    = "rdma_hw_gauges"
	Traffic   = "rdma_traffic"
	Rates     = "rdma_rates"
	Load      = "rdma_load"
	Health    = "rdma_health"
	Finding   = "rdma_finding"
	Collector = "rdma_collector"
	Build     = "rdma_build"
	Output    = "rdma_output"
	Buffer    = "rdma_buffer"
)

const (
	portQuery = "nldev `PORT_GET`, else sysfs"
	itself    = "rdmastat"
)

var device = &metric.Measurement{
	Name:  Device,
	Kind:  metric.Gauge,
	About: "One point per device, with every device-level vendor tag, whatever the selection.",
}

// The fields of rdma_device.
var (
	DeviceUp = device.Int("up", "flag", itself,
		"Whether the device answered in time, and not only with errors.")
	DevicePorts     = device.Int("ports", "ports", "sysfs `ports/`", "Ports that the device has.")
	DevicePCIeWidth = device.Int("pcie_width", "lanes", "sysfs `current_link_width`",
		"Width of the PCIe link; for a VF or SF, that of its physical function.")
	DevicePCIeWidthMax = device.Int("pcie_width_max", "lanes", "sysfs `max_link_width`",
		"Widest PCIe link that the card supports.")
	DevicePCIeSpeed = device.Float("pcie_speed_gts", "GT/s", "sysfs `current_link_speed`",
		"Speed of a PCIe lane.")
	DevicePCIeSpeedMax = device.Float("pcie_speed_max_gts", "GT/s", "sysfs `max_link_speed`",
		"Highest speed of a PCIe lane that the card supports.")
	DevicePCIePathWidth = device.Int("pcie_path_width", "lanes", "sysfs, the bridges above the card",
		"Width of the slowest PCIe link between the card and the CPU.")
	DevicePCIePathSpeed = device.Float("pcie_path_speed_gts", "GT/s", "sysfs, the bridges above the card",
		"Speed of a lane of that slowest link.")
)

var port = &metric.Measurement{
	Name:  Port,
	Kind:  metric.Gauge,
	About: "One point per port.",
	Tags:  []string{"link_layer", "netdev", "port_guid"},
	BaseUnits: map[string]metric.BaseUnit{
		"rate_bits_per_second": {
			Name: "rate_bytes_per_second", Divisor: 8, Help: "The speed of the link, in bytes per second.",
		},
	},
}

// The fields of rdma_port.
var (
	PortState     = port.Text("state", portQuery, "Logical state, as sysfs spells it.")
	PortStateCode = port.Int("state_code", "code", portQuery,
		"Logical state: 1 DOWN, 2 INIT, 3 ARMED, 4 ACTIVE.")
	PortPhysState     = port.Text("phys_state", portQuery, "Physical state, as sysfs spells it.")
	PortPhysStateCode = port.Int("phys_state_code", "code", portQuery,
		"Physical state: 2 Polling, 3 Disabled, 5 LinkUp, 6 LinkErrorRecovery.")
	PortRate = port.Int("rate_bits_per_second", "bit/s", "sysfs: the netdev's `speed` on Ethernet, else `rate`",
		"Link rate, which on a bond is that of the members that send; none while the port is down.")
	PortMembers = port.Int("members", "netdevs", "sysfs `lower_*`",
		"Members of the bond that is the port's link.")
	PortMembersUp = port.Int("members_up", "netdevs", "sysfs `operstate` and `mii_status`",
		"Members of that bond that have a link, whether they send or stand by.")
	PortLID   = port.Int("lid", "number", portQuery, "Local identifier, on InfiniBand only.")
	PortSMLID = port.Int("sm_lid", "number", portQuery,
		"Local identifier of the subnet manager, on InfiniBand only.")
	PortSaturatedCounters = port.Int("saturated_counters", "counters", "sysfs `counters/`",
		"Standard counters that are stuck at their maximum.")
)

var standard = &metric.Measurement{
	Name: Standard,
	Kind: metric.Counter,
	About: "One point per port, with the files of sysfs `counters/` under the kernel's names, unscaled. " +
		"On old OFED, the value is the 64-bit one of `counters_ext/`.",
}

var hardware = &metric.Measurement{
	Name: Hardware,
	Kind: metric.Counter,
	About: "One point per port, and one without `port` for a device's own, with the hardware counters under " +
		"the driver's names, from nldev `STAT_GET`, else sysfs `hw_counters/`.",
}

var gauges = &metric.Measurement{
	Name:  Gauges,
	Kind:  metric.Gauge,
	About: "Like `rdma_hw_counters`, for the values that go up and down.",
}

var trafficMeasurement = &metric.Measurement{
	Name: Traffic,
	Kind: metric.Counter,
	About: "One point per port, and one without `port` for what is counted only for the whole device, with " +
		"the same names and units on every vendor. A field whose source is saturated is left out.",
	Fields: trafficInfo(),
}

var rates = &metric.Measurement{
	Name:  Rates,
	Kind:  metric.Gauge,
	About: "With `rates = true`, as `rdma_traffic`, with a float `<name>_per_second` for each of its fields.",
}

// The fields of rdma_rates.
var (
	RatesRxUtilization = rates.Float("rx_utilization", "0 to 1", itself,
		"Share of the link rate that the device's RDMA traffic takes, inbound.")
	RatesTxUtilization = rates.Float("tx_utilization", "0 to 1", itself,
		"Share of the link rate that the device's RDMA traffic takes, outbound.")
)

var load = &metric.Measurement{
	Name: Load,
	Kind: metric.Counter,
	About: "One point per device, with [the calls that rdmastat has made](#our-own-load) to its driver " +
		"since it found the device. A replay has none.",
}

// The fields of rdma_load.
var (
	LoadDriverCalls = load.Int("driver_calls", "calls", itself,
		"Calls by rdmastat that make the driver ask the card.")
	LoadDriverSeconds = load.Float("driver_seconds", "seconds", itself,
		"Time that rdmastat has spent in calls to the driver.")
)

var health = &metric.Measurement{
	Name:  Health,
	Kind:  metric.Gauge,
	About: "One point for the host, which has no `device`, and one per device, with its [verdict](health.md).",
}

// The fields of rdma_health.
var (
	HealthStatus = health.Int("status", "code", itself,
		"The worst finding: 0 OK, 1 WARNING, 2 CRITICAL, 3 UNKNOWN.")
	HealthFindings = health.Int("findings", "findings", itself, "Findings that are active.")
	HealthUnsaved  = health.Int("unsaved", "0 or 1", itself,
		"1 while the [state file](health.md#the-state-file) cannot be read or written, and otherwise absent.")
)

var finding = &metric.Measurement{
	Name:  Finding,
	Kind:  metric.Gauge,
	About: "One point per [finding](health.md#the-checks) for as long as it is active, on a port, a device or the host.",
	Tags:  []string{"check", "blame"},
}

// The fields of rdma_finding.
var (
	FindingStatus = finding.Int("status", "code", itself,
		"How bad the finding is: 1 WARNING, 2 CRITICAL, 3 UNKNOWN.")
	FindingSince   = finding.Int("since", "Unix seconds", itself, "When the finding was first made.")
	FindingMessage = finding.Text("message", itself,
		"What is wrong, in words.")
	FindingAction = finding.Text("action", itself, "The next step, in a few words.")
	FindingTicket = finding.Text("ticket", itself,
		"The port's [switch port, cable, slot and GPU](topology.md), if any is known.")
)

var collector = &metric.Measurement{
	Name:  Collector,
	Kind:  metric.Gauge,
	About: "One point per backend.",
	Tags:  []string{"backend"},
	BaseUnits: map[string]metric.BaseUnit{
		"duration_ns": {
			Name: "duration_seconds", Divisor: 1e9, Help: "Time that the backend took in this poll, in seconds.",
		},
	},
}

// The fields of rdma_collector.
var (
	CollectorStatus = collector.Text("status", itself,
		"ok, absent (the host lacks it), denied, or failed (on any device, by error or timeout).")
	CollectorUp       = collector.Int("up", "0 or 1", itself, "Whether the backend's status is ok.")
	CollectorDuration = collector.Int("duration_ns", "ns", itself,
		"Time that the backend took in this poll, summed over devices, without owner dumps.")
	CollectorUnreadable = collector.Int("unreadable", "values", itself,
		"Files and requests that gave no value in this poll, backed-off ones included.")
	CollectorTimeouts = collector.Int("timeouts", "readings", itself,
		"Readings that the backend did not finish in time in this poll.")
)

var build = &metric.Measurement{
	Name:  Build,
	Kind:  metric.Gauge,
	About: "One point per poll of the standalone daemon. In Prometheus it is `rdma_build_info`.",
}

// The fields of rdma_build.
var (
	BuildVersion   = build.Text("version", itself, "The program's version, as -version prints it.")
	BuildGoVersion = build.Text("go_version", itself, "The Go release that built it.")
)

var output = &metric.Measurement{
	Name:  Output,
	Kind:  metric.Counter,
	About: "One point per [shipping output](shipping.md), standalone only.",
	Tags:  []string{"output"},
}

// The fields of rdma_output.
var (
	OutputWritten  = output.Int("written", "points", itself, "Points that the server accepted.")
	OutputDropped  = output.Int("dropped", "points", itself, "Points lost because the buffer was full.")
	OutputRejected = output.Int("rejected", "points", itself,
		"Points that the server refused, and that were dropped.")
	OutputRetries = output.Int("retries", "requests", itself,
		"Requests that failed and will be retried.")
)

var buffer = &metric.Measurement{
	Name:  Buffer,
	Kind:  metric.Gauge,
	About: "One point per shipping output, standalone only.",
	Tags:  []string{"output"},
}

// The fields of rdma_buffer.
var (
	BufferPoints       = buffer.Int("points", "points", itself, "Points waiting to be sent.")
	BufferBytes        = buffer.Int("bytes", "bytes", itself, "Size of the points waiting to be sent.")
	BufferSpoolFailing = buffer.Int("spool_failing", "0 or 1", itself,
		"Whether new points wait in memory because the spool cannot be written. Absent without a spool.")
)

// Core describes the measurements that belong to no backend.
func Core() []metric.Measurement {
	return []metric.Measurement{
		*device, *port, *standard, *hardware, *gauges, *trafficMeasurement, *rates, *load,
		*health, *finding, *collector, *usage, *build, *output, *buffer,
	}
}

func init() { Register(Core()) }
