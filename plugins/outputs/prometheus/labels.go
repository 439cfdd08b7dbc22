package prometheus

import (
	"cmp"
	"hash/maphash"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/rdmastat/rdmastat/pkg/metric"
)

// labelSet is the labels of all series that have the same tags.
type labelSet struct {
	tags  []metric.Tag
	text  string // as in a page
	count int
	valid bool // as UTF-8
}

// labeler turns tags into labels, and keeps them from one poll to the next.
type labeler struct {
	seed maphash.Seed
	sets cache[uint64, *labelSet] // by the hash of the tags
	tags []metric.Tag             // scratch space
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
	return l.sets.put(hash, newLabelSet(all))
}

// newLabelSet numbers the keys that sanitize alike, in their order.
func newLabelSet(tags []metric.Tag) *labelSet {
	var labels []metric.Tag
	has := func(name string) bool {
		return slices.ContainsFunc(labels, func(l metric.Tag) bool { return l.Key == name })
	}
	for _, t := range tags {
		if t.Value == "" {
			continue
		}
		stem := sanitize(t.Key)
		if strings.HasPrefix(stem, "__") { // reserved for Prometheus itself
			stem = "tag" + stem
		}
		name := stem
		for n := 2; has(name); n++ {
			name = stem + "_" + strconv.Itoa(n)
		}
		labels = append(labels, metric.Tag{Key: name, Value: t.Value})
	}
	slices.SortFunc(labels, func(a, b metric.Tag) int { return strings.Compare(a.Key, b.Key) })
	text := spellLabels(labels)
	return &labelSet{tags: tags, text: text, count: len(labels), valid: utf8.ValidString(text)}
}

// compare puts a device before its ports, and gives 0 only for the same labels.
func (s *labelSet) compare(other *labelSet) int {
	return cmp.Or(s.count-other.count, strings.Compare(s.text, other.text))
}
