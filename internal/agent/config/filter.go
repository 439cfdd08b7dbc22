package config

import (
	"errors"
	"maps"
	"slices"

	"github.com/rdmastat/rdmastat/internal/option"
	"github.com/rdmastat/rdmastat/pkg/metric"
)

// filterKeys are the keys of a [Filter].
type filterKeys struct {
	NamePass     []string            `toml:"namepass"`
	NameDrop     []string            `toml:"namedrop"`
	TagPass      map[string][]string `toml:"tagpass"`
	TagDrop      map[string][]string `toml:"tagdrop"`
	FieldInclude []string            `toml:"fieldinclude"`
	FieldExclude []string            `toml:"fieldexclude"`
}

// Filter chooses what an output gets, by Telegraf's rules. The zero Filter passes everything.
type Filter struct {
	Names            option.Filter
	fields           option.Filter
	tagPass, tagDrop tagGlobs
}

// tagGlobs has the patterns for each tag's value.
type tagGlobs map[string]option.Globs

func (g tagGlobs) matchAny(tags []metric.Tag) bool {
	return slices.ContainsFunc(tags, func(t metric.Tag) bool { return g[t.Key].Match(t.Value) })
}

func (k filterKeys) compile() (Filter, error) {
	var errs []error
	globs := func(key string, patterns []string) option.Globs {
		compiled, err := option.CompileGlobs(patterns)
		errs = append(errs, option.At(key, err))
		return compiled
	}
	byTag := func(key string, table map[string][]string) tagGlobs {
		compiled := tagGlobs{}
		for _, tag := range slices.Sorted(maps.Keys(table)) {
			compiled[tag] = globs(key+"."+tag, table[tag])
		}
		return compiled
	}
	f := Filter{
		Names:   option.Filter{Include: globs("namepass", k.NamePass), Exclude: globs("namedrop", k.NameDrop)},
		tagPass: byTag("tagpass", k.TagPass),
		tagDrop: byTag("tagdrop", k.TagDrop),
		fields: option.Filter{
			Include: globs("fieldinclude", k.FieldInclude), Exclude: globs("fieldexclude", k.FieldExclude),
		},
	}
	return f, errors.Join(errs...)
}

// BeyondNames reports whether the filter looks at tags or fields.
func (f Filter) BeyondNames() bool { return len(f.tagPass)+len(f.tagDrop) > 0 || !f.fields.Empty() }

// Apply returns what passes, and leaves the batch as it is.
func (f Filter) Apply(batch metric.Batch) metric.Batch {
	if !f.Names.Empty() || f.BeyondNames() {
		batch.Points, batch.Standing = f.choose(batch.Points), f.choose(batch.Standing)
	}
	return batch
}

func (f Filter) choose(points []metric.Point) []metric.Point {
	var chosen []metric.Point
	unwanted := func(field metric.Field) bool { return !f.fields.Pass(field.Key) }
	for _, p := range points {
		tagsPass := (len(f.tagPass) == 0 || f.tagPass.matchAny(p.Tags)) && !f.tagDrop.matchAny(p.Tags)
		if !tagsPass || !f.Names.Pass(p.Name) {
			continue
		}
		if !f.fields.Empty() {
			p.Fields = slices.DeleteFunc(slices.Clone(p.Fields), unwanted)
		}
		if len(p.Fields) > 0 {
			chosen = append(chosen, p)
		}
	}
	return chosen
}
