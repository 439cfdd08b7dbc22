// Package usage splits the deltas of rdma_traffic among a device's users. Each delta is handed out
// once and whole, which is why the parts add up.
package usage

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/rdmastat/rdmastat/internal/host/vendors"
	"github.com/rdmastat/rdmastat/internal/node"
	"github.com/rdmastat/rdmastat/internal/schema"
)

// perField has one T for each of schema.UsageFields.
type perField[T any] [len(schema.UsageFields)]T

// Settings say how the shares are summed up.
type Settings struct {
	// MaxOwners is how many owners a port may have accounts for. With 0 there are only shares.
	MaxOwners int
	// SlowInterval is the longest time between two readings of a counter.
	SlowInterval time.Duration
}

// Ledger follows the users of one host's devices. The zero value has seen no poll.
type Ledger struct {
	devices map[string]*ledger
	polls   uint64
}

// ledger is the state of one device's attribution.
type ledger struct {
	registration, inode uint64
	// poll is the last that had the device.
	poll uint64
	// holder is the key of the only party of the last poll, if there was one.
	holder string
	// tenancy changes unless the same party has been the only one since the poll before. So a counter whose
	// two readings have the same tenancy counted under one holder, however many polls lie between them.
	tenancy uint64
	// systemPolls counts those that told of the system's traffic.
	systemPolls uint64
	ports       []*portLedger
}

// Split gives the ports of the next frame their shares, and its devices their accounts.
func (all *Ledger) Split(f *node.Frame, settings Settings) {
	if all.devices == nil {
		all.devices = map[string]*ledger{}
	}
	all.polls++
	for _, d := range f.Devices {
		l := all.devices[d.Name]
		// After a reload, a device that hangs has no inode yet.
		if l == nil || l.registration != d.Registration || d.Inode != 0 && l.inode != d.Inode {
			l = &ledger{registration: d.Registration, inode: d.Inode}
		}
		all.devices[d.Name], l.poll = l, all.polls
		l.split(d, &f.Poll, settings)
	}
	maps.DeleteFunc(all.devices, func(name string, l *ledger) bool { return l.poll != all.polls && !f.CannotOpen(name) })
}

func (l *ledger) split(d *node.Device, poll *node.Poll, settings Settings) {
	for _, port := range d.Links() {
		l.read(port)
	}
	holder, driver := holderOf(d.Users), vendors.Lookup(d.Driver)
	l.follow(holder, d.Users.SystemTraffic)
	now := mark{l.tenancy, l.systemPolls, cmp.Or((d.Began+d.Ended)/2, poll.Uptime)}
	for _, p := range l.ports {
		p.sets.update(p.number, d.Users, driver, p.expected())
		parts := p.split(holder, now, d.Users.Known)
		p.addShares(parts)
		if settings.MaxOwners > 0 {
			p.book.update(d, p, parts, settings, now.uptime, poll.Time)
			d.Accounts = p.appendAccounts(d.Accounts)
		}
		p.port, p.read, p.cached = nil, perField[*node.Counter]{}, perField[*time.Time]{}
	}
}

// holderOf returns one process of the only party, or nil.
func holderOf(users node.UserList) *node.User {
	parties := users.Parties()
	if !users.Complete || len(parties) == 0 {
		return nil
	}
	key := parties[0].Key()
	if slices.ContainsFunc(parties[1:], func(u node.User) bool { return u.Key() != key }) {
		return nil
	}
	return &parties[0]
}

// portLedger is that of a link, or with NoPort of the traffic that the device counts on no port.
type portLedger struct {
	number int
	// port, read and cached are of this poll. cached has the time of each field that it has not read.
	port   *node.Port
	read   perField[*node.Counter]
	cached perField[*time.Time]
	// last tells of each field's reading before that, and infos say what the fields are.
	last  perField[node.Optional[mark]]
	infos perField[*node.CounterInfo]
	// timed is the latest of last, up to which the seconds are counted.
	timed node.Optional[mark]
	sets  boundSets
	book  book
}

type mark struct {
	tenancy, systemPolls uint64
	uptime               time.Duration
}

// part is what one party, or with Shared nobody, gets of a port's deltas in one poll.
type part struct {
	attribution node.Attribution
	party       node.Party
	key         string
	deltas      perField[node.Optional[int64]]
	time        time.Duration
}

// split is a port's parts in one poll.
type split []*part

func (s *split) part(attribution node.Attribution, party node.Party) *part {
	key := accountKey(attribution, party)
	i := slices.IndexFunc(*s, func(p *part) bool { return p.key == key })
	if i < 0 {
		i, *s = len(*s), append(*s, &part{attribution: attribution, party: party, key: key})
	}
	return (*s)[i]
}

func accountKey(attribution node.Attribution, party node.Party) string {
	return string(attribution) + " " + party.Key()
}

func (p *part) add(field int, delta int64) {
	p.deltas[field] = node.Some(p.deltas[field].Value + delta)
}

// read takes a port's fields. One that is in doubt has its delta in a later poll.
func (l *ledger) read(port *node.Port) {
	if port.Number != node.NoPort {
		l.port(port.Number).port = port
	}
	for i := range port.Counters {
		c := &port.Counters[i]
		if !c.Derived || c.Saturated || c.Doubtful {
			continue
		}
		f := slices.IndexFunc(schema.UsageFields[:], func(f schema.TrafficField) bool { return f.String() == c.Name })
		if f < 0 {
			continue
		}
		p := l.port(port.Number)
		p.port, p.infos[f], p.cached[f] = port, c.CounterInfo, c.CachedAt
		if !c.Cached() {
			p.read[f] = c
		}
	}
}

func (l *ledger) port(number int) *portLedger {
	i := slices.IndexFunc(l.ports, func(p *portLedger) bool { return p.number == number })
	if i < 0 {
		i, l.ports = len(l.ports), append(l.ports, &portLedger{number: number})
	}
	return l.ports[i]
}

// expected says which fields have a delta in this poll, or will have when they are next due.
func (p *portLedger) expected() (fields perField[bool]) {
	for f := range fields {
		fields[f] = p.read[f] != nil || p.cached[f] != nil
	}
	return fields
}

func (l *ledger) follow(holder *node.User, system bool) {
	key := ""
	if holder != nil {
		key = holder.Key()
	}
	if key == "" || key != l.holder {
		l.tenancy++
	}
	l.holder = key
	if system {
		l.systemPolls++
	}
}

// split gives the bound sets their part of each delta, and the rest to the only party or to nobody.
func (p *portLedger) split(holder *node.User, now mark, answered bool) (parts split) {
	rest := func(since mark) *part {
		switch {
		case holder == nil || since.tenancy != now.tenancy:
			return parts.part(node.Shared, node.Party{})
		case since.systemPolls != now.systemPolls:
			return parts.part(node.WithSystem, holder.Party)
		}
		return parts.part(node.Sole, holder.Party)
	}
	read, counted := false, false
	for f, value := range p.read {
		if value == nil {
			continue
		}
		if delta := value.Delta; delta.Known && p.last[f].Known {
			rest(p.last[f].Value).add(f, p.sets.take(f, delta.Value, &parts))
			counted = true
		} else {
			p.sets.drop(f)
		}
		read, p.last[f] = true, node.Some(now)
	}

	// A port that counts none of the fields still tells who had it, and for how long.
	onlyTime := answered && p.last == perField[node.Optional[mark]]{}
	if p.timed.Known && (counted || onlyTime) {
		elapsed := max(now.uptime-p.timed.Value.uptime, 0)
		for _, part := range parts {
			if part.attribution == node.Exact {
				part.time = elapsed
			}
		}
		rest(p.timed.Value).time = elapsed
	}
	if read || onlyTime {
		p.timed = node.Some(now)
	}
	return parts
}

func (p *portLedger) addShares(parts split) {
	if p.port == nil {
		return
	}
	for _, part := range parts {
		share := node.Share{Attribution: part.attribution, Owner: part.party.Owner}
		for f, delta := range part.deltas {
			if delta.Known {
				share.Counters = append(share.Counters, shareOf(p.read[f], delta))
			}
		}
		p.port.Shares = append(p.port.Shares, share)
	}
}

func shareOf(whole *node.Counter, delta node.Optional[int64]) node.Counter {
	c := node.Counter{CounterInfo: whole.CounterInfo, Change: node.Change{Delta: delta, PerSecond: whole.PerSecond}}
	c.PerSecond.Value *= float64(delta.Value) / float64(max(whole.Delta.Value, 1))
	return c
}
