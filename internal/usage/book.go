package usage

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/rdmastat/rdmastat/internal/node"
	"github.com/rdmastat/rdmastat/internal/schema"
	"github.com/rdmastat/rdmastat/pkg/metric"
)

// linger is how long the last value of an owner that has gone stays among the accounts.
const linger = 5 * time.Minute

var overflowParty = node.Party{
	Owner: node.Owner{Kind: node.OverflowOwner},
	Tags:  []metric.Tag{{Key: "owner_type", Value: string(node.OverflowOwner)}},
}

// book has the totals of a port's rdma_usage.
type book struct {
	accounts []*account // oldest first
	byKey    map[string]*account
	// owners counts the accounts that max_points limits.
	owners int
	polls  uint64
}

// account is one series.
type account struct {
	key         string
	tags        []metric.Tag
	limited     bool
	attribution node.Attribution
	totals      perField[node.Optional[int64]]
	time        time.Duration

	// poll is the last in which it was in use, and used and usedAt are that poll's two clocks.
	poll   uint64
	used   time.Duration
	usedAt *time.Time
}

// update enters a poll's parts, and closes the accounts of owners that have long gone.
func (b *book) update(d *node.Device, p *portLedger, parts split, settings Settings, now time.Duration, at time.Time) {
	b.polls++
	// A poll that learned nothing of the port leaves all as it is.
	if d.Users.Known || p.read != (perField[*node.Counter]{}) {
		parts.part(node.Shared, node.Party{})
		for _, u := range d.Users.Parties() {
			if u.Owner.Kind != node.UnknownOwner {
				b.keep(&parts, u.Party, d.Users.SystemTraffic)
			}
		}
		if overflowed := b.enter(parts, settings.MaxOwners, now, &at); overflowed {
			problem := node.NewProblem(node.Notice, d.Name, "", schema.Usage, errPastMaxPoints(settings.MaxOwners))
			d.Problems = append(slices.Clip(d.Problems), problem)
		}
	}
	keptFor := linger
	if p.cached != (perField[*time.Time]{}) {
		keptFor = max(linger, settings.SlowInterval) // only the next reading tells whether a bound set's owner has gone
	}
	b.remove(func(acc *account) bool { return acc.attribution != node.Shared && now-acc.used > keptFor })
}

// keep has a party's accounts go on while it is present, even if it gets nothing. One that has none
// is shown with 0 seconds.
func (b *book) keep(parts *split, party node.Party, system bool) {
	kept := false
	for _, attribution := range []node.Attribution{node.Sole, node.WithSystem} {
		key := accountKey(attribution, party)
		if b.byKey[key] != nil || slices.ContainsFunc(*parts, func(p *part) bool { return p.key == key }) {
			parts.part(attribution, party)
			kept = true
		}
	}
	switch {
	case kept:
	case system:
		parts.part(node.WithSystem, party)
	default:
		parts.part(node.Sole, party)
	}
}

// appendAccounts gives an account that is in use the fields that rdma_traffic has in this poll, and
// any other all that it has had.
func (p *portLedger) appendAccounts(accounts []node.Account) []node.Account {
	for _, acc := range p.book.accounts {
		out := node.Account{Port: p.number, Attribution: acc.attribution, Tags: acc.tags, Covers: acc.time}
		if acc.poll != p.book.polls {
			out.LastUsed = acc.usedAt
		}
		out.Totals = make([]node.Counter, 0, len(acc.totals))
		for f, total := range acc.totals {
			c := node.Counter{CounterInfo: p.infos[f], Value: total.Value}
			if out.LastUsed == nil {
				c.CachedAt = p.cached[f]
			}
			if p.counts(acc, f) && (out.LastUsed != nil || p.read[f] != nil || c.Cached()) {
				out.Totals = append(out.Totals, c)
			}
		}
		accounts = append(accounts, out)
	}
	return accounts
}

// counts reports whether an account has a field. One that covers no time has none: its 0 would be no measurement.
func (p *portLedger) counts(acc *account, field int) bool {
	return acc.time > 0 && (acc.totals[field].Known || acc.attribution != node.Exact && p.last[field].Known)
}

func errPastMaxPoints(limit int) error {
	return &node.Gap{
		Code: node.CodeFiltered, Remedy: "raise max_points, or choose fewer usage_tags",
		What: fmt.Sprintf("a port has more owners than max_points = %d; the later ones are owner_type=overflow", limit),
	}
}

func (b *book) enter(parts split, limit int, now time.Duration, at *time.Time) (overflowed bool) {
	// Those that are still in use must be known before any is given up.
	wanted := 0
	for _, p := range parts {
		if acc := b.byKey[p.key]; acc != nil {
			acc.poll = b.polls
		} else if p.attribution != node.Shared {
			wanted++
		}
	}
	b.makeRoom(b.owners + wanted - limit)

	for _, p := range parts {
		acc := b.byKey[p.key]
		switch {
		case acc != nil:
		case p.attribution == node.Shared:
			acc = b.open(p.attribution, p.party, false)
		case b.owners < limit:
			acc = b.open(p.attribution, p.party, true)
		default:
			acc, overflowed = b.open(p.attribution, overflowParty, false), true
		}
		acc.poll, acc.used, acc.usedAt, acc.time = b.polls, now, at, acc.time+p.time
		for f, delta := range p.deltas {
			if delta.Known {
				acc.totals[f] = node.Some(addOrRestart(acc.totals[f].Value, delta.Value))
			}
		}
	}
	return overflowed
}

// addOrRestart makes a total that no longer fits look like a counter that was reset.
func addOrRestart(total, delta int64) int64 {
	if total+delta < 0 {
		return delta
	}
	return total + delta
}

// open returns the account of a party, which it makes if need be.
func (b *book) open(attribution node.Attribution, party node.Party, limited bool) *account {
	key := accountKey(attribution, party)
	if acc := b.byKey[key]; acc != nil {
		return acc
	}
	acc := &account{key: key, tags: party.Tags, limited: limited, attribution: attribution}
	if b.byKey == nil {
		b.byKey = map[string]*account{}
	}
	b.byKey[key], b.accounts = acc, append(b.accounts, acc)
	if limited {
		b.owners++
	}
	return acc
}

// makeRoom gives up as many as n owners that have gone, beginning with the one that went first.
func (b *book) makeRoom(n int) {
	if n <= 0 {
		return
	}
	gone := slices.DeleteFunc(slices.Clone(b.accounts), func(acc *account) bool {
		return !acc.limited || acc.poll == b.polls
	})
	slices.SortStableFunc(gone, func(x, y *account) int { return cmp.Compare(x.used, y.used) })
	for _, acc := range gone[:min(n, len(gone))] {
		acc.usedAt = nil
	}
	b.remove(func(acc *account) bool { return acc.usedAt == nil })
}

func (b *book) remove(unwanted func(*account) bool) {
	b.accounts = slices.DeleteFunc(b.accounts, func(acc *account) bool {
		if !unwanted(acc) {
			return false
		}
		delete(b.byKey, acc.key)
		if acc.limited {
			b.owners--
		}
		return true
	})
}
