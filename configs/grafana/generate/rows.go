package main

import (
	"github.com/grafana/grafana-foundation-sdk/go/cog"
	"github.com/grafana/grafana-foundation-sdk/go/dashboard"
)

const perPort = "$tag_device:$tag_port $col"

func fleet() row {
	return row{"Fleet", []cog.Builder[dashboard.Panel]{
		number("Hosts reporting",
			`SELECT count(up) FROM (`+latest("rdma_collector", allHosts, "host", "up")+`)`),
		number("Devices",
			`SELECT count(up) FROM (`+latest("rdma_device", allHosts, "host, device", "up")+`)`),
		faults("Devices without an answer",
			`SELECT count(up) - sum(up) AS silent FROM (`+latest("rdma_device", allHosts, "host, device", "up")+`)`),
		number("Active ports",
			`SELECT count(state_code) FROM (`+latest("rdma_port", allLinks, byPort, "state_code")+`) WHERE state_code >= 4`),

		graph("Fleet throughput", "bps", "$col",
			`SELECT sum(rx_bytes) AS rx, sum(tx_bytes) AS tx FROM (`+rates("rdma_traffic", allHosts, byPort, "8", "rx_bytes", "tx_bytes")+
				`) WHERE $timeFilter GROUP BY time($__interval) fill(null)`).Span(24),

		list("Ports that are not active",
			`SELECT state, phys_state FROM (`+latest("rdma_port", allLinks, byPort, "state", "phys_state", "state_code")+
				`) WHERE state_code < 4 GROUP BY `+byPort).
			TimeFrom(present).Description("Disabled is how an unused port reads, and on some drivers an Ethernet port without a link."),
		list("Devices that did not answer",
			`SELECT count(up) AS polls FROM rdma_device WHERE up = 0 AND $timeFilter GROUP BY host, device`),
		list("Link flaps",
			rises("rdma_traffic", byPort, "link_downs", "carrier_downs", "state_changes")),
		list("Link errors",
			rises("rdma_traffic", byPort, "symbol_errors", "rx_errors", "tx_discards", "icrc_errors")),
		list("Saturated counters",
			`SELECT saturated_counters FROM (`+latest("rdma_port", allHosts, byPort, "saturated_counters")+
				`) WHERE saturated_counters > 0 GROUP BY `+byPort).
			TimeFrom(present).Description("These ports have counters stuck at their maximum, which hide new errors until they are cleared."),
		list("PCIe below the card's width or speed",
			`SELECT pcie_width, pcie_width_max, pcie_speed_gts, pcie_speed_max_gts FROM (`+
				latest("rdma_device", allHosts, "host, device", "pcie_width", "pcie_width_max", "pcie_speed_gts", "pcie_speed_max_gts")+
				`) WHERE pcie_width < pcie_width_max OR pcie_speed_gts < pcie_speed_max_gts GROUP BY host, device`).
			TimeFrom(present),
	}}
}

func host() row {
	return row{"Host $host", []cog.Builder[dashboard.Panel]{
		list("Ports",
			latest("rdma_port", oneHost, "device, port, link_layer, netdev", "state", "phys_state", "rate_bits_per_second")).
			TimeFrom(present).Span(16).OverrideByName("rate_bits_per_second", unit("bps")),
		list("Backends",
			latest("rdma_collector", oneHost, "backend", "status", "unreadable", "timeouts")).
			TimeFrom(present),
		graph("Received", "bps", "$tag_device:$tag_port",
			rates("rdma_traffic", oneHost, byPort, "8", "rx_bytes")),
		graph("Sent", "bps", "$tag_device:$tag_port",
			rates("rdma_traffic", oneHost, byPort, "8", "tx_bytes")),
		graph("Packets", "pps", perPort,
			rates("rdma_traffic", oneHost, byPort, "1", "rx_packets", "tx_packets")),
		graph("Errors", "cps", perPort,
			rates("rdma_traffic", oneHost, byPort, "1", "symbol_errors", "rx_errors", "tx_discards", "icrc_errors")),
		graph("Resources", "short", "$tag_device $col",
			`SELECT max(qp) AS qp, max(cq) AS cq, max(mr) AS mr FROM rdma_resources WHERE `+oneHost+
				` GROUP BY time($__interval), device fill(null)`).Span(24),
	}}
}

func congestion() row {
	const byPriority, perPriority = byPort + ", netdev, priority", "$tag_device $tag_netdev priority $tag_priority $col"
	return row{"Congestion on $host", []cog.Builder[dashboard.Panel]{
		graph("ECN marks and congestion notifications", "pps", perPort,
			rates("rdma_traffic", oneHost, byPort, "1", "ecn_marked", "cnp_sent", "cnp_received")),
		graph("Loss and recovery", "cps", perPort,
			rates("rdma_traffic", oneHost, byPort, "1", "timeouts", "retransmits", "out_of_sequence", "out_of_buffer")),
		graph("Pause frames", "pps", perPriority,
			rates("rdma_pause", oneHost, byPriority, "1", "rx_frames", "tx_frames")).
			Description("rx: the peer stopped this port. tx: this port stopped the peer."),
		graph("Time paused", "percentunit", perPriority,
			rates("rdma_pause", oneHost, byPriority, "0.000001", "rx_duration_us", "tx_duration_us")),
		graph("Waiting to send", "cps", "$tag_device:$tag_port",
			rates("rdma_traffic", oneHost, byPort, "1", "tx_wait")).
			Description("Ticks in which an InfiniBand port had data to send and could not."),
		list("Most paused ports of the fleet",
			`SELECT top(rx_frames, host, device, netdev, priority, 20) AS rx_frames FROM (`+rises("rdma_pause", byPriority, "rx_frames")+`)`).
			Span(12),
	}}
}

func jobs() row {
	// Owners are dumped once a minute by default.
	const interval = "2m"
	return row{"Jobs", []cog.Builder[dashboard.Panel]{
		graph("Queue pairs on $host", "short", "$tag_${owner}", held("qp")).
			Datasource(owners.ref()).Interval(interval),
		graph("Registered memory on $host", "bytes", "$tag_${owner}", held("mr_bytes")).
			Datasource(owners.ref()).Interval(interval).
			Description("Memory that is registered with several devices counts once for each."),
		list("Owners with queue pairs in ERR",
			`SELECT qp_err FROM (`+peaks("qp_err")+`) WHERE qp_err > 0 GROUP BY host, device, "${owner}"`).
			Datasource(owners.ref()).Span(12).Description("The most at any one time, over the whole fleet."),
		list("Owners with the most memory regions",
			`SELECT top(mr, host, device, "${owner}", 20) AS mr FROM (`+peaks("mr")+`) WHERE mr > 0`).
			Datasource(owners.ref()).Span(12).Description("The most at any one time, over the whole fleet."),
	}}
}
