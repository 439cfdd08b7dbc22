// Command generate prints the Grafana dashboard. "make dashboard" saves it as ../rdmastat.json.
package main

import (
	"encoding/json"
	"fmt"
	"io"
	"log"
	"os"

	"github.com/grafana/grafana-foundation-sdk/go/cog"
	"github.com/grafana/grafana-foundation-sdk/go/dashboard"
)

func main() {
	if err := write(os.Stdout); err != nil {
		log.Fatal(err)
	}
}

func write(w io.Writer) error {
	//nolint:staticcheck // Only the newest releases of Grafana import the schema that replaces this one.
	board := dashboard.NewDashboardBuilder("RDMA").
		Uid("rdmastat").
		Tags([]string{"rdma", "rdmastat"}).
		Time("now-1h", "now").
		Refresh("1m").
		Tooltip(dashboard.DashboardCursorSyncCrosshair).
		Variables(variables())
	for _, row := range []row{fleet(), host(), congestion(), jobs()} {
		board.WithRow(dashboard.NewRowBuilder(row.title))
		for _, panel := range row.panels {
			board.WithPanel(panel)
		}
	}
	built, err := board.Build()
	if err != nil {
		return fmt.Errorf("building the dashboard: %w", err)
	}
	for i, p := range built.Panels {
		if id := uint32(i + 1); p.Panel != nil {
			p.Panel.Id = &id
		} else {
			p.RowPanel.Id = id
		}
	}
	if err := built.Validate(); err != nil {
		return fmt.Errorf("checking the dashboard: %w", err)
	}
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	return encoder.Encode(built)
}

type row struct {
	title  string
	panels []cog.Builder[dashboard.Panel]
}

func variables() []cog.Builder[dashboard.VariableModel] {
	text := func(s string) dashboard.StringOrMap { return dashboard.StringOrMap{String: &s} }
	comm := dashboard.StringOrArrayOfString{String: new("comm")}
	return []cog.Builder[dashboard.VariableModel]{
		dashboard.NewDatasourceVariableBuilder(string(metrics)).Label("Metrics").Type("influxdb"),
		dashboard.NewDatasourceVariableBuilder(string(owners)).Label("Owners").Type("influxdb").
			Description("Where rdma_owner goes. The same as Metrics, unless it has a database of its own."),
		dashboard.NewQueryVariableBuilder("host").Label("Host").
			Datasource(metrics.ref()).
			Query(text(`SHOW TAG VALUES FROM rdma_collector WITH KEY = host`)).
			Refresh(dashboard.VariableRefreshOnDashboardLoad).
			Sort(dashboard.VariableSortAlphabeticalAsc),
		dashboard.NewCustomVariableBuilder("owner").Label("Owners by").
			Description("One of the collector's owner_tags.").
			Values(text("comm,job_id,pod_name,pod_namespace,username")).
			Current(dashboard.VariableOption{Text: comm, Value: comm}),
	}
}
