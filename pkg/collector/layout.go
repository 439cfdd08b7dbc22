package collector

import (
	"cmp"
	"slices"
	"strings"

	"github.com/rdmastat/rdmastat/internal/host/vendors"
	"github.com/rdmastat/rdmastat/internal/schema"
	"github.com/rdmastat/rdmastat/pkg/metric"
)

// layout says what becomes of each of a port's raw counters. A port gives the same names poll
// after poll, so this is worked out once, and a steady poll looks nothing up.
type layout struct {
	ids                        []counterID // as reported
	standard, hardware, gauges []column    // by key
	traffic                    []derivation
	// slow has the index of each counter that slow_counters chooses, and slowHardware says that all
	// the hardware counters are among them.
	slow         []int
	slowHardware bool
	// outdated, if set, tells of a change in the other devices on which the layout depends.
	outdated func() bool
}

// column is a raw counter that is reported.
type column struct {
	key     string
	index   int    // among the samples
	ceiling uint64 // where it sticks, or 0
	meaning metric.Meaning
	stuck   *Problem // made when it is first saturated
}

// derivation is a field of rdma_traffic.
type derivation struct {
	field schema.TrafficField
	// spelling is the place of the source among the driver's alternatives.
	spelling int
	// The field is the sum of terms, less that of taken.
	terms, taken []column
	scale        uint64
}

// group is the columns of one measurement.
type group struct {
	measurement string
	kind        metric.Kind
	columns     []column
}

func (l *layout) groups() [3]group {
	return [...]group{
		{schema.Standard, metric.Counter, l.standard},
		{schema.Hardware, metric.Counter, l.hardware},
		{schema.Gauges, metric.Gauge, l.gauges},
	}
}

func (l *layout) fits(samples []sample) bool {
	same := func(id counterID, s sample) bool { return id == s.counterID }
	return l != nil && slices.EqualFunc(l.ids, samples, same) && (l.outdated == nil || !l.outdated())
}

func (c *Collector) newLayout(dev *Device, port Port, tags []metric.Tag, samples []sample) *layout {
	l := &layout{}
	besidePhysical := c.readsPhysical(dev)
	driver := table(dev, port, besidePhysical)
	if dev.Virtual() && len(driver.Shared) > 0 {
		l.outdated = func() bool { return c.readsPhysical(dev) != besidePhysical }
	}
	wide := slices.ContainsFunc(samples, func(s sample) bool {
		return s.set == Standard && strings.Contains(s.name, "unicast_")
	})
	taken := func(key string) bool { return c.tagger.isTaken(key, tags, true) }
	sources := make(map[counterID]column, len(samples))
	l.slowHardware = true
	for i, s := range samples {
		l.ids = append(l.ids, s.counterID)
		if _, repeated := sources[s.counterID]; repeated || !c.counterFilter.Pass(s.name) {
			continue
		}
		if c.pace.isSlow(s.counterID) {
			l.slow = append(l.slow, i)
		} else if s.set == Hardware {
			l.slowHardware = false
		}
		col := column{key: freeKey(s.name, taken), index: i}
		switch {
		case s.set == Standard:
			col.ceiling, col.meaning = driver.Ceiling(s.name, wide), rawMeaning(driver, schema.Standard, s.name)
			l.standard = append(l.standard, col)
		case s.set == Hardware && driver.IsGauge(s.name):
			l.gauges = append(l.gauges, col)
		case s.set == Hardware:
			col.meaning = rawMeaning(driver, schema.Hardware, s.name)
			l.hardware = append(l.hardware, col)
		}
		sources[s.counterID] = col
	}
	for _, columns := range [][]column{l.standard, l.hardware, l.gauges} {
		sortDistinct(columns, samples)
	}

	for _, m := range driver.Mappings() {
		l.derive(driver, m, sources)
	}
	if col, ok := sources[counterID{Netdev, "carrier_down_count"}]; ok {
		l.traffic = append(l.traffic, derivation{field: schema.CarrierDowns, terms: []column{col}, scale: 1})
	}
	slices.SortFunc(l.traffic, func(a, b derivation) int { return cmp.Compare(a.field, b.field) })
	return l
}

// derive adds a field from the best of its sources that is there.
func (l *layout) derive(driver vendors.Driver, m vendors.Mapping, sources map[counterID]column) {
	for spelling, source := range m.Sources {
		columns := findTerms(sources, source)
		if columns == nil {
			continue
		}
		added, _ := vendors.Terms(source)
		n := len(added)
		l.traffic = append(l.traffic, derivation{m.Field, spelling, columns[:n], columns[n:], driver.Scale(source)})

		// A narrow counter hides nothing by sticking while a wide one feeds its field.
		for _, lesser := range m.Sources[spelling+1:] {
			for i, col := range l.standard {
				if lesser == vendors.Standard+l.ids[col.index].name {
					l.standard[i].ceiling = 0
				}
			}
		}
		return
	}
}

// sortDistinct orders columns, and lengthens a key that was changed into another counter's name.
func sortDistinct(columns []column, samples []sample) {
	for i := range columns {
		col := &columns[i]
		clashes := func(other column) bool { return other.key == col.key && other.index != col.index }
		for col.key != samples[col.index].name && slices.ContainsFunc(columns, clashes) {
			col.key += "_"
		}
	}
	slices.SortFunc(columns, func(a, b column) int { return cmp.Compare(a.key, b.key) })
}

// findTerms returns the counters of a source, those that it adds first, or nil unless all are there.
func findTerms(sources map[counterID]column, source string) (columns []column) {
	for _, id := range terms(source) {
		col, ok := sources[id]
		if !ok {
			return nil
		}
		columns = append(columns, col)
	}
	return columns
}

// terms reads a source of a driver's table.
func terms(source string) (ids []counterID) {
	added, taken := vendors.Terms(source)
	for _, name := range slices.Concat(added, taken) {
		id := counterID{Hardware, name}
		if file, ok := strings.CutPrefix(name, vendors.Standard); ok {
			id = counterID{Standard, file}
		}
		ids = append(ids, id)
	}
	return ids
}
