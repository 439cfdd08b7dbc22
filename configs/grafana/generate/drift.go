package main

import "fmt"

func drift() []panel {
	const (
		byBoard   = "driver, model, board_id"
		byVersion = byBoard + ", fw_version"
	)
	cards := filter{`function !~ /^[vs]f$/ AND fw_version != ''`, `function!~"vf|sf", fw_version!=""`}
	// The version is a tag, so the series of a card's last firmware must not count for long.
	eachCard := `SELECT last(up) AS up, host AS holder FROM rdma_device WHERE ` + cards.where(within("${fresh}")) +
		` GROUP BY host, device, ` + byVersion
	versions := `SELECT count(up) AS cards, first(holder) AS example FROM (` + eachCard + `) GROUP BY ` + byVersion
	devices := cards.of("rdma_device_up")
	oddCards := unusual(devices, byBoard, "fw_version")

	return []panel{
		{
			title: "Odd firmware", width: 8,
			about: "Cards without their board's usual firmware. InfluxDB names one rare version, and one host.",
			query: query{
				// One value has no 25th percentile, so a board with one version gives no row.
				`SELECT percentile(cards, 25) AS cards, fw_version, example AS host ` +
					`FROM (` + versions + `) GROUP BY ` + byBoard,
				[]column{{"cards", fmt.Sprintf(`count by (host, %s) (%s)`, byVersion, oddCards)}},
			},
		},
		{title: "Firmware in use", width: 8, query: query{
			`SELECT count(up) AS cards FROM (` + eachCard + `) GROUP BY ` + byVersion,
			[]column{{"cards", fmt.Sprintf(`count by (%s) (%s)`, byVersion, devices)}},
		}},
		{
			title: "Odd RoCE settings", width: 8, about: "Ports whose MTU, flow control or trust is not the usual one.",
			query: oddSettings(),
		},
	}
}

// unusual is PromQL for the series whose label is not the commonest of their group. In a tie, that is all.
func unusual(series, group, label string) string {
	counts := fmt.Sprintf(`count by (%s, %s) (%s)`, group, label, series)
	commonest := fmt.Sprintf(`%[1]s == on (%[2]s) group_left () max by (%[2]s) (%[1]s)`, counts, group)
	return fmt.Sprintf(`%[1]s unless on (%[2]s, %[3]s) (%[4]s and on (%[2]s) count by (%[2]s) (%[4]s) == 1)`,
		series, group, label, commonest)
}

// chosenPorts are those whose settings are compared in InfluxDB.
var chosenPorts = `device =~ /^${roce:regex}$/ AND ` + within(present)

// roceVariables find the usual settings first, since InfluxQL can neither join nor group by a field.
func roceVariables() []variable {
	return []variable{
		influxDB.lookup("roce", "RoCE devices", metrics, `SHOW TAG VALUES FROM rdma_roce WITH KEY = device`).
			Multi(true).IncludeAll(true).AllValue(".*").
			Description("Those whose settings should agree. Leave out the front end's."),
		influxDB.lookup("usual", "Usual settings", metrics,
			`SELECT mode(settings) FROM (`+latest("rdma_roce", chosenPorts, byPort, "settings")+`)`),
	}
}

func oddSettings() query {
	odd := `max by (` + byPort + `, trust) ((` + unusual("rdma_roce_info", "device", "settings") +
		`) * on (` + aPort + `) group_left () rdma_roce_%s)`
	return query{
		`SELECT mtu, pfc_mask, trust FROM (SELECT last(settings) AS settings, mtu, pfc_mask, trust ` +
			`FROM rdma_roce WHERE ` + chosenPorts + ` GROUP BY ` + byPort + `) ` +
			`WHERE settings !~ /^${usual:regex}$/ GROUP BY ` + byPort,
		[]column{{"mtu", fmt.Sprintf(odd, "mtu")}, {"pfc_mask", fmt.Sprintf(odd, "pfc_mask")}},
	}
}
