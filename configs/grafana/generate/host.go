package main

import "fmt"

const aboutWaiting = "Ticks in which an InfiniBand port had data to send and could not."

func hostBoard(db database) board {
	host := db.lookup("host", "Host", metrics,
		db.pick(`SHOW TAG VALUES FROM rdma_collector WITH KEY = host`, `label_values(rdma_collector_up, host)`))
	return board{db.hostUID(), "RDMA host", []variable{host, ownerTag("comm")}, []row{
		{"Health", metrics, hostHealth()},
		{"Traffic and errors", metrics, hostTraffic()},
		{"Congestion", metrics, hostCongestion()},
		{"Jobs", owners, hostJobs()},
	}}
}

func hostHealth() []panel {
	const byLink = "device, port, link_layer, netdev"
	ports := `max by (` + byLink + `, state, phys_state) (` + theHost.of("rdma_port_info") +
		` * on (` + aPort + `) group_left () (%s or 0 * %s))`
	return []panel{
		{
			title: "Verdicts", width: 6, about: "The row without a device is the host's.",
			query: gauges("rdma_health", theHost, "device", "status", "findings"),
		},
		{title: "Findings", width: 18, about: aboutBlame, query: findings(theHost)},
		{
			kind: graph, title: "Findings over time", width: 16, legend: []string{"device", "check"},
			about: "1 is WARNING, 2 CRITICAL and 3 UNKNOWN.", query: peaks("rdma_finding", "device, check", "status"),
		},
		{title: "Kernel events", width: 8, about: aboutKernel, query: kernelEvents(theHost)},
		{title: "Ports", width: 16, unit: "bps", query: query{
			`SELECT last(state) AS state, phys_state, rate_bits_per_second AS rate FROM rdma_port WHERE ` +
				theHost.where(within(present)) + ` GROUP BY ` + byLink,
			[]column{{"rate", fmt.Sprintf(ports,
				"8 * "+theHost.of("rdma_port_rate_bytes_per_second"), theHost.of("rdma_port_state_code"))}},
		}},
		{title: "Backends", width: 8, query: query{
			`SELECT last(status) AS state, unreadable, timeouts FROM rdma_collector WHERE ` +
				theHost.where(within(present)) + ` GROUP BY backend`,
			[]column{backends("unreadable"), backends("timeouts")},
		}},
	}
}

func backends(field string) column {
	return column{field, fmt.Sprintf(`max by (backend, state) (label_replace(%s, "state", "$1", "status", "(.*)") `+
		`* on (job, instance, backend) group_left () %s)`,
		theHost.of("rdma_collector_info"), theHost.of("rdma_collector_"+field))}
}

// portRates graphs some of rdma_traffic for each port of the host.
func portRates(title, unit string, fields ...string) panel {
	var lines []query
	for _, field := range fields {
		lines = append(lines, traffic(theHost, field).overTime("device, port"))
	}
	return panel{
		kind: graph, title: title, width: 12, unit: unit, legend: []string{"device", "port"},
		query: lines[0], more: lines[1:],
	}
}

func hostTraffic() []panel {
	return []panel{
		portRates("Received", "bps", "rx_bytes"),
		portRates("Sent", "bps", "tx_bytes"),
		portRates("Packets", "pps", "rx_packets", "tx_packets"),
		portRates("Errors", "cps", "symbol_errors", "rx_errors", "rx_discards", "tx_discards", "icrc_errors"),
		portRates("Failed work", "cps", "retries_exceeded", "completion_errors"),
		portRates("Link flaps", "cps", "link_downs", "carrier_downs"),
		{
			kind: graph, title: "Resources", width: 24, unit: "short", legend: []string{"device"},
			query: peaks("rdma_resources", "device", "qp", "cq", "mr"),
		},
	}
}

func hostCongestion() []panel {
	const by = "device, port, netdev, priority"
	legend := []string{"device", "netdev", "priority"}
	waiting := portRates("Waiting to send", "cps", "tx_wait")
	waiting.about, waiting.width = aboutWaiting, 24
	return []panel{
		portRates("ECN marks and congestion notifications", "pps", "ecn_marked", "cnp_sent", "cnp_received"),
		portRates("Loss and recovery", "cps", "timeouts", "retransmits", "out_of_sequence", "out_of_buffer"),
		{
			kind: graph, title: "Pause frames", width: 12, unit: "pps", legend: legend,
			about: "rx: the peer stopped this port. tx: this port stopped the peer.",
			query: pauses(theHost, "rx_frames").overTime(by),
			more:  []query{pauses(theHost, "tx_frames").overTime(by)},
		},
		{
			kind: graph, title: "Time paused", width: 12, unit: "percentunit", legend: legend,
			query: pauses(theHost, "rx_duration_us").overTime(by),
			more:  []query{pauses(theHost, "tx_duration_us").overTime(by)},
		},
		waiting,
	}
}

func hostJobs() []panel {
	held := func(title, about, unit, field string) panel {
		return panel{
			kind: graph, title: title, about: about, width: 8, unit: unit, legend: []string{"${owner}"},
			step:  "2m", // owners are dumped once a minute by default
			query: holdings(field),
		}
	}
	return []panel{
		{
			kind: graph, title: "Traffic by owner", width: 24, unit: "bps", legend: []string{"${owner}", "attribution"},
			about: "It needs usage = true. Shared traffic has no owner. " + aboutSystem, bound: true,
			query: usage(theHost, "rx_bytes").overTime(owner + ", attribution"),
			more:  []query{usage(theHost, "tx_bytes").overTime(owner + ", attribution")},
		},
		held("Queue pairs", "", "short", "qp"),
		held("Queue pairs in ERR", "", "short", "qp_err"),
		held("Registered memory", "Memory counts once for each device that it is registered with.", "bytes", "mr_bytes"),
	}
}

// peaks graphs the highest value of the host's gauges in each step.
func peaks(measurement, by string, fields ...string) query {
	q := query{influxQL: fmt.Sprintf(`SELECT %s FROM %s WHERE %s GROUP BY time($__interval), %s fill(null)`,
		each(`max(%[1]s) AS %[1]s`, ", ", fields), measurement, theHost.where("$timeFilter"), by)}
	for _, field := range fields {
		series := theHost.of(measurement + "_" + field)
		highest := fmt.Sprintf(`max by (%s) (max_over_time(%s[$__interval]))`, by, series)
		q.promQL = append(q.promQL, column{field, highest})
	}
	return q
}

// holdings graphs what each owner holds on the host. In InfluxDB that is its peak on each device,
// summed. The points of one dump share their time, so a sum over more than an instant would count
// the same objects again.
func holdings(field string) query {
	dumps := fmt.Sprintf(`SELECT sum(%[1]s) AS %[1]s FROM rdma_owner WHERE %[2]s `+
		`GROUP BY time(1s), device, %[3]s fill(none)`, field, theHost.where("$timeFilter"), owner)
	const step = `SELECT %[1]s(%[2]s) AS %[2]s FROM (%[3]s) WHERE $timeFilter GROUP BY time($__interval), %[4]s`
	highest := fmt.Sprintf(step, "max", field, dumps, "device, "+owner+" fill(none)")
	return query{
		fmt.Sprintf(step, "sum", field, highest, owner+" fill(null)"),
		[]column{{field, `sum by (${owner}) (` + theHost.of("rdma_owner_"+field) + `)`}},
	}
}
