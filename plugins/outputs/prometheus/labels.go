package prometheus

import (
	"cmp"
	"hash/maphash"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	dto "github.com/prometheus/client_model/go"

	"github.com/rdmastat/rdmastat/pkg/metric"
)

// labelSet is the labels of all series that have the same tags.
type labelSet struct {
	tags  []metric.Tag
	pairs []*dto.LabelPair // by name
	valid bool             // as UTF-8
}

// labeler turns tags into labels, and keeps them from one poll to the next.
type labeler struct {
	seed  maphash.Seed
	sets  cache[uint64, *labelSet] // by the hash of the tags
	pairs cache[metric.Tag, *dto.LabelPair]
	tags  []metric.Tag // scratch space
}

// labels returns the set for a point's tags and more.
func (l *labeler) labels(tags []metric.Tag, more ...metric.Tag) *labelSet {
	all := tags
	if len(more) > 0 {
		l.tags = append(append(l.tags[:0], tags...), more...)
		all = l.tags
	}
	var hash uint64
	for _, t := range all {
		hash = 31*hash + maphash.Comparable(l.seed, t)
	}
	set, ok := l.sets.get(hash)
	if ok && slices.Equal(set.tags, all) {
		return set
	}
	if len(more) > 0 {
		all = slices.Clone(all)
	}
	return l.sets.put(hash, l.newSet(all))
}

// newSet numbers the keys that sanitize alike, in their order.
func (l *labeler) newSet(tags []metric.Tag) *labelSet {
	set := &labelSet{tags: tags, valid: true, pairs: make([]*dto.LabelPair, 0, len(tags))}
	for _, t := range tags {
		if t.Value == "" {
			continue
		}
		stem := sanitize(t.Key)
		if strings.HasPrefix(stem, "__") { // reserved for Prometheus itself
			stem = "tag" + stem
		}
		name := stem
		for n := 2; set.has(name); n++ {
			name = stem + "_" + strconv.Itoa(n)
		}
		set.valid = set.valid && utf8.ValidString(t.Value)
		set.pairs = append(set.pairs, l.pair(metric.Tag{Key: name, Value: t.Value}))
	}
	slices.SortFunc(set.pairs, byName)
	return set
}

func (l *labeler) pair(t metric.Tag) *dto.LabelPair {
	if pair, ok := l.pairs.get(t); ok {
		return pair
	}
	return l.pairs.put(t, &dto.LabelPair{Name: new(t.Key), Value: new(t.Value)})
}

// sweep forgets the labels that no series has had since the last sweep.
func (l *labeler) sweep() {
	l.sets.sweep()
	l.pairs.sweep()
}

func (s *labelSet) has(name string) bool {
	return slices.ContainsFunc(s.pairs, func(p *dto.LabelPair) bool { return p.GetName() == name })
}

// compare gives the order of client_golang's registry, and 0 only for the same labels.
func (s *labelSet) compare(other *labelSet) int {
	if order := cmp.Compare(len(s.pairs), len(other.pairs)); order != 0 {
		return order
	}
	if order := slices.CompareFunc(s.pairs, other.pairs, byValue); order != 0 {
		return order
	}
	return slices.CompareFunc(s.pairs, other.pairs, byName)
}

func byName(a, b *dto.LabelPair) int { return strings.Compare(a.GetName(), b.GetName()) }

func byValue(a, b *dto.LabelPair) int {
	if a == b {
		return 0
	}
	return strings.Compare(a.GetValue(), b.GetValue())
}
