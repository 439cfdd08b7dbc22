package points

import (
	"errors"
	"hash/maphash"
	"slices"

	"github.com/rdmastat/rdmastat/internal/node"
	"github.com/rdmastat/rdmastat/pkg/metric"
)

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

// mergeRepeated leaves one point of each series in a list. The first takes over the further fields of a
// later one, if that is of the same kind and time. Cached fields stay in a point of their own.
func (b *builder) mergeRepeated(l *list) {
	kept := 0
	for i, p := range l.points {
		l.points[kept] = p
		earlier := b.series.add(&l.points[kept])
		if from := l.origins[i]; earlier == nil || from.cached && !sharesField(*earlier, p) {
			kept++
		} else if !mergeFields(earlier, p) {
			b.noteRepeated(p, from)
		}
	}
	l.points = l.points[:kept]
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

func (b *builder) noteRepeated(p metric.Point, from origin) {
	problem := node.NewProblem(node.Notice, from.device, from.backend, p.Name, errRepeated)
	if !slices.Contains(b.problems, problem) {
		b.problems = append(b.problems, problem)
	}
}

var errRepeated = &node.Gap{
	Code:   node.CodeFailed,
	Err:    errors.New("two points have the same tags, so the later one's values are left out"),
	Remedy: "the backend must tell them apart by a tag",
}
