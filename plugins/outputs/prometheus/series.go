package prometheus

import (
	"fmt"
	"hash/maphash"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/rdmastat/rdmastat/internal/schema"
	"github.com/rdmastat/rdmastat/pkg/metric"
)

// The samples bear no timestamps, with which Prometheus would keep a vanished series for five
// minutes. This one tells their age.
var pollTime = naming{name: "rdma_poll_timestamp_seconds", divisor: 1000, exact: true}.
	withHelp("When the poll that is served began, in Unix time.")

// family is all series of one name.
type family struct {
	first  *naming // gives the name, the help and the kind
	plain  *naming // goes without rawNameLabel
	series []series
	last   lastPage
}

type series struct {
	labels *labelSet
	value  float64
}

// catalog sorts polls into families. It carries names, labels and room from one poll to the next,
// but no series, so those of a vanished device or owner end with it.
type catalog struct {
	labeler  labeler
	namings  cache[source, *naming]
	byName   cache[string, *family]
	messages messages

	families []*family
	fault    error
	texts    []metric.Tag // scratch space
}

func newCatalog() *catalog { return &catalog{labeler: labeler{seed: maphash.MakeSeed()}} }

// arrange returns the families in order, which hold until the next call. A faulty series is left
// out, and the error names one of them.
func (c *catalog) arrange(batch metric.Batch) ([]*family, error) {
	for _, f := range c.families {
		clear(f.series)
		*f = family{series: f.series[:0], last: f.last}
	}
	c.families, c.fault = c.families[:0], nil

	c.add(pollTime, c.labeler.labels(nil), float64(batch.Time.UnixMilli()))
	for _, points := range [][]metric.Point{batch.Points, batch.Standing} {
		for i := range points {
			c.addPoint(&points[i])
		}
	}
	c.labeler.sets.sweep()
	c.namings.sweep()
	c.byName.sweep()
	c.messages.served.sweep()

	slices.SortFunc(c.families, func(a, b *family) int { return strings.Compare(a.first.name, b.first.name) })
	for _, f := range c.families {
		c.sort(f)
	}
	return c.families, c.fault
}

// addPoint makes a series of each number, and one info series of all the strings.
func (c *catalog) addPoint(p *metric.Point) {
	labels := c.labeler.labels(p.Tags)
	c.texts = c.texts[:0]
	for i := range p.Fields {
		f := &p.Fields[i]
		if f.Type() == metric.TextType {
			text := f.Text()
			if p.Name == schema.Finding && f.Key == schema.FindingMessage.Key() {
				text = c.messages.steady(p, labels, text)
			}
			c.texts = append(c.texts, metric.Tag{Key: f.Key, Value: text})
			continue
		}
		c.add(c.naming(source{measurement: p.Name, field: f.Key, kind: p.Kind}), labels, f.Float())
	}
	if len(c.texts) > 0 {
		c.add(c.naming(source{measurement: p.Name, texts: true}), c.labeler.labels(p.Tags, c.texts...), 1)
	}
}

func (c *catalog) naming(from source) *naming {
	if n, ok := c.namings.get(from); ok {
		return n
	}
	return c.namings.put(from, newNaming(from))
}

// add joins a family. Even exact names can meet, as field b_c of measurement a and field c of
// measurement a_b do; then the later one gets the label.
func (c *catalog) add(n *naming, labels *labelSet, value float64) {
	if !labels.valid || !n.exact && !utf8.ValidString(n.rawName().Value) {
		c.fault = fmt.Errorf("%s: a label is not valid UTF-8", n.name)
		return
	}
	f, ok := c.byName.get(n.name)
	if !ok {
		f = c.byName.put(n.name, new(family))
	}
	if f.first == nil {
		f.first = n
		c.families = append(c.families, f)
	}
	if f.plain == nil && n.exact {
		f.plain = n
	}
	if f.plain != n {
		labels = c.labeler.labels(labels.tags, n.rawName())
	}
	f.series = append(f.series, series{labels, value / n.divisor})
}

// sort keeps the first of the series that have the same labels, which is the fresh one.
func (c *catalog) sort(f *family) {
	slices.SortStableFunc(f.series, func(a, b series) int { return a.labels.compare(b.labels) })
	f.series = slices.CompactFunc(f.series, func(a, b series) bool {
		same := a.labels.text == b.labels.text
		if same {
			c.fault = fmt.Errorf("%s: two series have the tags %v", f.first.name, a.labels.tags)
		}
		return same
	})
}
