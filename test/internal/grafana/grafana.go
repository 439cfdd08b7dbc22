// Package grafana runs the shipped dashboards' queries on real servers. Grafana itself does not
// run, so this fills in the variables as it would, and gives both databases' answers one shape.
package grafana

import (
	"encoding/json"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// Dashboard is what the tests need of one.
type Dashboard struct {
	UID        string
	Panels     []Panel
	Templating struct{ List []Variable }
}

// Panel is any but a row's heading.
type Panel struct {
	Title, Type, Interval string
	Datasource            struct{ UID string }
	FieldConfig           struct{ Defaults struct{ NoValue string } }
	Targets               []Target
}

// Target is a query in InfluxQL, or an expression in PromQL.
type Target struct {
	RefID, Query, Expr string
	Range              bool
}

// Variable is one of a dashboard's.
type Variable struct {
	Name, Type, Query, AllValue string
	Datasource                  struct{ UID string }
	Current                     struct{ Value string }
	IncludeAll                  bool
}

// Load reads a dashboard of configs/grafana, for a test two folders below the checkout's root.
func Load(t testing.TB, uid string) Dashboard {
	t.Helper()
	text, err := os.ReadFile("../../configs/grafana/" + uid + ".json")
	require.NoError(t, err)
	var d Dashboard
	require.NoError(t, json.Unmarshal(text, &d))
	var panels []Panel
	for _, p := range d.Panels {
		if p.Type != "row" {
			panels = append(panels, p)
		}
	}
	d.Panels = panels
	return d
}

// Server is a database behind a data source.
type Server interface {
	// ask answers a panel whose variables have been filled in.
	ask(p Panel, from, to time.Time) ([]Row, error)
	// lookUp gives the values of such a variable.
	lookUp(v Variable, from, to time.Time) ([]string, error)
}

// View is a dashboard as it was opened.
type View struct {
	Dashboard
	// Options are the values that the database offers for each variable.
	Options map[string][]string

	t        testing.TB
	server   Server
	from, to time.Time
	values   map[string]string
	// verbatim are the values that Grafana does not escape: those of "All".
	verbatim map[string]bool
}

// Open shows the hour up to some time. A variable that is not chosen has its default or its first
// option, and a data source its variable's name.
func (d Dashboard) Open(t testing.TB, server Server, to time.Time, chosen map[string]string) *View {
	t.Helper()
	return d.OpenFor(t, server, to, time.Hour, chosen)
}

// OpenFor is Open with a time range of any length.
func (d Dashboard) OpenFor(t testing.TB, server Server, to time.Time, span time.Duration, chosen map[string]string) *View {
	t.Helper()
	v := &View{
		Dashboard: d, Options: map[string][]string{}, t: t, server: server, from: to.Add(-span), to: to,
		values: map[string]string{}, verbatim: map[string]bool{},
	}
	v.values["__to"], v.values["__range"] = fmt.Sprint(to.UnixMilli()), fmt.Sprint(span.Seconds(), "s")
	v.values["__from"] = fmt.Sprint(v.from.UnixMilli())
	v.values["timeFilter"] = fmt.Sprintf("time >= %dms and time <= %dms", v.from.UnixMilli(), to.UnixMilli())
	for _, variable := range d.Templating.List {
		value, isChosen := chosen[variable.Name]
		var options []string
		if variable.Type == "query" {
			variable.Query, variable.Datasource.UID = v.fill(variable.Query), v.fill(variable.Datasource.UID)
			var err error
			options, err = server.lookUp(variable, v.from, to)
			require.NoError(t, err)
			v.Options[variable.Name] = options
		}
		switch {
		case isChosen:
		case variable.Type == "datasource":
			value = variable.Name
		case variable.AllValue != "":
			value, v.verbatim[variable.Name] = variable.AllValue, true
		case variable.IncludeAll:
			value, v.verbatim[variable.Name] = anyOf(options), true
		case len(options) > 0:
			value = options[0]
		default:
			value = variable.Current.Value
		}
		v.values[variable.Name] = value
	}
	return v
}

// Show runs the queries of the panel with some title.
func (v *View) Show(title string) []Row {
	v.t.Helper()
	for _, p := range v.Panels {
		if p.Title != title {
			continue
		}
		if p.Interval != "" {
			step, err := time.ParseDuration(p.Interval)
			require.NoError(v.t, err)
			// For rates, Grafana takes a panel's least interval for the time between scrapes.
			v.values["__interval"], v.values["__rate_interval"] = p.Interval, fmt.Sprint(4*step.Seconds(), "s")
		}
		var targets []Target
		for _, target := range p.Targets {
			target.Query, target.Expr = v.fill(target.Query), v.fill(target.Expr)
			targets = append(targets, target)
		}
		p.Targets, p.Datasource.UID = targets, v.fill(p.Datasource.UID)
		rows, err := v.server.ask(p, v.from, v.to)
		require.NoError(v.t, err, title)
		return rows
	}
	require.FailNow(v.t, "no such panel", title)
	return nil
}

var (
	reference    = regexp.MustCompile(`\$(\w+)|\$\{(\w+)(?::(\w+))?\}`)
	regexSpecial = regexp.MustCompile(`[\\^$*+?.()|[\]{}/]`)
)

// anyOf spells several values in the format regex.
func anyOf(values []string) string {
	var escaped []string
	for _, value := range values {
		escaped = append(escaped, regexSpecial.ReplaceAllString(value, `\$0`))
	}
	return "(" + strings.Join(escaped, "|") + ")"
}

// fill replaces the variables, and like Grafana leaves alone what names none.
func (v *View) fill(text string) string {
	return reference.ReplaceAllStringFunc(text, func(match string) string {
		parts := reference.FindStringSubmatch(match)
		name, format := parts[1]+parts[2], parts[3]
		value, known := v.values[name]
		switch {
		case !known:
			return match
		case format == "" || v.verbatim[name]:
			return value
		case format == "regex":
			return regexSpecial.ReplaceAllString(value, `\$0`)
		case format == "doublequote":
			return `"` + strings.ReplaceAll(value, `"`, `\"`) + `"`
		}
		require.FailNow(v.t, "unknown format", match)
		return ""
	})
}
