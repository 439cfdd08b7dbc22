package collector

import (
	"errors"
	"hash/maphash"
	"math"
	"slices"
	"time"

	"github.com/rdmastat/rdmastat/internal/schema"
	"github.com/rdmastat/rdmastat/pkg/metric"
)

// This file holds every point to the rules in docs/metrics.md, so that no backend has to.

// conform gives a backend's point the common tags, and names that every output can hold. It
// reports whether anything is left.
func (t *tagger) conform(p metric.Point, common []metric.Tag, at time.Time) (metric.Point, bool) {
	own := p.Tags
	p.Name, p.Time, p.Tags = metric.Clean(p.Name), at, withTags(common, t.conformTags(own, common)...)
	m := schema.Lookup(p.Name)
	if m.About != "" {
		p.Kind = m.Kind
	}
	driversNames := m.About != "" && len(m.Fields) == 0
	p.Fields = conformFields(p.Fields, func(key string) bool {
		return hasTag(own, key) || t.isTaken(key, p.Tags, driversNames)
	})
	return p, p.Name != "" && len(p.Fields) > 0
}

// conformTags renames a backend's tags that InfluxDB reserves, or that the user has in this point.
func (t *tagger) conformTags(own, common []metric.Tag) []metric.Tag {
	taken := func(key string) bool { return key == "time" || t.fixed[key] && hasTag(common, key) }
	if !slices.ContainsFunc(own, func(tag metric.Tag) bool { return taken(tag.Key) }) {
		return own
	}
	renamed := slices.Clone(own)
	for i, tag := range renamed {
		for key := tag.Key; taken(key) || key != tag.Key && hasTag(own, key); {
			key += "_"
			renamed[i].Key = key
		}
	}
	return renamed
}

// isTaken reports whether a name is unfit for a field: InfluxDB reserves "time", and refuses or
// renames a field that is also a tag. A driver's counter yields to a user's tag on any device.
func (t *tagger) isTaken(key string, tags []metric.Tag, driversName bool) bool {
	return key == "" || key == "time" || schema.IsCommonTag(key) || hasTag(tags, key) || driversName && t.fixed[key]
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
	unfit := func(f metric.Field) bool { return !isFinite(f) || freeKey(f.Key, taken) != f.Key }
	if !slices.ContainsFunc(fields, unfit) && !repeatsKey(fields) {
		return fields
	}
	kept := make([]metric.Field, 0, len(fields))
	used := make(map[string]bool, len(fields))
	for _, f := range fields {
		if !used[f.Key] && isFinite(f) {
			kept, used[f.Key] = append(kept, f), true
		}
	}
	for i, f := range kept {
		key := freeKey(f.Key, func(key string) bool { return taken(key) || key != f.Key && used[key] })
		kept[i].Key, used[key] = key, true
	}
	return kept
}

func isFinite(f metric.Field) bool { return !math.IsNaN(f.Float()) && !math.IsInf(f.Float(), 0) }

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

// seriesIndex finds the points of a poll that have the same measurement and tags.
type seriesIndex struct {
	hash maphash.Hash
	seen map[uint64]*metric.Point
}

// add returns the earlier point of the same series, or nil if p is the first.
func (x *seriesIndex) add(p *metric.Point) *metric.Point {
	x.hash.Reset()
	x.hash.WriteString(p.Name)
	for _, tag := range p.Tags {
		x.hash.WriteByte(0)
		x.hash.WriteString(tag.Value)
	}
	for sum := x.hash.Sum64(); ; sum++ {
		earlier := x.seen[sum]
		if earlier == nil {
			x.seen[sum] = p
			return nil
		}
		if earlier.Name == p.Name && slices.Equal(earlier.Tags, p.Tags) {
			return earlier
		}
	}
}

// mergeRepeatedSeries leaves one point of each series. The first takes over the further fields of
// a later one, if that is of the same kind and time. The fields that a poll spared stand beside it.
func (a *assembly) mergeRepeatedSeries() {
	index := &a.c.series
	defer clear(index.seen)
	merge := func(points []metric.Point, origins []origin) ([]metric.Point, []origin) {
		kept := 0
		for i, p := range points {
			points[kept], origins[kept] = p, origins[i]
			earlier := index.add(&points[kept])
			if earlier == nil || origins[i].spared && !sharesField(*earlier, p) {
				kept++
			} else if !mergeFields(earlier, p) {
				a.noteRepeated(p, origins[i])
			}
		}
		return points[:kept], origins[:kept]
	}
	a.Points, a.origins = merge(a.Points, a.origins)
	a.Standing, a.standingOrigins = merge(a.Standing, a.standingOrigins)
}

func sharesField(p, other metric.Point) bool {
	return slices.ContainsFunc(other.Fields, func(f metric.Field) bool { return hasField(p.Fields, f.Key) })
}

// mergeFields reports whether the earlier point now has all the later one's values.
func mergeFields(earlier *metric.Point, later metric.Point) (whole bool) {
	if earlier.Kind != later.Kind || !earlier.Time.Equal(later.Time) {
		return false
	}
	whole = true
	for _, f := range later.Fields {
		if first, repeated := earlier.Field(f.Key); repeated {
			whole = whole && first == f
		} else {
			earlier.Fields = append(slices.Clip(earlier.Fields), f)
		}
	}
	return whole
}

func (a *assembly) noteRepeated(p metric.Point, from origin) {
	device := ""
	if from.device != nil {
		device = from.device.Name
	}
	problem := newProblem(Notice, device, from.backend, p.Name, errRepeated)
	if !slices.Contains(a.Problems, problem) {
		a.Problems = append(a.Problems, problem)
	}
}

var errRepeated = &Gap{
	Code:   CodeFailed,
	Err:    errors.New("two points have the same tags, so the later one's values are left out"),
	Remedy: "the backend must tell them apart by a tag",
}
