package main

import (
	"fmt"
	"strings"
)

func fleetBoard(db database) board {
	variables := []variable{
		ownerTag("job_id"),
		db.lookup("job", "Job", owners, db.pick(
			`SELECT job FROM (SELECT last(seconds), `+owner+` AS job FROM rdma_usage WHERE `+
				anyJob.where("$timeFilter")+` GROUP BY `+owner+`)`,
			`label_values(rdma_usage_seconds_total, ${owner})`)),
	}
	if db == influxDB {
		variables = append(variables, append(roceVariables(), railsVariable())...)
	}
	return board{db.fleetUID(), "RDMA fleet", variables, []row{
		{"Health", metrics, fleetHealth()},
		{"Drift", metrics, drift()},
		{"Congestion", metrics, fleetCongestion()},
		{"Jobs", owners, fleetJobs()},
	}}
}

func fleetHealth() []panel {
	verdicts := gauges("rdma_health", wholeHosts, "host", "status")
	states := gauges("rdma_port", links, byPort, "state_code")
	const slow = `rate|siblings|slowed|pcie`
	return []panel{
		{kind: number, title: "Hosts reporting", width: 6, query: query{
			`SELECT count(status) AS hosts FROM (` + verdicts.influxQL + `)`,
			[]column{{"hosts", `count(count by (host) (` + polling + `))`}},
		}},
		{kind: number, title: "Active ports", width: 6, query: query{
			`SELECT count(state_code) AS ports FROM (` + states.influxQL + `) WHERE state_code >= 4`,
			[]column{{"ports", `count(` + links.of("rdma_port_state_code") + ` >= 4` + stillPolled + `)`}},
		}},
		{kind: number, title: "Received", width: 6, unit: "bps", query: traffic(links, "rx_bytes").now("")},
		{kind: number, title: "Sent", width: 6, unit: "bps", query: traffic(links, "tx_bytes").now("")},
		{title: "Unhealthy hosts", width: 6, query: verdicts.above("0", "host")},
		{
			title: "Silent hosts", width: 6, timed: true, query: silentHosts(),
			about: "Polled in the last day, but not in the last 5 minutes. The host or its collector is down.",
		},
		{kind: graph, title: "Hosts with findings", width: 12, legend: []string{"check"}, query: query{
			`SELECT count(status) AS hosts FROM (SELECT max(status) AS status FROM rdma_finding WHERE $timeFilter ` +
				`GROUP BY time($__interval), host, check fill(none)) ` +
				`WHERE $timeFilter GROUP BY time($__interval), check fill(0)`,
			[]column{{"hosts", `count by (check) (count by (host, check) ` +
				`(max_over_time(rdma_finding_status[$__interval])))`}},
		}},
		{title: "Findings", width: 24, about: aboutBlame, query: findings(everything)},
		{title: "Kernel events", width: 12, about: aboutKernel, query: kernelEvents(troubles)},
		idleRails(),
		{
			title: "Slow links", width: 12,
			about: "Ports slower than expected, than their siblings or than before, and degraded PCIe links.",
			query: findings(filter{`check =~ /^(` + slow + `)$/`, `check=~"` + slow + `"`}),
		},
		{title: "Dropped points", width: 6, unit: "cps", about: "The output's buffer is full.", query: lost("dropped")},
		{title: "Rejected points", width: 6, unit: "cps", about: "The server refuses them.", query: lost("rejected")},
		{
			title: "Unsaved health state", width: 12, about: "A restart would forget these hosts' faults.",
			query: gauges("rdma_health", wholeHosts, "host", "unsaved"),
		},
		{
			title: "Failing spools", width: 12, about: "A restart would lose the points that wait.",
			query: gauges("rdma_buffer", everything, "host, output", "spool_failing").above("0", "host, output"),
		},
	}
}

const (
	aboutBlame  = "Mend what is blamed on link or host. A host with elsewhere is a victim."
	aboutKernel = "Reasons with a new line in the time range, and their lines since the boot. " +
		"rdmastat history has the text."

	ordinary = `cable_plugged|driver_started|link_up|qp_error|recovered`
)

// troubles leaves out the kernel's lines of a boot or a killed job.
var troubles = filter{`reason !~ /^(` + ordinary + `)$/`, `reason!~"` + ordinary + `"`}

// kernelEvents holds the end of the time range against its start. An increase would miss the
// first line, with which a series begins.
func kernelEvents(f filter) query {
	const by = "host, device, reason"
	count := func(sign, times string) string {
		return `(SELECT last(messages) * ` + sign + ` AS n FROM rdma_kernel_log WHERE ` + f.where(times) +
			` GROUP BY ` + by + `)`
	}
	before := strings.ReplaceAll(within(present), "__to", "__from")
	series := f.of("rdma_kernel_log_messages_total")
	return query{
		`SELECT lines FROM (SELECT max(n) AS lines, sum(n) AS added FROM ` +
			count("1", within(present)) + `, ` + count("-1", before) + ` GROUP BY ` + by + `) ` +
			`WHERE lines > 0 AND added != 0 GROUP BY ` + by,
		[]column{{"lines", fmt.Sprintf(`max by (%s) (%s unless %[2]s == %[2]s offset $__range)`, by, series)}},
	}
}

func lost(field string) query {
	return counter{"rdma_output", everything, field}.now("host, output").above("0", "host, output")
}

const (
	// stillPolled is PromQL that leaves out a page that stands still. It compares no clocks.
	stillPolled = ` and on (job, instance) changes(rdma_poll_timestamp_seconds[` + present + `]) > 0`
	polling     = `last_over_time(rdma_health_status{device=""}[` + present + `])` + stillPolled
)

func silentHosts() query {
	// InfluxQL cannot filter on the time of last(). So the last point of the day counts 1, that of
	// the present 0, and the lower one stands, with its time.
	const mark = `(SELECT last(status) * 0 + %d AS silent FROM rdma_health WHERE %s GROUP BY host)`
	const (
		known    = `last_over_time(rdma_health_status{device=""}[1d] offset ` + present + `)`
		lastPoll = `max by (job, instance) (last_over_time(rdma_poll_timestamp_seconds[1d]))`
	)
	return query{
		fmt.Sprintf(`SELECT silent FROM (SELECT min(silent) AS silent FROM `+mark+`, `+mark+` GROUP BY host) `+
			`WHERE silent = 1 GROUP BY host`, 1, wholeHosts.where(within("1d")), 0, wholeHosts.where(within(present))),
		[]column{{"last_seen", `max by (host) (0 * ` + known + ` + on (job, instance) group_left () ` + lastPoll +
			`) * 1000 unless on (host) (` + polling + `)`}},
	}
}

func fleetCongestion() []panel {
	storms := func(title, field string) panel {
		return panel{
			title: title, width: 12, unit: "percentunit", about: "For more than a fifth of the last 5 minutes.",
			query: pauses(everything, field).now(byPriority).above("0.2", byPriority),
		}
	}
	shares := func(title, field string) panel {
		return panel{
			title: title, width: 12, unit: "percentunit", about: "As a share of the last 5 minutes.",
			query: pauses(everything, field).now(byPriority).highest(byPriority),
		}
	}
	return []panel{
		storms("Pause storms from hosts", "tx_duration_us"),
		storms("Pause storms from the fabric", "rx_duration_us"),
		shares("Most time pausing the fabric", "tx_duration_us"),
		shares("Most time paused", "rx_duration_us"),
		{
			title: "Most pause frames sent", width: 12, unit: "pps", about: "Some drivers count no paused time.",
			query: pauses(everything, "tx_frames").now(byPriority).highest(byPriority),
		},
		{
			title: "Most pause frames received", width: 12, unit: "pps",
			query: pauses(everything, "rx_frames").now(byPriority).highest(byPriority),
		},
		{
			title: "Most congestion notifications", width: 12, unit: "pps",
			query: traffic(links, "cnp_received").now(byPort).highest(byPort),
		},
		{
			title: "Most waiting to send", width: 12, unit: "cps", about: aboutWaiting,
			query: traffic(links, "tx_wait").now(byPort).highest(byPort),
		},
	}
}

const aboutSystem = "What is with_system is an upper bound: a kernel module or a service may have a part in it."

func fleetJobs() []panel {
	return []panel{
		{
			kind: graph, title: "Traffic by job", width: 24, unit: "bps", step: "5m", legend: []string{"${owner}"},
			about: "What each job sent over the devices that had no other job. It needs usage = true. " + aboutSystem,
			bound: true,
			query: jobTraffic(),
		},
		{
			title: "Hosts of the job", width: 8, unit: "bytes",
			about: "What it has sent from each in the time range. " + aboutSystem,
			query: jobTotals(),
		},
		{
			kind: graph, title: "Traffic of the job", width: 16, unit: "bps", legend: []string{"host", "attribution"},
			about: aboutSystem, bound: true,
			query: usage(theJob, "tx_bytes").overTime("host, attribution"),
		},
	}
}

// jobTraffic reads the whole fleet's time range, so in InfluxDB it divides each step's bytes by the
// seconds that they cover. That is far cheaper than a rate between each two points.
func jobTraffic() query {
	const step = `SELECT %s FROM %s WHERE %s GROUP BY time($__interval), %s`
	// InfluxQL makes 0 of 0 / 0, so this gives -1 for a step that covers no time. A second column for
	// the seconds would run the subquery twice.
	const (
		sent, covered = `non_negative_difference(max(tx_bytes))`, `non_negative_difference(max(seconds))`
		rate          = `(` + sent + ` + ` + covered + `) / ` + covered + ` - 1 AS tx`
	)
	// A port's sole and with_system seconds follow each other, and its exact ones run beside both.
	ports := func(attribution string) string {
		rates := fmt.Sprintf(step, rate, "rdma_usage", anyJob.where(attribution+" AND $timeFilter"), "* fill(none)")
		return "(" + fmt.Sprintf(step, `max(tx) AS tx`, "("+rates+")", "$timeFilter AND tx >= 0",
			byPort+", "+owner+" fill(none)") + ")"
	}
	return query{
		fmt.Sprintf(step, `sum(tx) * 8 AS tx`, ports(`attribution != 'exact'`)+", "+ports(`attribution = 'exact'`),
			"$timeFilter", owner+" fill(null)"),
		usage(anyJob, "tx_bytes").rate("$__interval", owner),
	}
}

func jobTotals() query {
	return query{
		`SELECT sum(sent) AS sent FROM (SELECT non_negative_difference(tx_bytes) AS sent FROM rdma_usage WHERE ` +
			theJob.where("$timeFilter") + ` GROUP BY *) GROUP BY host, attribution`,
		[]column{{"sent", `sum by (host, attribution) (increase(` +
			theJob.of("rdma_usage_tx_bytes_total") + `[$__range]))`}},
	}
}
