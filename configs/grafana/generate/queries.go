package main

import (
	"fmt"
	"strings"
)

// Conditions, and the tags that identify a port.
const (
	allHosts = `$timeFilter`
	allLinks = `port_role = '' AND $timeFilter`
	oneHost  = `host =~ /^${host:regex}$/ AND $timeFilter`
	byPort   = `host, device, port`
)

// each fills in a pattern for every field, which it names as %[1]s.
func each(pattern, separator string, fields []string) string {
	parts := make([]string, len(fields))
	for i, field := range fields {
		parts[i] = fmt.Sprintf(pattern, field)
	}
	return strings.Join(parts, separator)
}

// latest is the last value of each group.
func latest(measurement, where, by string, fields ...string) string {
	return fmt.Sprintf(`SELECT %s FROM %s WHERE %s GROUP BY %s`,
		each(`last(%[1]s) AS %[1]s`, ", ", fields), measurement, where, by)
}

// rates takes the rate between each two points of a series, times a factor, and averages those.
// The usual derivative of time buckets is wrong wherever polls and buckets are out of step.
// A counter that falls gives no rate.
func rates(measurement, where, by, factor string, fields ...string) string {
	return fmt.Sprintf(`SELECT %s FROM (SELECT %s FROM %s WHERE %s GROUP BY *) WHERE $timeFilter GROUP BY time($__interval), %s fill(null)`,
		each(`mean(%[1]s) * `+factor+` AS %[1]s`, ", ", fields),
		each(`non_negative_derivative(%[1]s, 1s) AS %[1]s`, ", ", fields), measurement, where, by)
}

// rises lists the groups whose counters rose in the time range, and by how much.
func rises(measurement, by string, fields ...string) string {
	return fmt.Sprintf(`SELECT %s FROM (SELECT %s FROM %s WHERE $timeFilter GROUP BY *) WHERE %s GROUP BY %s`,
		each(`sum(%[1]s) AS %[1]s`, ", ", fields),
		each(`non_negative_difference(%[1]s) AS %[1]s`, ", ", fields), measurement,
		each(`%s > 0`, " OR ", fields), by)
}

// dumps gives what each owner held on each device at each dump. The points of one dump share
// their time, so a sum over more than an instant would count the same objects again.
func dumps(where, field string) string {
	return fmt.Sprintf(`SELECT sum(%[1]s) AS %[1]s FROM rdma_owner WHERE %[2]s GROUP BY time(1s), host, device, "${owner}" fill(none)`, field, where)
}

// held graphs what each owner holds on the host: its peak on each device, summed.
func held(field string) string {
	return fmt.Sprintf(`SELECT sum(%[1]s) AS %[1]s FROM (SELECT max(%[1]s) AS %[1]s FROM (%[2]s) WHERE $timeFilter GROUP BY time($__interval), device, "${owner}" fill(none)) WHERE $timeFilter GROUP BY time($__interval), "${owner}" fill(null)`,
		field, dumps(oneHost, field))
}

// peaks gives each owner's peak on each device of the fleet in the time range.
func peaks(field string) string {
	return fmt.Sprintf(`SELECT max(%[1]s) AS %[1]s FROM (%[2]s) GROUP BY host, device, "${owner}"`, field, dumps(allHosts, field))
}
