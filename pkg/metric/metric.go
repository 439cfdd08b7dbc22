// Package metric defines what a poll yields: points with tags and typed fields.
package metric

import (
	"cmp"
	"slices"
	"time"
)

// Batch is the outcome of one poll. It is never changed once made, so any number of
// readers may keep it.
type Batch struct {
	// Time is when the poll began.
	Time time.Time
	// Points are the points that are new with this poll, in a stable order.
	Points []Point
	// Standing are the points of slow readings, such as owner dumps, that an earlier batch
	// delivered and that nothing has replaced yet. A view of the present shows them beside
	// Points; a time series store has them already.
	// One may have the name and tags of one of Points, and then has other fields: those that
	// are read only each slow_interval.
	Standing []Point
}

// Kind says how all the numbers of a point behave over time.
type Kind uint8

// The kinds of point.
const (
	Gauge   Kind = iota // rises and falls
	Counter             // only rises, except when it is reset
)

// Point is one row of a measurement. The collector's points have at least one field, tags
// sorted by key and without empty values, and only text that has passed [Clean].
// Points share their Tags, so copy before changing them.
type Point struct {
	Name   string
	Kind   Kind
	Time   time.Time
	Tags   []Tag
	Fields []Field
}

// Tag returns the value of a tag, or "" if the point lacks it.
func (p Point) Tag(key string) string {
	for _, t := range p.Tags {
		if t.Key == key {
			return t.Value
		}
	}
	return ""
}

// Field returns a field and whether the point has it.
func (p Point) Field(key string) (Field, bool) {
	for _, f := range p.Fields {
		if f.Key == key {
			return f, true
		}
	}
	return Field{}, false
}

// Tag is part of what identifies a point.
type Tag struct {
	Key, Value string
}

// SortTags puts tags in the order that a [Point] needs.
func SortTags(tags []Tag) {
	slices.SortStableFunc(tags, func(a, b Tag) int { return cmp.Compare(a.Key, b.Key) })
}
