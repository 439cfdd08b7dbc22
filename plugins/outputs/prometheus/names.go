package prometheus

import (
	"cmp"
	"strings"

	"github.com/rdmastat/rdmastat/internal/schema"
	"github.com/rdmastat/rdmastat/pkg/metric"
)

// rawNameLabel holds a field's own name wherever the metric's name does not spell it.
// So "a b" and "a,b" stay apart, and neither depends on whether the host has the other.
const rawNameLabel = "raw_name"

// source is a number of a measurement, or all of its strings.
type source struct {
	measurement, field string
	kind               metric.Kind
	texts              bool
}

// naming says how a source is served.
type naming struct {
	source
	name    string
	header  string  // the family's first lines
	divisor float64 // to the base unit
	exact   bool    // the name spells the source
}

func newNaming(from source) *naming {
	if from.texts {
		name := from.measurement + "_info"
		n := naming{source: from, name: sanitize(name), exact: sanitize(name) == name, divisor: 1}
		return n.withHelp("The texts of " + from.measurement + ", as labels. Always 1.")
	}
	field, divisor, help := inBaseUnit(from)
	name := from.measurement + "_" + field
	n := naming{source: from, name: sanitize(name), exact: sanitize(name) == name, divisor: divisor}
	if from.kind == metric.Counter {
		stem, hadSuffix := strings.CutSuffix(n.name, "_total")
		n.name, n.exact = stem+"_total", n.exact && !hadSuffix
	}
	return n.withHelp(cmp.Or(help, schema.Help(from.measurement, from.field),
		"A value of "+from.measurement+", under the name and in the unit that the driver gives it."))
}

func (n naming) withHelp(help string) *naming {
	n.header = spellHeader(n.name, help, n.kind)
	return &n
}

// rawName is the label that sets a source apart from others of the same name.
func (n *naming) rawName() metric.Tag {
	return metric.Tag{Key: rawNameLabel, Value: cmp.Or(n.field, n.measurement)}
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
