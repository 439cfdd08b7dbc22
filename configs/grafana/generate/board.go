package main

import (
	"github.com/grafana/grafana-foundation-sdk/go/cog"
	"github.com/grafana/grafana-foundation-sdk/go/common"
	"github.com/grafana/grafana-foundation-sdk/go/dashboard"
)

// database is the id of a Grafana data source plugin.
type database string

const (
	influxDB   database = "influxdb"
	prometheus database = "prometheus"
)

// pick returns the one of its arguments that is for this database.
func (db database) pick(forInfluxDB, forPrometheus string) string {
	if db == influxDB {
		return forInfluxDB
	}
	return forPrometheus
}

func (db database) hostUID() string  { return db.pick("rdmastat", "rdmastat-prometheus") }
func (db database) fleetUID() string { return db.hostUID() + "-fleet" }

// source names a data source variable.
type source string

const (
	metrics source = "metrics"
	owners  source = "owners"
)

func (db database) ref(s source) common.DataSourceRef {
	if db == prometheus {
		s = metrics // one scrape has both
	}
	return common.DataSourceRef{Type: new(string(db)), Uid: new("${" + string(s) + "}")}
}

// url leads to a dashboard, with the same time range and data sources.
func (db database) url(uid string) string {
	return "/d/" + uid + "?${__url_time_range}&${metrics:queryparam}" + db.pick("&${owners:queryparam}", "")
}

type board struct {
	uid, title string
	variables  []variable
	rows       []row
}

type row struct {
	title  string
	source source
	panels []panel
}

//nolint:staticcheck // Only the newest releases of Grafana import the schema that replaces this one.
func (b board) build(db database) (dashboard.Dashboard, error) {
	tag := "rdmastat-" + string(db)
	builder := dashboard.NewDashboardBuilder(b.title+db.pick("", " (Prometheus)")).
		Uid(b.uid).
		Tags([]string{"rdma", "rdmastat", tag}).
		Link(dashboard.NewDashboardLinkBuilder("RDMA").
			Type(dashboard.DashboardLinkTypeDashboards).Tags([]string{tag}).KeepTime(true).IncludeVars(true)).
		Time("now-1h", "now").
		Refresh("1m").
		Tooltip(dashboard.DashboardCursorSyncCrosshair).
		Variables(append(db.sources(), b.variables...))
	for _, r := range b.rows {
		builder.WithRow(dashboard.NewRowBuilder(r.title))
		for _, p := range r.panels {
			builder.WithPanel(p.builder(db, r.source))
		}
	}
	built, err := builder.Build()
	if err != nil {
		return built, err
	}
	for i, p := range built.Panels {
		if id := uint32(i + 1); p.Panel != nil {
			p.Panel.Id = &id
		} else {
			p.RowPanel.Id = id
		}
	}
	return built, built.Validate()
}

type variable = cog.Builder[dashboard.VariableModel]

func (db database) sources() []variable {
	sources := []variable{dashboard.NewDatasourceVariableBuilder(string(metrics)).Label("Metrics").Type(string(db))}
	if db == prometheus {
		return sources
	}
	return append(sources,
		dashboard.NewDatasourceVariableBuilder(string(owners)).Label("Owners").Type(string(db)).
			Description("Where rdma_owner and rdma_usage go. The same as Metrics, unless they have their own."),
		choice("fresh", "Fresh for", "1m", "30s,1m,2m,5m,15m").
			Description("How long a finding or firmware shows after its last point. Cover a poll and a flush."))
}

// lookup is a variable whose values come from the database.
func (db database) lookup(name, label string, s source, query string) *dashboard.QueryVariableBuilder {
	return dashboard.NewQueryVariableBuilder(name).Label(label).
		Datasource(db.ref(s)).
		Query(dashboard.StringOrMap{String: &query}).
		Refresh(dashboard.VariableRefreshOnTimeRangeChanged).
		Sort(dashboard.VariableSortAlphabeticalAsc)
}

func choice(name, label, first, values string) *dashboard.CustomVariableBuilder {
	current := dashboard.StringOrArrayOfString{String: &first}
	return dashboard.NewCustomVariableBuilder(name).Label(label).
		Values(dashboard.StringOrMap{String: &values}).
		Current(dashboard.VariableOption{Text: current, Value: current})
}

func ownerTag(first string) variable {
	return choice("owner", "Owners by", first, "comm,job_id,pod_name,pod_namespace,username").
		Description("One of the collector's owner_tags, and for traffic one of its usage_tags.")
}
