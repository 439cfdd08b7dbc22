package usage

import (
	"math"
	"slices"

	"github.com/rdmastat/rdmastat/internal/host/vendors"
	"github.com/rdmastat/rdmastat/internal/node"
	"github.com/rdmastat/rdmastat/internal/schema"
)

// boundSets follows those of a port's bound counter sets that count bytes.
//
// Cap each set's delta at what is left of the port's. Sets are read a moment after the port, so they can
// run ahead of it: carry any excess over for one reading. An owner thus never gets more than its sets
// counted, nor all of them more than the port.
type boundSets struct {
	sets []*boundSet
	// listed says that the last poll saw all sets, so that one which is new now began at 0 since.
	listed bool
}

type boundSet struct {
	id    uint32
	party *node.Party
	// last is not known unless the last poll read it.
	last perField[node.Optional[int64]]
	// pending is what it has counted since the port's counter was last read, and excess what did not fit then.
	pending perField[node.Optional[int64]]
	excess  perField[int64]
	// missed counts the listings in a row that lacked the set.
	missed int
	// former marks what is only the pending counts of a set's earlier owner.
	former bool
}

// keptListings is how long a set that has gone is remembered. A dump can skip a living one, which
// must not then pass for new and get all that it ever counted.
const keptListings = 3

func (b *boundSets) update(port int, l node.UserList, driver vendors.Driver, expected perField[bool]) {
	seen := make(map[*boundSet]bool, len(l.Sets))
	for _, set := range l.Sets {
		if values, countsBytes := valuesOf(set, driver); set.Port == port && countsBytes {
			s := b.find(set)
			if !s.belongsTo(set.Party) && s.awaits(expected) {
				b.sets = append(b.sets, &boundSet{party: s.party, pending: s.pending, former: true, missed: keptListings})
			}
			s.advance(set.Party, values)
			seen[s] = true
		}
	}
	b.listed = l.SetsKnown
	b.sets = slices.DeleteFunc(b.sets, func(s *boundSet) bool {
		if !seen[s] {
			clear(s.last[:]) // what it counts meanwhile is given away with the rest
			s.missed++
		}
		return s.missed > keptListings && !s.awaits(expected)
	})
}

func valuesOf(set node.BoundSet, driver vendors.Driver) (values perField[node.Optional[int64]], countsBytes bool) {
	for f, field := range schema.UsageFields {
		if value, ok := driver.BoundValue(field, set.Counters); ok && value <= math.MaxInt64 {
			values[f] = node.Some(int64(value))
			countsBytes = countsBytes || field == schema.RxBytes || field == schema.TxBytes
		}
	}
	return values, countsBytes
}

func (b *boundSets) find(set node.BoundSet) *boundSet {
	if i := slices.IndexFunc(b.sets, func(s *boundSet) bool { return s.id == set.ID && !s.former }); i >= 0 {
		return b.sets[i]
	}
	s := &boundSet{id: set.ID, party: set.Party}
	for f := range s.last {
		s.last[f].Known = b.listed
	}
	b.sets = append(b.sets, s)
	return s
}

func (s *boundSet) belongsTo(party *node.Party) bool {
	return party != nil && s.party != nil && party.Key() == s.party.Key()
}

// awaits reports whether the set has counted part of a delta that is still to come. With cached counters that
// can be long after its owner has gone.
func (s *boundSet) awaits(expected perField[bool]) bool {
	for f, pending := range s.pending {
		if pending.Value > 0 && expected[f] {
			return true
		}
	}
	return false
}

// advance counts nothing across a change of owner or a fall, as when the set's id is used again.
func (s *boundSet) advance(party *node.Party, values perField[node.Optional[int64]]) {
	if !s.belongsTo(party) {
		*s = boundSet{id: s.id}
	}
	for f, now := range values {
		if before := s.last[f]; now.Known && before.Known && now.Value >= before.Value {
			s.pending[f] = node.Some(addOrRestart(s.pending[f].Value, now.Value-before.Value))
		}
	}
	s.party, s.last, s.missed = party, values, 0
}

// take gives the sets their excess and then their pending counts out of a field's delta, and returns the rest.
func (b *boundSets) take(field int, delta int64, parts *split) (left int64) {
	left = delta
	give := func(s *boundSet, amount int64) (excess int64) {
		given := min(amount, left)
		left -= given
		parts.part(node.Exact, *s.party).add(field, given)
		return amount - given
	}
	for _, s := range b.sets {
		if s.excess[field] > 0 {
			give(s, s.excess[field])
			s.excess[field] = 0
		}
	}
	for _, s := range b.sets {
		if pending := s.pending[field]; pending.Known {
			s.excess[field], s.pending[field] = give(s, pending.Value), node.Optional[int64]{}
		}
	}
	return left
}

// drop forgets what the sets have counted of a field that has no delta.
func (b *boundSets) drop(field int) {
	for _, s := range b.sets {
		s.pending[field], s.excess[field] = node.Optional[int64]{}, 0
	}
}
