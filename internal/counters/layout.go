package counters

import (
	"cmp"
	"slices"
	"strings"

	"github.com/rdmastat/rdmastat/internal/counters/delta"
	"github.com/rdmastat/rdmastat/internal/host/vendors"
	"github.com/rdmastat/rdmastat/internal/node"
	"github.com/rdmastat/rdmastat/internal/schema"
	"github.com/rdmastat/rdmastat/pkg/metric"
)

// layout says what becomes of each of a port's raw counters. A port gives the same names poll
// after poll, so this is worked out once, and a steady poll looks nothing up.
type layout struct {
	// What it was worked out from.
	device         *node.Identity
	sources        []node.Source
	besidePhysical bool

	columns []column // one for each source
	// shown has the index of those that are in the frame, by measurement and name.
	shown   []int
	traffic []derivation
}

// column is a raw counter.
type column struct {
	info    *node.CounterInfo
	tracker *delta.Tracker // nil for a gauge
	// leastBytes is the least traffic that it takes to count one.
	leastBytes float64
	ceiling    uint64        // where it sticks, or 0
	stuck      *node.Problem // made when it is first saturated
}

// derivation is how a field of rdma_traffic comes about.
type derivation struct {
	field schema.TrafficField
	info  *node.CounterInfo
	// spelling is the place of the source among the driver's alternatives.
	spelling int
	// The field is the sum of the first so many columns as are added, less that of the others.
	columns []int
	added   int
	scale   int64
}

func (l *layout) fits(dev *node.Identity, sources []node.Source, besidePhysical bool) bool {
	return l != nil && l.device == dev && l.besidePhysical == besidePhysical && slices.Equal(l.sources, sources)
}

func (p *port) newLayout(dev *node.Identity, r *node.PortReading, besidePhysical bool) *layout {
	l := &layout{device: dev, sources: r.Sources, besidePhysical: besidePhysical}
	l.columns = make([]column, 0, len(r.Sources))
	driver := table(dev, r.PortIdentity, besidePhysical)
	wide := slices.ContainsFunc(r.Sources, func(s node.Source) bool {
		return s.Set == node.Standard && strings.Contains(s.Name, "unicast_")
	})
	indexes := make(map[rawID]int, len(r.Sources))
	for i, s := range r.Sources {
		indexes[rawID{s.Set, s.Name}] = i
	}
	for i, s := range r.Sources {
		col := column{info: rawInfo(driver, s), leastBytes: 1.0 / 8}
		if col.info.Measurement != schema.Gauges {
			col.tracker = p.tracker(s)
		}
		if s.Set == node.Standard {
			col.ceiling = driver.Ceiling(s.Name, wide)
		}
		if r.Role != node.Link {
			col.info.Meaning, col.info.Fault = metric.NoMeaning, metric.NoFault // its link has counted it
		}
		l.columns = append(l.columns, col)
		if s.Set != node.Netdev {
			l.shown = append(l.shown, i)
		}
	}
	l.nameAndSort()

	for _, m := range driver.Mappings() {
		l.derive(driver, m, indexes)
	}
	if i, ok := indexes[rawID{node.Netdev, "carrier_down_count"}]; ok {
		info := trafficInfo(schema.CarrierDowns, r.Sources[i].Backend)
		l.traffic = append(l.traffic,
			derivation{field: schema.CarrierDowns, info: info, columns: []int{i}, added: 1, scale: 1})
	}
	slices.SortFunc(l.traffic, func(a, b derivation) int { return cmp.Compare(a.field, b.field) })
	return l
}

// infoSet lets ports have one copy of what is the same about their counters.
type infoSet struct {
	known map[node.CounterInfo]*node.CounterInfo
}

func (s *infoSet) share(l *layout) {
	if s.known == nil {
		s.known = map[node.CounterInfo]*node.CounterInfo{}
	}
	shared := func(info *node.CounterInfo) *node.CounterInfo {
		if s.known[*info] == nil {
			s.known[*info] = info
		}
		return s.known[*info]
	}
	for i, col := range l.columns {
		l.columns[i].info = shared(col.info)
	}
	for i, how := range l.traffic {
		l.traffic[i].info = shared(how.info)
	}
}

func (p *port) tracker(s node.Source) *delta.Tracker {
	id := rawID{s.Set, s.Name}
	if p.raw[id] == nil {
		p.raw[id] = &delta.Tracker{}
	}
	return p.raw[id]
}

// rawInfo gives no meaning to a counter that feeds a field, since the field has it.
func rawInfo(driver vendors.Driver, s node.Source) *node.CounterInfo {
	info := &node.CounterInfo{CounterID: node.CounterID{Measurement: schema.Hardware}, Backend: s.Backend, Raw: true}
	source := s.Name
	switch {
	case s.Set == node.Standard:
		info.Measurement, source = schema.Standard, vendors.Standard+s.Name
	case s.Set == node.Hardware && driver.IsGauge(s.Name):
		info.Measurement = schema.Gauges
		return info
	}
	described := schema.Lookup(info.Measurement)
	switch fault := driver.Fault(source); {
	case driver.IsUnsound(source):
	case fault != metric.NoFault:
		info.Meaning, info.Fault = metric.Errors, fault
	default:
		info.Meaning, info.Fault = described.Meanings[s.Name], described.Faults[s.Name]
	}
	return info
}

// nameAndSort gives each counter a name that every output can hold. One that has to be changed for
// that is lengthened until it is no other counter's.
func (l *layout) nameAndSort() {
	used := map[node.CounterID]bool{}
	for _, i := range l.shown {
		info := l.columns[i].info
		info.Name = l.sources[i].Name
		used[info.CounterID] = true
	}
	for _, i := range l.shown {
		info, own := l.columns[i].info, l.sources[i].Name
		info.Name = metric.Clean(own)
		for schema.IsReserved(info.Name) || info.Name != own && used[info.CounterID] {
			info.Name += "_"
		}
		used[info.CounterID] = true
	}
	slices.SortFunc(l.shown, func(a, b int) int {
		x, y := l.columns[a].info, l.columns[b].info
		return cmp.Or(cmp.Compare(x.Measurement, y.Measurement), cmp.Compare(x.Name, y.Name))
	})
}

// derive adds a field from the best of its sources that is there.
func (l *layout) derive(driver vendors.Driver, m vendors.Mapping, indexes map[rawID]int) {
	const smallestPacket = 16
	for spelling, source := range m.Sources {
		columns := findTerms(indexes, source)
		if columns == nil {
			continue
		}
		added, _ := vendors.Terms(source)
		scale := int64(driver.Scale(source))
		info := trafficInfo(m.Field, l.sources[columns[0]].Backend)
		if info.Fault == metric.Damaged && l.sources[columns[0]].Set == node.Hardware {
			info.Fault = metric.Corrupted // a RoCE engine sees only the frames that the link has passed
		}
		l.traffic = append(l.traffic, derivation{m.Field, info, spelling, columns, len(added), scale})
		for _, i := range columns {
			switch info.Meaning {
			case metric.BytesIn, metric.BytesOut:
				l.columns[i].leastBytes = float64(scale)
			case metric.PacketsIn, metric.PacketsOut:
				l.columns[i].leastBytes = smallestPacket
			}
		}

		// A narrow counter hides nothing by sticking while a wide one feeds its field.
		for _, lesser := range m.Sources[spelling+1:] {
			if name, standard := strings.CutPrefix(lesser, vendors.Standard); standard {
				if i, ok := indexes[rawID{node.Standard, name}]; ok {
					l.columns[i].ceiling = 0
				}
			}
		}
		return
	}
}
