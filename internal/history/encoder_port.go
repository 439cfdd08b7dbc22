package history

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"time"

	"github.com/rdmastat/rdmastat/internal/host/text"
	"github.com/rdmastat/rdmastat/internal/node"
	"github.com/rdmastat/rdmastat/pkg/metric"
)

// maxCounters bounds those of a port.
const maxCounters = 512

// portEncoder follows one port. Its times are uptimes.
type portEncoder struct {
	// portLayout lacks the counters.
	portLayout
	changed bool

	// What the layout was made from.
	device    string
	identity  *node.Identity
	where     *node.Where
	addresses *node.Addresses

	// counters only grow, so that a poll which lacks some needs no new layout.
	counters []counterEncoder
	// columns has one for each of the last frame's counters.
	columns []column
	// counted is the last poll that had any counter's value.
	counted time.Duration
	// details has the time of each slow reading.
	details map[node.CounterID]time.Duration
}

type counterEncoder struct {
	counterName
	saturated bool
}

type column struct {
	info *node.CounterInfo
	// counter is an index of counters, or -1 if it is not kept.
	counter int
	// read is the last poll that had its value.
	read time.Duration
}

func newPortEncoder(device string, number int, lastPoll time.Duration) *portEncoder {
	return &portEncoder{
		portLayout: portLayout{Device: text.Printable(device), Port: number},
		device:     device, counted: lastPoll, details: map[node.CounterID]time.Duration{},
	}
}

// describe brings the layout up to date. What the poll lacks stays as it was.
func (e *portEncoder) describe(f *node.Frame, d *node.Device, p *node.Port) {
	where, first := cmp.Or(p.Where, d.Where), e.identity == nil
	if d.Identity != e.identity || where != e.where {
		e.identity, e.where = d.Identity, where
		facts := e.Facts
		facts.Driver, facts.Model = text.Printable(d.Driver), text.Printable(d.Model)
		facts.Firmware, facts.Virtual = text.Printable(d.FWVersion), d.Virtual()
		facts.LinkLayer, facts.Netdev = text.Printable(p.LinkLayer), text.Printable(p.Netdev)
		facts.Where = cmp.Or(timeless(where),
			&node.Where{PCIAddress: text.Printable(d.PCIAddress), PortGUID: text.Printable(p.GUID)})
		e.changed = e.changed || !reflect.DeepEqual(facts, e.Facts) || e.Carrier != p.CarrierNetdev()
		e.Facts, e.Carrier = facts, p.CarrierNetdev()
	}
	if p.LID.Known && p.LID.Value != e.LID && isUnicast(p.LID.Value) {
		e.LID, e.changed = p.LID.Value, true
	}
	if f.Addresses != e.addresses && f.Addresses != nil {
		e.addresses = f.Addresses
		if gids := f.Addresses.GIDs[p.Path]; differs(e.GIDs, gids) {
			e.GIDs, e.changed = gids, true
		}
	}
	for i := range d.Details {
		if detail := &d.Details[i]; detail.Port == p.Number && (detail.Fresh || first) {
			e.noteSettings(detail)
		}
	}
	// A port that flaps must not cost a layout each time.
	if p.Active() && (p.State != e.State || p.Rate != e.Rate) && (e.changed || !e.State.Active()) || first {
		e.State, e.Rate, e.changed = p.State, p.Rate, true
	}
}

// timeless leaves out when the far ends were last heard, which would cost a layout each time.
func timeless(w *node.Where) *node.Where {
	if w == nil {
		return nil
	}
	kept := *w
	kept.SwitchSeen, kept.Members = time.Time{}, slices.Clone(w.Members)
	for i := range kept.Members {
		kept.Members[i].Seen = time.Time{}
	}
	return &kept
}

// isUnicast is false for the LID of a port that the subnet manager has not given one.
func isUnicast(lid int64) bool { return lid != 0 && lid != 0xffff }

func (e *portEncoder) noteSettings(detail *node.Detail) {
	for _, v := range detail.Values {
		if v.Meaning != metric.Setting {
			continue
		}
		key, value := text.Printable(v.Key), text.Printable(fmt.Sprint(v.Value()))
		if e.Settings[key] != value {
			settings := map[string]string{}
			maps.Copy(settings, e.Settings)
			settings[key] = value
			e.Settings, e.changed = settings, true
		}
	}
}

// take fills in the port's sample. The first port of a device also gets the errors of its bus and its firmware.
func (e *portEncoder) take(
	s *sample, f *node.Frame, d *node.Device, p *node.Port, first bool, now, before time.Duration,
) {
	*s = sample{flags: uncounted, span: now - e.counted, state: p.State, rate: p.Rate, deltas: s.deltas[:0]}
	if !d.Answered || d.Failing {
		s.flags |= silent
	}
	if p.State != e.State || p.Rate != e.Rate {
		s.flags |= ownLink
	}
	e.takeCounters(s, p, now)
	if s.flags&uncounted == 0 && s.span != now-before {
		s.flags |= ownSpan
	}
	for i := range d.Details {
		if detail := &d.Details[i]; detail.Fresh && (detail.Port == p.Number || detail.Port == node.NoPort && first) {
			e.takeDetail(s, detail, now, now-f.Time.Sub(detail.Time))
		}
	}
}

func (e *portEncoder) takeCounters(s *sample, p *node.Port, now time.Duration) {
	counted, fits := e.counted, len(p.Counters) <= len(e.columns)
	for i := 0; fits && i < len(p.Counters); i++ {
		fits = p.Counters[i].CounterInfo == e.columns[i].info
	}
	if !fits {
		e.arrange(p)
	}
	for i := range p.Counters {
		c, col := &p.Counters[i], &e.columns[i]
		if col.counter < 0 || c.Cached() || c.Doubtful {
			continue
		}
		if kept := &e.counters[col.counter]; kept.saturated != c.Saturated {
			kept.saturated, e.changed = c.Saturated, true
		}
		if c.Delta.Known {
			s.flags &^= uncounted
		}
		if c.Delta.Value > 0 && col.read == counted {
			s.add(delta{counter: col.counter, value: c.Delta.Value})
		} else if c.Delta.Value > 0 {
			s.add(delta{counter: col.counter, value: c.Delta.Value, span: now - col.read})
		}
		col.read, e.counted = now, now
	}
}

// add joins the deltas of two counters that have one name.
func (s *sample) add(d delta) {
	if i := slices.IndexFunc(s.deltas, func(other delta) bool { return other.counter == d.counter }); i >= 0 {
		s.deltas[i].value = sum(s.deltas[i].value, d.value)
	} else {
		s.deltas = append(s.deltas, d)
	}
}

// arrange puts the columns in the frame's order. Those that it lacks go last, since a later delta may cover this poll.
func (e *portEncoder) arrange(p *node.Port) {
	old := make(map[node.CounterID]column, len(e.columns))
	for _, col := range e.columns {
		old[col.info.CounterID] = col
	}
	e.columns = e.columns[:0]
	for _, c := range p.Counters {
		col := column{info: c.CounterInfo, counter: -1, read: e.counted}
		if known, ok := old[c.CounterID]; ok {
			col.read = known.read
			delete(old, c.CounterID)
		}
		if class := classOf(c.Name, c.Meaning, c.Fault); class != "" {
			col.counter = e.counter(class, memberOf(p, c.Netdev), c.Label, c.Name)
		}
		e.columns = append(e.columns, col)
	}
	for _, col := range old {
		if col.counter >= 0 {
			e.columns = append(e.columns, col)
		}
	}
}

// memberOf names a netdev only where a port has several.
func memberOf(p *node.Port, netdev string) string {
	if p.Bond == "" {
		return ""
	}
	return netdev
}

// counter returns the index of a counter, or -1 if there are too many.
func (e *portEncoder) counter(class node.CounterClass, words ...string) int {
	name := counterName{text.Printable(text.Join(" ", words...)), class}
	index := slices.IndexFunc(e.counters, func(c counterEncoder) bool { return c.counterName == name })
	if index < 0 && len(e.counters) < maxCounters {
		index, e.counters, e.changed = len(e.counters), append(e.counters, counterEncoder{counterName: name}), true
	}
	return index
}

// takeDetail names a counter only once it counts, since a card has several for each link of its bus.
func (e *portEncoder) takeDetail(s *sample, detail *node.Detail, now, read time.Duration) {
	id := node.CounterID{Measurement: detail.Measurement, Netdev: detail.Netdev, Series: detail.Label}
	before, known := e.details[id]
	if !known {
		before = read
	}
	for _, v := range detail.Values {
		class := classOf(v.Key, v.Meaning, metric.NoFault)
		if !class.IsError() {
			continue
		}
		e.details[id] = read
		if v.Delta.Value == 0 {
			continue
		}
		if counter := e.counter(class, detail.Measurement, detail.Netdev, detail.Label, v.Key); counter >= 0 {
			s.add(delta{counter: counter, value: v.Delta.Value, span: roundUp(now - before)})
		}
	}
}
