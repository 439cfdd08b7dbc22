package main

import (
	"github.com/grafana/grafana-foundation-sdk/go/cog"
	"github.com/grafana/grafana-foundation-sdk/go/cog/variants"
	"github.com/grafana/grafana-foundation-sdk/go/common"
	"github.com/grafana/grafana-foundation-sdk/go/dashboard"
	"github.com/grafana/grafana-foundation-sdk/go/stat"
	"github.com/grafana/grafana-foundation-sdk/go/table"
	"github.com/grafana/grafana-foundation-sdk/go/timeseries"
)

// present is how far back the panels of the present state look.
const present = "5m"

// source names a data source variable.
type source string

const (
	metrics source = "metrics"
	owners  source = "owners"
)

func (s source) ref() common.DataSourceRef {
	return common.DataSourceRef{Type: new("influxdb"), Uid: new("${" + string(s) + "}")}
}

// target is a raw InfluxQL query, for which the SDK has no type.
func target(format, alias, query string) cog.Builder[variants.Dataquery] {
	return variants.NewUnknownDataqueryBuilderFromObject(variants.UnknownDataquery{
		"refId": "A", "rawQuery": true, "resultFormat": format, "alias": alias, "query": query,
	})
}

func number(title, query string) *stat.PanelBuilder {
	return stat.NewPanelBuilder().Title(title).Span(6).Height(4).
		Datasource(metrics.ref()).WithTarget(target("time_series", "", query)).
		TimeFrom(present).
		ReduceOptions(common.NewReduceDataOptionsBuilder().Calcs([]string{"lastNotNull"})).
		Orientation(common.VizOrientationAuto).
		GraphMode(common.BigValueGraphModeNone).
		ColorMode(common.BigValueColorModeNone)
}

// faults is a number that should be zero.
func faults(title, query string) *stat.PanelBuilder {
	return number(title, query).
		ColorMode(common.BigValueColorModeValue).
		Thresholds(dashboard.NewThresholdsConfigBuilder().
			Mode(dashboard.ThresholdsModeAbsolute).
			Steps([]dashboard.Threshold{{Color: "green"}, {Color: "red", Value: new(1.0)}}))
}

func graph(title, unit, alias, query string) *timeseries.PanelBuilder {
	return timeseries.NewPanelBuilder().Title(title).Span(12).Height(8).
		Datasource(metrics.ref()).WithTarget(target("time_series", alias, query)).
		Interval("1m").Unit(unit).Min(0).
		Legend(common.NewVizLegendOptionsBuilder().
			ShowLegend(true).DisplayMode(common.LegendDisplayModeList).Placement(common.LegendPlacementBottom))
}

func list(title, query string) *table.PanelBuilder {
	return table.NewPanelBuilder().Title(title).Span(8).Height(8).
		Datasource(metrics.ref()).WithTarget(target("table", "", query)).
		Filterable(true).
		WithTransformation(dashboard.DataTransformerConfig{
			Id:      "organize",
			Options: map[string]map[string]bool{"excludeByName": {"Time": true}},
		})
}

func unit(name string) []dashboard.DynamicConfigValue {
	return []dashboard.DynamicConfigValue{{Id: "unit", Value: name}}
}
