package docs_test

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rdmastat/rdmastat/internal/host/vendors"
	"github.com/rdmastat/rdmastat/internal/schema"
	"github.com/rdmastat/rdmastat/pkg/collector"
	"github.com/rdmastat/rdmastat/pkg/metric"
	_ "github.com/rdmastat/rdmastat/plugins/backends/all" // for their descriptions
)

var update = flag.Bool("update", false, "rewrite the generated parts of the docs")

func TestGeneratedPartsAreCurrent(t *testing.T) {
	type part struct{ file, name, text string }
	parts := []part{
		{"reference/metrics.md", "measurements", measurements()},
		{"reference/drivers.md", "drivers", drivers()},
		{"reference/drivers.md", "faults", faults()},
		{"reference/drivers.md", "pause", pause()},
		{"../plugins/backends/kmsg/README.md", "reasons", reasons()},
	}
	for _, p := range collector.Plugins() {
		if len(p.Measurements) > 0 {
			parts = append(parts, part{"../plugins/backends/" + p.Name + "/README.md", "measurements", listing(p)})
		}
	}
	for _, part := range parts {
		page, err := os.ReadFile(part.file)
		require.NoError(t, err)
		start, end := "<!-- generated: "+part.name+" -->\n", "<!-- end -->"
		before, rest, found := strings.Cut(string(page), start)
		require.True(t, found, "%s lacks %s", part.file, start)
		current, after, _ := strings.Cut(rest, end)
		if *update {
			require.NoError(t, os.WriteFile(part.file, []byte(before+start+part.text+end+after), 0o644))
		} else {
			assert.Equal(t, part.text, current, "run go test ./docs -update")
		}
	}
}

func code(names []string) string {
	if len(names) == 0 {
		return ""
	}
	return "`" + strings.Join(names, "`, `") + "`"
}

func measurements() string {
	var b strings.Builder
	described := slices.Clone(schema.Core())
	for _, p := range collector.Plugins() {
		described = append(described, slices.DeleteFunc(slices.Clone(p.Measurements), func(m metric.Measurement) bool { return m.About == "" })...)
	}
	for _, own := range described {
		m := schema.Lookup(own.Name) // with the fields that backends add
		fmt.Fprintf(&b, "\n### %s\n\n%s. %s", m.Name, map[metric.Kind]string{metric.Counter: "Counters", metric.Gauge: "Gauges"}[m.Kind], m.About)
		if len(m.Tags) > 0 {
			fmt.Fprintf(&b, " Further tags: %s.", code(m.Tags))
		}
		if len(m.Fields) > 0 {
			b.WriteString("\n\n| Field | Unit | Source | Meaning |\n|---|---|---|---|")
		}
		for _, f := range m.Fields {
			fmt.Fprintf(&b, "\n| `%s` | %s | %s | %s |", f.Name, f.Unit, f.Source, strings.TrimSuffix(f.Help, "."))
		}
		b.WriteString("\n")
	}
	return b.String() + "\n"
}

// listing links a backend's README to the manual's tables.
func listing(p collector.Plugin) string {
	var links []string
	for _, m := range p.Measurements {
		if m.About != "" {
			links = append(links, fmt.Sprintf("[`%s`](../../../docs/reference/metrics.md#%[1]s)", m.Name))
		}
	}
	return "\nIts own measurements: " + strings.Join(links, ", ") + ".\n\n"
}

func reasons() string {
	var b strings.Builder
	b.WriteString("\n| From | Reasons |\n|---|---|\n")
	others := []vendors.Driver{{Name: "Any card or bridge", Log: vendors.CoreLog}, {Name: "No key", Log: vendors.UnkeyedLog}}
	for _, d := range slices.Concat(vendors.Drivers, others) {
		var names []string
		for _, p := range d.Log {
			name := "`" + string(p.Reason) + "`"
			if p.Effect == vendors.Fatal {
				name = "**" + name + "**"
			}
			names = append(names, name)
		}
		if slices.Sort(names); len(names) > 0 {
			fmt.Fprintf(&b, "| %s | %s |\n", d.Name, strings.Join(slices.Compact(names), ", "))
		}
	}
	return b.String() + "\n"
}

func drivers() string {
	var b strings.Builder
	rows := func(name string, mappings []vendors.Mapping) {
		for _, m := range mappings {
			sources := strings.NewReplacer("+", "` + `", "-", "` − `").Replace(strings.Join(m.Sources, "` or `"))
			fmt.Fprintf(&b, "| %s | `%s` | `%s` |\n", name, m.Field, sources)
			name = ""
		}
	}
	b.WriteString("\n| Driver | Field | Source |\n|---|---|---|\n")
	rows("standard", vendors.Driver{}.Mappings())
	for _, d := range vendors.Drivers {
		if d.Name != "bng_re" { // it has the rows of bnxt_re
			rows(strings.Replace(d.Name, "bnxt_re", "bnxt_re, bng_re", 1), d.Traffic)
		}
	}
	b.WriteString("\n| `driver` | `vendor` | Bound driver | In `rdma_hw_gauges` |\n|---|---|---|---|\n")
	for _, d := range vendors.Drivers {
		fmt.Fprintf(&b, "| %s | %s | %s | %s |\n", d.Name, d.Vendor, code(d.Bound), code(d.Gauges))
	}
	return b.String() + "\n"
}

func faults() string {
	var b strings.Builder
	b.WriteString("\n| Kind | In `rdma_traffic` | Raw counters |\n|---|---|---|\n")
	for kind := metric.BitErrors; kind <= metric.Relayed; kind++ {
		var fields, raw []string
		for field := range schema.TrafficFields {
			if field.Fault() == kind {
				fields = append(fields, field.String())
			}
		}
		add := func(owner string, faults map[string]metric.Fault) {
			names := slices.DeleteFunc(slices.Sorted(maps.Keys(faults)), func(name string) bool { return faults[name] != kind })
			if len(names) > 0 {
				raw = append(raw, owner+" "+code(names))
			}
		}
		add("standard", vendors.StandardFaults)
		for _, d := range vendors.Drivers {
			add(d.Name, d.Faults)
		}
		add("ethtool", vendors.EthtoolFaults)
		fmt.Fprintf(&b, "| `%v` | %s | %s |\n", kind, code(fields), strings.Join(raw, "; "))
	}
	return b.String() + "\n"
}

func pause() string {
	var b strings.Builder
	b.WriteString("\n| Netdev driver | Field | For a priority | For `global` |\n|---|---|---|---|\n")
	declared := schema.Lookup("rdma_pause").Fields // rx and tx of each PauseField
	for _, p := range vendors.Pauses {
		fmt.Fprintf(&b, "| %s | `X_%s` | %s | %s |\n", p.Driver, strings.TrimPrefix(declared[2*p.Field].Name, "rx_"),
			code(strings.Fields(p.Priority)), code(strings.Fields(p.Global)))
	}
	return b.String() + "\nBy default `rdma_ethtool` holds " + code(vendors.EthtoolCounters) + ".\n\n"
}

func TestLinksLeadSomewhere(t *testing.T) {
	var pages []string
	for _, pattern := range []string{"*.md", "*/*.md", "../*.md", "../plugins/*/*/README.md"} {
		found, err := filepath.Glob(pattern)
		require.NoError(t, err)
		require.NotEmpty(t, found, pattern)
		pages = append(pages, found...)
	}
	link, heading := regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]*))?\)`), regexp.MustCompile(`(?m)^#+ (.*)`)
	for _, page := range pages {
		text, err := os.ReadFile(page)
		require.NoError(t, err)
		for _, match := range link.FindAllStringSubmatch(string(text), -1) {
			target := page
			if match[1] != "" {
				target = filepath.Join(filepath.Dir(page), match[1])
			}
			_, err := os.Stat(target)
			if !assert.NoError(t, err, page) || match[2] == "" {
				continue
			}
			content, err := os.ReadFile(target)
			require.NoError(t, err)
			var anchors []string
			for _, h := range heading.FindAllStringSubmatch(string(content), -1) {
				anchors = append(anchors, strings.ReplaceAll(regexp.MustCompile(`[^\w -]`).ReplaceAllString(strings.ToLower(h[1]), ""), " ", "-"))
			}
			assert.Contains(t, anchors, match[2], "%s links to %s", page, target)
		}
	}
}
