package main

import "fmt"

// busy is the rate in bits per second below which a host or a rail is idle.
const busy = "10000000000"

var portsSending = traffic(links, "tx_bytes").now(byPort)

// railsVariable finds the devices that are busy elsewhere first, since InfluxQL cannot join.
func railsVariable() variable {
	return influxDB.lookup("rails", "Rails", metrics,
		`SELECT rail FROM (SELECT percentile(tx, 90) AS tx, device AS rail FROM (`+portsSending.influxQL+
			`) GROUP BY device) WHERE tx > `+busy).
		Multi(true).IncludeAll(true).
		Description("The devices that are busy on a tenth of the hosts or more. Leave out those for storage.")
}

func idleRails() panel {
	return panel{
		title: "Idle rails", width: 12, unit: "bps",
		about: "Under a tenth of what the host's other rails and the same rail elsewhere send, on a busy host.",
		query: query{idleRailsInfluxQL(), []column{{"tx", idleRailsPromQL()}}},
	}
}

// idleRailsInfluxQL gives each host's slowest. With fewer than four rails, that is also its 40th percentile.
func idleRailsInfluxQL() string {
	rails := traffic(filter{influxQL: links.where(`device =~ /^${rails:regex}$/`)}, "tx_bytes").now(byPort).influxQL
	return fmt.Sprintf(`SELECT tx, device, port FROM (`+
		`SELECT last(tx) AS tx, last(rail) AS device, last(number) AS port, last(others) AS others FROM `+
		`(SELECT min(tx) AS tx, device AS rail, port AS number FROM (%[1]s) GROUP BY host), `+
		`(SELECT percentile(tx, 40) AS others FROM (%[1]s) GROUP BY host) GROUP BY host) `+
		`WHERE others > %[2]s AND tx < others / 10 GROUP BY host`, rails, busy)
}

// idleRailsPromQL is the alert RdmaRailIdle, without its recording rules.
func idleRailsPromQL() string {
	ports := fmt.Sprintf(`(%s and on (%s) rdma_port_state_code >= 4)`, portsSending.promQL[0].expr, byPort)
	elsewhere := fmt.Sprintf(
		`quantile by (device, port) (0.5, %[1]s and on (host) quantile by (host) (0.5, %[1]s) > %[2]s)`, ports, busy)
	rails := fmt.Sprintf(`(%[1]s and on (device, port) %[2]s > scalar(max(%[2]s)) / 4)`, ports, elsewhere)
	others := fmt.Sprintf(`(quantile by (host) (0.25, %[1]s) > %[2]s and count by (host) (%[1]s) >= 4)`, rails, busy)
	return fmt.Sprintf(`%[1]s < on (device, port) group_left () %[2]s / 10 and %[1]s < on (host) group_left () %[3]s / 10`,
		rails, elsewhere, others)
}
