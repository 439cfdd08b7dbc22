package points

import (
	"slices"
	"strings"
	"time"

	"github.com/rdmastat/rdmastat/internal/schema"
	"github.com/rdmastat/rdmastat/pkg/metric"
)

// This file holds every point to the rules in docs/reference/metrics.md, so that no backend has to.

// conform gives a point the common tags, and names that every output can hold. It reports whether
// anything is left.
func (t *tagger) conform(p metric.Point, common []metric.Tag, at time.Time) (metric.Point, bool) {
	p.Name, p.Time = metric.Clean(p.Name), at
	m, own := schema.Lookup(p.Name), withoutTimeTag(p.Tags)
	if m.About != "" {
		p.Kind = m.Kind
	}
	// A driver's counter yields to a user's tag, on any device. Our own names do not.
	driversNames := m.About != "" && len(m.Fields) == 0
	fields := conformFields(p.Fields, func(key string) bool {
		return schema.IsReserved(key) || hasTag(own, key) || key == "port_role" && hasTag(common, key) ||
			driversNames && t.users[key]
	})
	common = t.renameUsers(common, func(key string) bool {
		return hasTag(own, key) || hasField(fields, key) || declares(m, key)
	})
	p.Tags, p.Fields = withTags(common, own...), fields
	return p, p.Name != "" && len(p.Fields) > 0
}

// declares reports whether a measurement has a tag or field of a name, though a point may lack it.
func declares(m *metric.Measurement, key string) bool {
	if counted, ok := strings.CutSuffix(key, schema.RateSuffix); ok && m.Name == schema.Rates {
		return declares(schema.Lookup(schema.Traffic), counted)
	}
	isField := func(f metric.FieldInfo) bool { return f.Name == key }
	return slices.Contains(m.Tags, key) || slices.ContainsFunc(m.Fields, isField)
}

// renameUsers lengthens the names of the user's tags that are also ours. It changes only a copy.
func (t *tagger) renameUsers(tags []metric.Tag, isOurs func(key string) bool) []metric.Tag {
	clashes := func(tag metric.Tag) bool { return t.users[tag.Key] && isOurs(tag.Key) }
	if len(t.users) == 0 || !slices.ContainsFunc(tags, clashes) {
		return tags
	}
	renamed := slices.Clone(tags)
	for i, tag := range tags {
		if clashes(tag) {
			renamed[i].Key = freeKey(tag.Key, func(key string) bool { return isOurs(key) || hasTag(renamed, key) })
		}
	}
	metric.SortTags(renamed)
	return renamed
}

// withoutTimeTag renames a backend's tag that InfluxDB reserves.
func withoutTimeTag(tags []metric.Tag) []metric.Tag {
	i := slices.IndexFunc(tags, func(tag metric.Tag) bool { return tag.Key == "time" })
	if i < 0 {
		return tags
	}
	renamed := slices.Clone(tags)
	renamed[i].Key = freeKey("time", func(key string) bool { return hasTag(tags, key) })
	return withoutTimeTag(renamed)
}

func hasField(fields []metric.Field, key string) bool {
	return slices.ContainsFunc(fields, func(f metric.Field) bool { return f.Key == key })
}

func hasTag(tags []metric.Tag, key string) bool {
	return slices.ContainsFunc(tags, func(tag metric.Tag) bool { return tag.Key == key })
}

// freeKey cleans a name, and lengthens it until it is not taken.
func freeKey(name string, taken func(string) bool) string {
	key := metric.Clean(name)
	for taken(key) {
		key += "_"
	}
	return key
}

// conformFields keeps the first of each name, drops what is no number, and renames the fields
// whose names are taken. It changes only a copy.
func conformFields(fields []metric.Field, taken func(string) bool) []metric.Field {
	unfit := func(f metric.Field) bool { return !f.Finite() || freeKey(f.Key, taken) != f.Key }
	if !slices.ContainsFunc(fields, unfit) && !repeatsKey(fields) {
		return fields
	}
	kept := make([]metric.Field, 0, len(fields))
	used := make(map[string]bool, len(fields))
	for _, f := range fields {
		if !used[f.Key] && f.Finite() {
			kept, used[f.Key] = append(kept, f), true
		}
	}
	for i, f := range kept {
		key := freeKey(f.Key, func(key string) bool { return taken(key) || key != f.Key && used[key] })
		kept[i].Key, used[key] = key, true
	}
	return kept
}

// repeatsKey may also say so of a long list that is not sorted, which is cheaper than finding out.
func repeatsKey(fields []metric.Field) bool {
	const short = 32
	for i := 1; i < len(fields); i++ {
		if len(fields) <= short && hasField(fields[:i], fields[i].Key) {
			return true
		}
		if len(fields) > short && fields[i-1].Key >= fields[i].Key {
			return true
		}
	}
	return false
}
