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

// Core describes the measurements that belong to no backend.
var Core = []metric.Measurement{
	{
		Name:  Device,
		Kind:  metric.Gauge,
		About: "One point per device, with every device-level vendor tag, whatever the selection.",
		Fields: []metric.FieldInfo{
			metric.Info("up", "flag", itself, "Whether the device answered in time, and not only with errors."),
			metric.Info("ports", "ports", "sysfs `ports/`", "Ports that the device has."),
			metric.Info("pcie_width", "lanes", "sysfs `current_link_width`",
				"Width of the PCIe link; for a VF or SF, that of its physical function."),
			metric.Info("pcie_width_max", "lanes", "sysfs `max_link_width`",
				"Widest PCIe link that the card supports."),
			metric.Info("pcie_speed_gts", "float, GT/s", "sysfs `current_link_speed`", "Speed of a PCIe lane."),
			metric.Info("pcie_speed_max_gts", "float, GT/s", "sysfs `max_link_speed`",
				"Highest speed of a PCIe lane that the card supports."),
			metric.Info("pcie_path_width", "lanes", "sysfs, the bridges above the card",
				"Width of the slowest PCIe link between the card and the CPU."),
			metric.Info("pcie_path_speed_gts", "float, GT/s", "sysfs, the bridges above the card",
				"Speed of a lane of that slowest link."),
		},
	},
	{
		Name:  Port,
		Kind:  metric.Gauge,
		About: "One point per port.",
		Tags:  []string{"link_layer", "netdev", "port_guid"},
		Fields: []metric.FieldInfo{
			metric.Info("state", "text", portQuery, "Logical state, as sysfs spells it."),
			metric.Info("state_code", "code", portQuery, "Logical state: 1 DOWN, 2 INIT, 3 ARMED, 4 ACTIVE."),
			metric.Info("phys_state", "text", portQuery, "Physical state, as sysfs spells it."),
			metric.Info("phys_state_code", "code", portQuery,
				"Physical state: 2 Polling, 3 Disabled, 5 LinkUp, 6 LinkErrorRecovery."),
			metric.Info("rate_bits_per_second", "bit/s", "sysfs: the netdev's `speed` on Ethernet, else `rate`",
				"Link rate, which on a bond is that of the members that send; none while the port is down."),
			metric.Info("members", "netdevs", "sysfs `lower_*`", "Members of the bond that is the port's link."),
			metric.Info("members_up", "netdevs", "sysfs `operstate` and `mii_status`",
				"Members of that bond that have a link, whether they send or stand by."),
			metric.Info("lid", "number", portQuery, "Local identifier, on InfiniBand only."),
			metric.Info("sm_lid", "number", portQuery, "Local identifier of the subnet manager, on InfiniBand only."),
			metric.Info("saturated_counters", "counters", "sysfs `counters/`",
				"Standard counters that are stuck at their maximum."),
		},
		BaseUnits: map[string]metric.BaseUnit{
			"rate_bits_per_second": {
				Name: "rate_bytes_per_second", Divisor: 8, Help: "The speed of the link, in bytes per second.",
			},
		},
	},
	{
		Name: Standard,
		Kind: metric.Counter,
		About: "One point per port, with the files of sysfs `counters/` under the kernel's names, unscaled. " +
			"Where old OFED has a 64-bit twin in `counters_ext/`, the value is the twin's.",
	},
	{
		Name: Hardware,
		Kind: metric.Counter,
		About: "One point per port, and one without `port` for a device's own, with the hardware counters under " +
			"the driver's names, from nldev `STAT_GET`, else sysfs `hw_counters/`.",
	},
	{
		Name:  Gauges,
		Kind:  metric.Gauge,
		About: "Like `rdma_hw_counters`, for the values that rise and fall.",
	},
	{
		Name: Traffic,
		Kind: metric.Counter,
		About: "One point per port, and one without `port` for what is counted only for the whole device, with " +
			"the same names and units on every vendor. A field whose source is saturated is left out.",
		Fields: trafficInfo(),
	},
	{
		Name:  Rates,
		Kind:  metric.Gauge,
		About: "With `rates = true`, as `rdma_traffic`, with a float `<name>_per_second` for each of its fields.",
		Fields: []metric.FieldInfo{
			metric.Info("rx_utilization", "float, 0 to 1", itself,
				"Share of the link rate that the device's RDMA traffic takes, inbound."),
			metric.Info("tx_utilization", "float, 0 to 1", itself,
				"Share of the link rate that the device's RDMA traffic takes, outbound."),
		},
	},
	{
		Name: Load,
		Kind: metric.Counter,
		About: "One point per device, with what rdmastat has [asked of its driver](performance.md#driver-queries) " +
			"since it found the device. A replay has none.",
		Fields: []metric.FieldInfo{
			metric.Info("driver_calls", "calls", itself, "Calls by rdmastat that make the driver ask the card."),
			metric.Info("driver_seconds", "float, seconds", itself, "Time that rdmastat has spent in calls to the driver."),
		},
	},
	{
		Name:  Health,
		Kind:  metric.Gauge,
		About: "One point for the host, which has no `device`, and one per device, with its [verdict](health.md).",
		Fields: []metric.FieldInfo{
			metric.Info("status", "code", itself, "The gravest finding: 0 OK, 1 WARNING, 2 CRITICAL, 3 UNKNOWN."),
			metric.Info("findings", "findings", itself, "Findings that stand."),
			metric.Info("unsaved", "0 or 1", itself,
				"1 while the [state file](health.md#memory) cannot be read or written, and otherwise absent."),
		},
	},
	{
		Name:  Finding,
		Kind:  metric.Gauge,
		About: "One point per [finding](health.md#the-checks) for as long as it stands, on a port, a device or the host.",
		Tags:  []string{"check"},
		Fields: []metric.FieldInfo{
			metric.Info("status", "code", itself, "How grave the finding is: 1 WARNING, 2 CRITICAL, 3 UNKNOWN."),
			metric.Info("since", "Unix seconds", itself, "When the finding was first made."),
			metric.Info("message", "text", itself, "What is wrong, for a person; its figures are renewed every 5 minutes."),
		},
	},
	{
		Name:  Collector,
		Kind:  metric.Gauge,
		About: "One point per backend.",
		Tags:  []string{"backend"},
		Fields: []metric.FieldInfo{
			metric.Info("status", "text", itself,
				"ok, absent (the host lacks it), denied, or failed (on any device, by error or timeout)."),
			metric.Info("up", "0 or 1", itself, "Whether the backend's status is ok."),
			metric.Info("duration_ns", "ns", itself,
				"Time that the backend took in this poll, summed over devices, without owner dumps."),
			metric.Info("unreadable", "values", itself,
				"Files and requests that gave no value in this poll, backed-off ones included."),
			metric.Info("timeouts", "readings", itself,
				"Readings that the backend did not finish in time in this poll."),
		},
		BaseUnits: map[string]metric.BaseUnit{
			"duration_ns": {
				Name: "duration_seconds", Divisor: 1e9, Help: "Time that the backend took in this poll, in seconds.",
			},
		},
	},
	usage(),
	{
		Name:  Build,
		Kind:  metric.Gauge,
		About: "One point per poll of the standalone daemon. In Prometheus it is `rdma_build_info`.",
		Fields: []metric.FieldInfo{
			metric.Info("version", "text", itself, "The program's version, as -version prints it."),
			metric.Info("go_version", "text", itself, "The Go release that built it."),
		},
	},
	{
		Name:  Output,
		Kind:  metric.Counter,
		About: "One point per [shipping output](shipping.md), standalone only.",
		Tags:  []string{"output"},
		Fields: []metric.FieldInfo{
			metric.Info("written", "points", itself, "Points that the server took."),
			metric.Info("dropped", "points", itself, "Points lost because the buffer was full."),
			metric.Info("rejected", "points", itself, "Points that the server refused for good."),
			metric.Info("retries", "requests", itself, "Requests that failed and are to be repeated."),
		},
	},
	{
		Name:  Buffer,
		Kind:  metric.Gauge,
		About: "One point per shipping output, standalone only.",
		Tags:  []string{"output"},
		Fields: []metric.FieldInfo{
			metric.Info("points", "points", itself, "Points that wait to be sent."),
			metric.Info("bytes", "bytes", itself, "Size of what waits to be sent."),
			metric.Info("spool_failing", "0 or 1", itself,
				"Whether new points wait in memory because the spool cannot be written. Absent without a spool."),
		},
	},
}
