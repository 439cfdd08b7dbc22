package main

import (
	"cmp"
	"slices"

	"github.com/grafana/grafana-foundation-sdk/go/cog"
	"github.com/grafana/grafana-foundation-sdk/go/cog/variants"
	"github.com/grafana/grafana-foundation-sdk/go/common"
	"github.com/grafana/grafana-foundation-sdk/go/dashboard"
	"github.com/grafana/grafana-foundation-sdk/go/stat"
	"github.com/grafana/grafana-foundation-sdk/go/table"
	"github.com/grafana/grafana-foundation-sdk/go/timeseries"
)

type kind int

const (
	list kind = iota
	number
	graph
)

// panel is one question, as both databases are asked it.
type panel struct {
	kind         kind
	title, about string
	// width is out of 24.
	width uint32
	// unit is that of a number or a graph, or of a list's numbers.
	unit string
	// step is the least time between a graph's points, if not a minute.
	step string
	// legend lists the tags that name a graph's lines.
	legend []string
	// bound is for a graph whose lines can include traffic that is with_system.
	bound bool
	// timed is for a list whose rows' time says something.
	timed bool
	query
	// more are further lines of a graph.
	more []query
}

type query struct {
	influxQL string
	promQL   []column
}

// column is an expression, under the name that the InfluxQL gives the same values.
type column struct{ name, expr string }

const none = "none"

func (p panel) builder(db database, s source) cog.Builder[dashboard.Panel] {
	switch p.kind {
	case number:
		return stat.NewPanelBuilder().Title(p.title).Description(p.about).Span(p.width).Height(4).
			Datasource(db.ref(s)).Targets(p.targets(db)).
			Unit(p.unit).NoValue("0").
			ReduceOptions(common.NewReduceDataOptionsBuilder().Calcs([]string{"lastNotNull"})).
			Orientation(common.VizOrientationAuto).
			GraphMode(common.BigValueGraphModeNone).
			ColorMode(common.BigValueColorModeNone)
	case graph:
		g := timeseries.NewPanelBuilder().Title(p.title).Description(p.about).Span(p.width).Height(8).
			Datasource(db.ref(s)).Targets(p.targets(db)).
			Interval(cmp.Or(p.step, "1m")).Unit(p.unit).Min(0).NoValue(none).
			Legend(common.NewVizLegendOptionsBuilder().
				ShowLegend(true).DisplayMode(common.LegendDisplayModeList).Placement(common.LegendPlacementBottom))
		if p.bound {
			g.WithTransformation(p.markBounds())
		}
		return g
	default:
		return p.table(db, s)
	}
}

// markBounds adds "at most" to the name of each line that is with_system, or that is a sum over all attributions.
func (p panel) markBounds() dashboard.DataTransformerConfig {
	lines := `(.*)`
	if slices.Contains(p.legend, "attribution") {
		lines = `(.* with_system .*)`
	}
	return dashboard.DataTransformerConfig{
		Id: "renameByRegex", Options: map[string]string{"regex": "^" + lines + "$", "renamePattern": "$1 (at most)"},
	}
}

// targets has untyped queries, since the SDK has no type for InfluxQL.
func (p panel) targets(db database) []cog.Builder[variants.Dataquery] {
	format, legend := "time_series", ""
	if p.kind == list {
		format = "table"
	}
	for _, tag := range p.legend {
		legend += db.pick("$tag_"+tag, "{{"+tag+"}}") + " "
	}
	var targets []cog.Builder[variants.Dataquery]
	add := func(target variants.UnknownDataquery) {
		targets = append(targets, variants.NewUnknownDataqueryBuilderFromObject(target))
	}
	for _, q := range append([]query{p.query}, p.more...) {
		if db == influxDB {
			add(variants.UnknownDataquery{
				"refId": q.promQL[0].name, "rawQuery": true, "resultFormat": format, "alias": legend + "$col",
				"query": q.influxQL,
			})
			continue
		}
		for _, c := range q.promQL {
			add(variants.UnknownDataquery{
				"refId": c.name, "format": format, "legendFormat": legend + c.name, "expr": c.expr,
				"instant": p.kind != graph, "range": p.kind == graph,
			})
		}
	}
	return targets
}

type organize struct {
	Exclude map[string]bool   `json:"excludeByName"`
	Rename  map[string]string `json:"renameByName"`
}

func (p panel) table(db database, s source) *table.PanelBuilder {
	t := table.NewPanelBuilder().Title(p.title).Description(p.about).Span(p.width).Height(8).
		Datasource(db.ref(s)).Targets(p.targets(db)).
		Filterable(true).NoValue(none)

	columns := organize{map[string]bool{"Time": true}, map[string]string{}}
	switch {
	case db == influxDB && p.timed:
		columns = organize{map[string]bool{"silent": true}, map[string]string{"Time": "last_seen"}}
	case db == prometheus:
		t.WithTransformation(dashboard.DataTransformerConfig{Id: "merge", Options: struct{}{}})
		for _, c := range p.promQL {
			columns.Rename["Value #"+c.name] = c.name
		}
		columns.Rename["Value"] = p.promQL[0].name // as Grafana names that of a single query
	}
	t.WithTransformation(dashboard.DataTransformerConfig{Id: "organize", Options: columns})

	if p.unit != "" {
		t.OverrideByFieldType("number", property("unit", p.unit))
	}
	toHost := db.url(db.hostUID()) + "&var-host=${__value.raw:percentencode}"
	return t.
		OverrideByName("host", property("links", []link{{"This host", toHost}})).
		OverrideByName("status", property("mappings", []dashboard.ValueMap{verdicts()})).
		OverrideByRegexp("/^(since|last_seen)$/", property("unit", "dateTimeAsIso"))
}

type link struct {
	Title string `json:"title"`
	URL   string `json:"url"`
}

func property[T any](id string, value T) []dashboard.DynamicConfigValue {
	return []dashboard.DynamicConfigValue{{Id: id, Value: value}}
}

func verdicts() dashboard.ValueMap {
	return dashboard.ValueMap{Type: dashboard.MappingTypeValueToText, Options: map[string]dashboard.ValueMappingResult{
		"0": {Text: new("OK")}, "1": {Text: new("WARNING")}, "2": {Text: new("CRITICAL")}, "3": {Text: new("UNKNOWN")},
	}}
}
