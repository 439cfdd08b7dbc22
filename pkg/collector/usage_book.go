package collector

import (
	"fmt"
	"slices"
	"time"

	"github.com/rdmastat/rdmastat/internal/schema"
	"github.com/rdmastat/rdmastat/pkg/metric"
)

// linger is how long the last value of an owner that has gone stays among the standing points.
const linger = 5 * time.Minute

var overflowParty = Party{
	Owner: Owner{Kind: OverflowOwner}, Tags: []metric.Tag{{Key: "owner_type", Value: string(OverflowOwner)}},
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
	ownTags     []metric.Tag
	limited     bool
	attribution Attribution
	totals      perField[Optional[int64]]
	time        time.Duration

	// The last poll in which it was in use.
	poll uint64
	used time.Time
	// written is the time of its last point. standing repeats that, and was made with tags.
	written  time.Time
	standing metric.Point
	tags     *deviceTags
}

// addAccounts books a poll's parts, and writes the port's rdma_usage.
func (a *assembly) addAccounts(t *deviceState, p *portLedger, parts split, users userList, now time.Time) {
	b, limit := &p.book, a.c.usage.maxPoints
	// A poll that learned nothing of the port leaves all as it stands.
	if users.known || p.read != (perField[Optional[trafficValue]]{}) {
		parts.part(Shared, Party{})
		for _, u := range users.parties() {
			if u.Owner.Kind != UnknownOwner {
				b.keep(&parts, u.Party, users.system)
			}
		}
		if overflowed := b.enter(parts, limit, now); overflowed {
			a.Problems = append(a.Problems, newProblem(Notice, t.Name, "", schema.Usage, errPastMaxPoints(limit)))
		}
	} else {
		b.polls++
	}
	patience := linger
	if p.old != (perField[time.Time]{}) {
		patience = max(linger, a.c.pace.interval) // only the next reading tells whether a bound set's owner has gone
	}
	b.remove(func(acc *account) bool { return acc.attribution != Shared && now.Sub(acc.used) > patience })

	from := origin{device: t, port: p.number}
	for _, acc := range b.accounts {
		if acc.poll == b.polls {
			acc.written, acc.tags = a.Time, nil
			fresh := a.usagePoint(t, p, acc)
			a.Points, a.origins = append(a.Points, fresh), append(a.origins, from)
			a.addOldUsage(fresh, p, acc, from)
			continue
		}
		if acc.tags != t.tags {
			acc.standing, acc.tags = a.usagePoint(t, p, acc), t.tags
		}
		a.Standing, a.standingOrigins = append(a.Standing, acc.standing), append(a.standingOrigins, from)
	}
}

// keep has a party's accounts go on while it is present, even if it gets nothing. One that has none
// is shown with 0 seconds.
func (b *book) keep(parts *split, party Party, system bool) {
	kept := false
	for _, attribution := range []Attribution{Sole, WithSystem} {
		key := accountKey(attribution, party)
		if b.byKey[key] != nil || slices.ContainsFunc(*parts, func(p *part) bool { return p.key == key }) {
			parts.part(attribution, party)
			kept = true
		}
	}
	switch {
	case kept:
	case system:
		parts.part(WithSystem, party)
	default:
		parts.part(Sole, party)
	}
}

// usagePoint has the fields that rdma_traffic has in this poll, or for a standing one all that it has had.
func (a *assembly) usagePoint(t *deviceState, p *portLedger, acc *account) metric.Point {
	fields := make([]metric.Field, 0, len(acc.totals)+1)
	for f, total := range acc.totals {
		if p.counts(acc, f) && (p.read[f].Known || acc.poll != p.book.polls) {
			fields = append(fields, metric.Int(schema.UsageFields[f].String(), total.Value))
		}
	}
	fields = append(fields, metric.Float("seconds", acc.time.Seconds()))
	point := metric.Point{Name: schema.Usage, Tags: acc.ownTags, Fields: fields}
	point, _ = a.c.tagger.conform(point, t.tags.forPort(p.number), acc.written)
	return point
}

// counts reports whether an account has a field. One that covers no time has none: its 0 would be no measurement.
func (p *portLedger) counts(acc *account, field int) bool {
	return acc.time > 0 && (acc.totals[field].Known || acc.attribution != Exact && p.last[field].Known)
}

func errPastMaxPoints(limit int) error {
	return &Gap{
		Code: CodeFiltered, Remedy: "raise max_points, or choose fewer usage_tags",
		What: fmt.Sprintf("a port has more owners than max_points = %d; the later ones are owner_type=overflow", limit),
	}
}

func (b *book) enter(parts split, limit int, now time.Time) (overflowed bool) {
	b.polls++
	// Those that are still in use must be known before any is given up.
	wanted := 0
	for _, p := range parts {
		if acc := b.byKey[p.key]; acc != nil {
			acc.poll = b.polls
		} else if p.attribution != Shared {
			wanted++
		}
	}
	b.makeRoom(b.owners + wanted - limit)

	for _, p := range parts {
		acc := b.byKey[p.key]
		switch {
		case acc != nil:
		case p.attribution == Shared:
			acc = b.open(p.attribution, p.party, false)
		case b.owners < limit:
			acc = b.open(p.attribution, p.party, true)
		default:
			acc, overflowed = b.open(p.attribution, overflowParty, false), true
		}
		acc.poll, acc.used, acc.time = b.polls, now, acc.time+p.time
		for f, rise := range p.rises {
			if rise.Known {
				acc.totals[f] = known(addOrRestart(acc.totals[f].Value, rise.Value))
			}
		}
	}
	return overflowed
}

// addOrRestart makes a total that no longer fits look like a counter that was reset.
func addOrRestart(total, rise int64) int64 {
	if total+rise < 0 {
		return rise
	}
	return total + rise
}

// open returns the account of a party, which it makes if need be.
func (b *book) open(attribution Attribution, party Party, limited bool) *account {
	key := accountKey(attribution, party)
	if acc := b.byKey[key]; acc != nil {
		return acc
	}
	acc := &account{key: key, limited: limited, attribution: attribution}
	acc.ownTags = append(slices.Clip(party.Tags), metric.Tag{Key: "attribution", Value: string(attribution)})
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
	slices.SortStableFunc(gone, func(x, y *account) int { return x.used.Compare(y.used) })
	for _, acc := range gone[:min(n, len(gone))] {
		acc.used = time.Time{}
	}
	b.remove(func(acc *account) bool { return acc.used.IsZero() })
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
