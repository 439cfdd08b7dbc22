package prometheus

import (
	"cmp"
	"maps"
	"strconv"
	"strings"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/rdmastat/rdmastat/internal/schema"
	"github.com/rdmastat/rdmastat/pkg/metric"
)

// rawNameLabel holds a field's own name wherever the metric's name does not spell it.
// So "a b" and "a,b" stay apart, and neither depends on whether the host has the other.
const rawNameLabel = "raw_name"

// family is what all series of one name have in common.
type family struct {
	name, help string
	kind       prometheus.ValueType
}

// naming says how one field of one measurement is served.
type naming struct {
	family      family
	divisor     float64      // to the base unit
	distinction []metric.Tag // what sets it apart from other fields in the family
}

type source struct{ measurement, field string }

// families holds the names that a scrape has given out.
type families map[string]*claim

type claim struct {
	family family
	plain  source // the field that goes without rawNameLabel
}

func (fs families) number(p metric.Point, field string) naming {
	from := source{p.Name, field}
	name, divisor, help := inBaseUnit(from)
	f := family{name: sanitize(p.Name + "_" + name), kind: prometheus.GaugeValue}
	exact := f.name == p.Name+"_"+name
	if p.Kind == metric.Counter {
		stem, hadSuffix := strings.CutSuffix(f.name, "_total")
		f.name, f.kind, exact = stem+"_total", prometheus.CounterValue, exact && !hadSuffix
	}
	f.help = cmp.Or(help, schema.Help(p.Name, field),
		"A value of "+p.Name+", under the name and in the unit that the driver gives it.")
	n := fs.claim(f, from, exact)
	n.divisor = divisor
	return n
}

func (fs families) info(p metric.Point) naming {
	f := family{
		name: sanitize(p.Name + "_info"),
		help: "The texts of " + p.Name + ", as labels. Always 1.", kind: prometheus.GaugeValue,
	}
	return fs.claim(f, source{measurement: p.Name}, f.name == p.Name+"_info")
}

// claim joins a family. Even exact names can meet, as field b_c of measurement a and field c
// of measurement a_b do; then the later one gets the label.
func (fs families) claim(f family, from source, exact bool) naming {
	c := fs[f.name]
	if c == nil {
		c = &claim{family: f}
		fs[f.name] = c
	}
	if exact && (c.plain == source{} || c.plain == from) {
		c.plain = from
		return naming{family: c.family}
	}
	return naming{
		family: c.family, distinction: []metric.Tag{{Key: rawNameLabel, Value: cmp.Or(from.field, from.measurement)}},
	}
}

// inBaseUnit renames the fields of ours that are not in seconds or bytes, as Prometheus wants
// them. It gives help only for those. A driver's own counters are never scaled.
func inBaseUnit(s source) (name string, divisor float64, help string) {
	if unit, ok := schema.Lookup(s.measurement).BaseUnits[s.field]; ok {
		return unit.Name, unit.Divisor, unit.Help
	}
	return s.field, 1, ""
}

// sanitize keeps to the characters that every version of Prometheus takes in a name.
func sanitize(s string) string {
	if s == "" || '0' <= s[0] && s[0] <= '9' {
		s = "_" + s
	}
	return strings.Map(func(r rune) rune {
		if 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' {
			return r
		}
		return '_'
	}, s)
}

type labels map[string]string

// with returns the labels and more. Keys that sanitize alike are numbered in their order.
func (l labels) with(tags ...metric.Tag) labels {
	if len(tags) == 0 {
		return l
	}
	all := make(labels, len(l)+len(tags))
	maps.Copy(all, l)
	for _, t := range tags {
		stem := sanitize(t.Key)
		if strings.HasPrefix(stem, "__") { // reserved for Prometheus itself
			stem = "tag" + stem
		}
		key := stem
		for n := 2; all[key] != ""; n++ {
			key = stem + "_" + strconv.Itoa(n)
		}
		if t.Value != "" {
			all[key] = t.Value
		}
	}
	return all
}
