package main

import (
	"fmt"
	"strings"
)

// present is how far back the panels of the present state look, from the end of the time range.
const present = "5m"

// within is an InfluxQL condition for the end of the time range, where Prometheus's instant queries
// look too. A panel's own relative time would not do: Grafana ignores it in an absolute range.
func within(span string) string { return `time > ${__to}ms - ` + span + ` AND time <= ${__to}ms` }

// filter is a condition on tags, in both languages.
type filter struct{ influxQL, promQL string }

// A variable with text from a host is always given a format that escapes it.
var (
	everything = filter{}
	wholeHosts = filter{`device = ''`, `device=""`}
	links      = filter{`port_role = ''`, `port_role=""`}
	theHost    = filter{`host =~ /^${host:regex}$/`, `host=${host:doublequote}`}
	theJob     = filter{anyJob.where(owner + ` =~ /^${job:regex}$/`), anyJob.promQL + `, ${owner}=${job:doublequote}`}
	anyJob     = filter{owner + ` != ''`, `${owner}!=""`}
)

// owner is the chosen owner tag in InfluxQL.
const owner = `"${owner}"`

func (f filter) where(also string) string {
	if f == everything {
		return also
	}
	return f.influxQL + " AND " + also
}

func (f filter) of(family string) string { return family + "{" + f.promQL + "}" }

// labels respells a list of InfluxQL's tags for PromQL.
func labels(tags string) string { return strings.ReplaceAll(tags, `"`, "") }

// each fills in a pattern for every field, which it names as %[1]s.
func each(pattern, separator string, fields []string) string {
	parts := make([]string, len(fields))
	for i, field := range fields {
		parts[i] = fmt.Sprintf(pattern, field)
	}
	return strings.Join(parts, separator)
}

// latest is InfluxQL for the last value of each group.
func latest(measurement, where, by string, fields ...string) string {
	return fmt.Sprintf(`SELECT %s FROM %s WHERE %s GROUP BY %s`,
		each(`last(%[1]s) AS %[1]s`, ", ", fields), measurement, where, by)
}

// gauges gives each group's present values.
func gauges(measurement string, f filter, by string, fields ...string) query {
	q := query{influxQL: latest(measurement, f.where(within(present)), by, fields...)}
	for _, field := range fields {
		q.promQL = append(q.promQL, column{field, fmt.Sprintf(`max by (%s) (%s)`, by, f.of(measurement+"_"+field))})
	}
	return q
}

// findings lists those that stand. In InfluxDB a finding ends by getting no more points, and
// InfluxQL cannot hold that against the host's last poll, so only fresh points count.
func findings(f filter) query {
	const by = "host, device, port, check, blame"
	const words = "message, ticket, action"
	const withMessage = `max by (` + by + `, ` + words + `) (%s * on (` + aPort + `, check, blame) group_left () %s)`
	info := f.of("rdma_finding_info")
	return query{
		`SELECT last(status) AS status, ` + words + `, since * 1000 AS since FROM rdma_finding WHERE ` +
			f.where(within("${fresh}")) + ` GROUP BY ` + by,
		[]column{
			{"status", fmt.Sprintf(withMessage, info, f.of("rdma_finding_status"))},
			{"since", fmt.Sprintf(withMessage, info, f.of("rdma_finding_since")) + " * 1000"},
		},
	}
}

// counter is a field whose rate is wanted.
type counter struct {
	measurement string
	filter      filter
	field       string
}

func traffic(f filter, field string) counter { return counter{"rdma_traffic", f, field} }
func pauses(f filter, field string) counter  { return counter{"rdma_pause", f, field} }

// usage has rates only while its seconds rise. An owner whose traffic is shared has none, and not 0.
func usage(f filter, field string) counter { return counter{"rdma_usage", f, field} }

// scale turns bytes into bits and microseconds into seconds, and names the result.
func (c counter) scale() (name, factor string) {
	if direction, ok := strings.CutSuffix(c.field, "_bytes"); ok {
		return direction, " * 8"
	}
	if direction, ok := strings.CutSuffix(c.field, "_duration_us"); ok {
		return direction, " / 1000000"
	}
	return c.field, ""
}

// summed is InfluxQL for the mean rate of each series, summed by group. It takes the rate between
// each two points, since the usual derivative of time buckets is wrong wherever polls and buckets
// are out of step. A counter that falls gives no rate.
//
// It is for one field, since InfluxDB runs a subquery anew for each column of the query around it.
func (c counter) summed(times, buckets, by string) string {
	between := fmt.Sprintf(`SELECT non_negative_derivative(%s, 1s) AS rate FROM %s WHERE %s GROUP BY *`,
		c.field, c.measurement, c.filter.where(times))
	counted := times
	if c.measurement == "rdma_usage" {
		between = strings.Replace(between, " FROM ", ", non_negative_difference(seconds) AS covered FROM ", 1)
		counted += " AND covered > 0"
	}
	means := fmt.Sprintf(`SELECT mean(rate) AS rate FROM (%s) WHERE %s GROUP BY %s%s fill(none)`,
		between, counted, buckets, c.series())
	if by != "" {
		by = " GROUP BY " + buckets + by
	}
	name, factor := c.scale()
	return fmt.Sprintf(`SELECT sum(rate)%s AS %s FROM (%s) WHERE %s%s`, factor, name, means, times, by)
}

// series lists the tags that tell apart the series whose rates add up. Those that differ only in
// others follow each other, as a job's commands do on one port.
func (c counter) series() string {
	switch c.measurement {
	case "rdma_pause":
		return byPriority
	case "rdma_output":
		return "host, output"
	case "rdma_usage":
		return byHolder
	default:
		return byPort
	}
}

func (c counter) rate(window, by string) []column {
	name, factor := c.scale()
	if stem, ok := strings.CutSuffix(c.field, "_us"); ok {
		c.field, factor = stem+"_seconds", ""
	}
	series := c.filter.of(c.measurement + "_" + c.field + "_total")
	rates := fmt.Sprintf(`rate(%s[%s])`, series, window)
	if c.measurement == "rdma_usage" {
		rates += fmt.Sprintf(` and rate(%s[%s]) > 0`, c.filter.of("rdma_usage_seconds_total"), window)
	}
	return []column{{name, fmt.Sprintf(`sum by (%s) (%s)%s`, labels(by), rates, factor)}}
}

// overTime graphs the rate.
func (c counter) overTime(by string) query {
	return query{c.summed("$timeFilter", "time($__interval), ", by) + " fill(null)", c.rate("$__rate_interval", by)}
}

// now gives the mean rate of the present.
func (c counter) now(by string) query {
	return query{c.summed(within(present), "", by), c.rate(present, by)}
}

// above keeps the groups whose one column is past a limit.
func (q query) above(limit, by string) query {
	c := q.promQL[0]
	return query{
		fmt.Sprintf(`SELECT %[1]s FROM (%[2]s) WHERE %[1]s > %[3]s GROUP BY %[4]s`, c.name, q.influxQL, limit, by),
		[]column{{c.name, c.expr + " > " + limit}},
	}
}

// highest keeps the 20 groups whose one column is highest, unless it is zero.
func (q query) highest(by string) query {
	c := q.promQL[0]
	return query{
		fmt.Sprintf(`SELECT top(%[1]s, %[2]s, 20) AS %[1]s FROM (%[3]s) WHERE %[1]s > 0`, c.name, by, q.influxQL),
		[]column{{c.name, `topk(20, ` + c.expr + ` > 0)`}},
	}
}

// aPort joins a port's series in PromQL, whatever labels a later release adds to those of its text.
const aPort = "job, instance, device, port"

// Tags that identify a port, one of its priorities, and an owner's part of it.
const (
	byPort     = "host, device, port"
	byPriority = byPort + ", netdev, priority"
	byHolder   = byPort + ", attribution, " + owner
)
