package main

import "fmt"

// busy is the rate in bits per second below which a host or a rail is idle.
const busy = "10000000000"

// railsVariable finds the devices that are busy elsewhere first, since InfluxQL cannot join.
func railsVariable() variable {
	return influxDB.lookup("rails", "Rails", metrics,
		`SELECT rail FROM (SELECT percentile(tx, 90) AS tx, device AS rail FROM (`+
			traffic(links, "tx_bytes").now(byPort).influxQL+`) GROUP BY device) WHERE tx > `+busy).
		Multi(true).IncludeAll(true).
		Description("The devices that are busy on a tenth of the hosts or more. Leave out those for storage.")
}

func idleRails() panel {
	return panel{
		title: "Idle rails", width: 12, unit: "percentunit",
		about: "What a port of a busy host sends, as a share of what the host's other rails do. " +
			"It is under a tenth of that, and of the same rail elsewhere.",
		query: query{idleRailsInfluxQL(), []column{{"share", idleRailsPromQL()}}},
	}
}

// idleRailsInfluxQL gives each host's slowest. With fewer than four rails, that is also its 40th percentile.
// It reads each port several times over, so it takes only the first and the last point, which do for a share.
func idleRailsInfluxQL() string {
	rails := `SELECT (last(tx_bytes) - first(tx_bytes)) * 8 / 300.0 AS tx FROM rdma_traffic WHERE ` +
		links.where(`device =~ /^${rails:regex}$/ AND `+within(present)) + ` GROUP BY ` + byPort
	return fmt.Sprintf(`SELECT tx / others AS share, device, port FROM (`+
		`SELECT last(tx) AS tx, last(rail) AS device, last(number) AS port, last(others) AS others FROM `+
		`(SELECT min(tx) AS tx, device AS rail, port AS number FROM (%[1]s) WHERE tx >= 0 GROUP BY host), `+
		`(SELECT percentile(tx, 40) AS others FROM (%[1]s) WHERE tx >= 0 GROUP BY host) GROUP BY host) `+
		`WHERE others > %[2]s AND tx < others / 10 GROUP BY host`, rails, busy)
}

// idleRailsPromQL is the alert RdmaRailIdle, without its recording rules.
func idleRailsPromQL() string {
	ports := `rate(` + links.of("rdma_traffic_tx_bytes_total") + `[` + present + `])`
	overFloor := func(quantile, of string) string {
		return fmt.Sprintf(`quantile by (host) (%s, %s) > %s / 8`, quantile, of, busy)
	}
	medians := `quantile by (device, port) (0.5, ` + ports + ` and on (host) ` + overFloor("0.5", ports) + `)`
	elsewhere := fmt.Sprintf(`(%[1]s > scalar(max(%[1]s)) / 4)`, medians)
	rails := ports + ` and on (device, port) ` + elsewhere
	others := `(` + overFloor("1 / 3", rails) + ` and count by (host) (` + rails + `) >= 4)`
	return fmt.Sprintf(`max by (%s) ((%s < on (device, port) group_left () %s / 10) / on (host) group_left () %s < 0.1 `+
		`and on (%s) rdma_port_state_code >= 4)`, byPort, ports, elsewhere, others, aPort)
}
