package collector

import (
	"math"
	"slices"

	"github.com/rdmastat/rdmastat/internal/host/vendors"
	"github.com/rdmastat/rdmastat/internal/schema"
)

// boundSets follows those of a port's bound counter sets that count bytes.
//
// What a set counts is a claim on the port's rise, and is paid only out of that. Sets are read a
// moment after the port, so a claim can run ahead of it; what is not paid then stands for one more
// reading. An owner thus never gets more than its sets counted, nor all of them more than the port.
type boundSets struct {
	sets []*boundSet
	// listed says that the last poll saw all sets, so that one which is new now began at 0 since.
	listed bool
}

type boundSet struct {
	id    uint32
	party *Party
	// last is not known unless the last poll read it.
	last perField[Optional[int64]]
	// claim has come up since the port's counter was last read, and debt was left unpaid then.
	claim perField[Optional[int64]]
	debt  perField[int64]
	// missed counts the listings in a row that lacked the set.
	missed int
	// former marks what is only the claims of a set's earlier owner.
	former bool
}

// keptListings is how long a set that has gone is remembered. A dump can skip a living one, which
// must not then pass for new and claim all that it ever counted.
const keptListings = 3

func (b *boundSets) update(port int, l userList, driver vendors.Driver, payable perField[bool]) {
	seen := make(map[*boundSet]bool, len(l.sets))
	for _, set := range l.sets {
		if values, countsBytes := set.values(driver); set.Port == port && countsBytes {
			s := b.find(set)
			if !s.belongsTo(set.Party) && s.awaits(payable) {
				b.sets = append(b.sets, &boundSet{party: s.party, claim: s.claim, former: true, missed: keptListings})
			}
			s.advance(set.Party, values)
			seen[s] = true
		}
	}
	b.listed = l.setsKnown
	b.sets = slices.DeleteFunc(b.sets, func(s *boundSet) bool {
		if !seen[s] {
			clear(s.last[:]) // what it counts meanwhile is given away with the rest
			s.missed++
		}
		return s.missed > keptListings && !s.awaits(payable)
	})
}

func (set BoundSet) values(driver vendors.Driver) (values perField[Optional[int64]], countsBytes bool) {
	for f, field := range schema.UsageFields {
		if value, ok := driver.BoundValue(field, set.Counters); ok && value <= math.MaxInt64 {
			values[f] = known(int64(value))
			countsBytes = countsBytes || field == schema.RxBytes || field == schema.TxBytes
		}
	}
	return values, countsBytes
}

func (b *boundSets) find(set BoundSet) *boundSet {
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

func (s *boundSet) belongsTo(party *Party) bool {
	return party != nil && s.party != nil && party.key() == s.party.key()
}

// awaits reports whether the set has a claim on a rise that is still to come. At the slow pace that
// can be long after its owner has gone.
func (s *boundSet) awaits(payable perField[bool]) bool {
	for f, claim := range s.claim {
		if claim.Value > 0 && payable[f] {
			return true
		}
	}
	return false
}

// advance claims nothing across a change of owner or a fall, as when the set's id is used again.
func (s *boundSet) advance(party *Party, values perField[Optional[int64]]) {
	if !s.belongsTo(party) {
		*s = boundSet{id: s.id}
	}
	for f, now := range values {
		if before := s.last[f]; now.Known && before.Known && now.Value >= before.Value {
			s.claim[f] = known(addOrRestart(s.claim[f].Value, now.Value-before.Value))
		}
	}
	s.party, s.last, s.missed = party, values, 0
}

// pay settles debts and then claims out of a field's rise, and returns what is left of it.
func (b *boundSets) pay(field int, rise int64, parts *split) (left int64) {
	left = rise
	give := func(s *boundSet, amount int64) (unpaid int64) {
		paid := min(amount, left)
		left -= paid
		parts.part(Exact, *s.party).add(field, paid)
		return amount - paid
	}
	for _, s := range b.sets {
		if s.debt[field] > 0 {
			give(s, s.debt[field])
			s.debt[field] = 0
		}
	}
	for _, s := range b.sets {
		if claim := s.claim[field]; claim.Known {
			s.debt[field], s.claim[field] = give(s, claim.Value), Optional[int64]{}
		}
	}
	return left
}

// forgive drops the claims on a field that has no rise to pay them from.
func (b *boundSets) forgive(field int) {
	for _, s := range b.sets {
		s.claim[field], s.debt[field] = Optional[int64]{}, 0
	}
}
