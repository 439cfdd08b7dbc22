package collector

import (
	"math"
	"slices"
	"time"

	"github.com/rdmastat/rdmastat/internal/node"
)

// columns says which of a port's samples go into the snapshot. A port gives the same names poll
// after poll, so this is worked out once, and a steady poll looks nothing up.
type columns struct {
	reported []node.Source
	// sources are those that pass the filters and come first under their name. kept has the index of each.
	sources []node.Source
	kept    []int
	// overflowed are those whose values no output can hold.
	overflowed []node.Source
	// slow has the index of each counter that slow_counters chooses, and slowHardware says that all
	// the hardware counters are among them.
	slow         []int
	slowHardware bool
}

func (c *Collector) columnsOf(t *deviceState, port int, samples []sample) *columns {
	if cols := t.columns[port]; cols != nil && cols.fit(samples) {
		return cols
	}
	cols := &columns{reported: make([]node.Source, 0, len(samples)), slowHardware: true}
	seen := make(map[counterID]bool, len(samples))
	for i, s := range samples {
		cols.reported = append(cols.reported, s.Source)
		if seen[s.id()] || !c.counterFilter.Pass(s.Name) {
			continue
		}
		seen[s.id()] = true
		if c.pace.isSlow(s.id()) {
			cols.slow = append(cols.slow, i)
		} else if s.Set == Hardware {
			cols.slowHardware = false
		}
		if s.value > math.MaxInt64 {
			cols.overflowed = append(cols.overflowed, s.Source)
		} else {
			cols.sources, cols.kept = append(cols.sources, s.Source), append(cols.kept, i)
		}
	}
	if len(cols.sources) == len(samples) {
		cols.sources = cols.reported // one copy will do
	}
	if t.columns == nil {
		t.columns = map[int]*columns{}
	}
	t.columns[port] = cols
	return cols
}

func (cols *columns) fit(samples []sample) bool {
	same := func(source node.Source, s sample) bool { return source == s.Source && s.value <= math.MaxInt64 }
	return len(cols.overflowed) == 0 && slices.EqualFunc(cols.reported, samples, same)
}

func (cols *columns) fill(p *node.PortReading, facts portFacts) {
	p.Sources = cols.sources
	if facts.hasCached {
		p.CachedAt = make([]*time.Time, len(cols.kept))
	}
	for column, i := range cols.kept {
		p.Values[column] = int64(facts.counters[i].value)
		if facts.hasCached {
			p.CachedAt[column] = facts.counters[i].cachedAt
		}
	}
}
