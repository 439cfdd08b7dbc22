package collector

import (
	"cmp"
	"slices"
	"time"

	"github.com/rdmastat/rdmastat/internal/host/vendors"
	"github.com/rdmastat/rdmastat/internal/schema"
)

// This file splits the rises of rdma_traffic among a device's users. Each rise is handed out once
// and whole, which is why the parts add up.

// Attribution says how traffic was found to be an owner's. It is the attribution tag.
type Attribution string

// The attributions.
const (
	Exact      Attribution = "exact"       // the owner's bound counter sets counted it
	Sole       Attribution = "sole"        // the owner was the only party when the interval began and when it ended
	WithSystem Attribution = "with_system" // like Sole, but the system may have a part in it: an upper bound
	Shared     Attribution = "shared"      // all the rest, which has no owner
)

// Share is a part of what a port counted since it was last read.
type Share struct {
	Attribution Attribution
	// Owner has only names, and none if the part is Shared. With [Options.Unabridged], any but an Exact one is
	// a whole job or pod, or else all of one user's processes of one name.
	Owner Owner
	// Counters are fields of rdma_traffic, with this part of their Rise and PerSecond, and no Value.
	Counters []Counter
}

// perField has one T for each of schema.UsageFields.
type perField[T any] [len(schema.UsageFields)]T

// usageSettings are the collector's, for all devices.
type usageSettings struct {
	on bool
	// maxPoints is 0 if only the Status is wanted.
	maxPoints int
	// epoch is the wall time of uptime 0. It gives times that never step, and that the next collector can use.
	epoch time.Time
	handover
}

func (c *Collector) newUsageSettings() usageSettings {
	var u usageSettings
	for _, b := range c.backends {
		if source, ok := b.Backend.(UsageSource); ok {
			u.maxPoints = max(u.maxPoints, source.UsagePoints())
		}
	}
	u.on = u.maxPoints > 0 || c.wantsStatus && c.env.Unabridged
	if u.maxPoints > 0 {
		u.made = c.host.Now()
	}
	return u
}

// ledger is the state of one device's attribution.
type ledger struct {
	// holder is the key of the only party of the last poll, if there was one.
	holder string
	// tenancy changes unless the same party has been the only one since the poll before. So a counter whose
	// two readings have the same tenancy rose under one holder, however many polls lie between them.
	tenancy uint64
	// systemPolls counts those that told of the system's traffic.
	systemPolls uint64
	ports       []*portLedger
}

// portLedger is that of a link, or with NoPort of the traffic that the device counts on no port.
type portLedger struct {
	number int
	// read has this poll's values, and last tells of each field's reading before that.
	read perField[Optional[trafficValue]]
	last perField[Optional[mark]]
	// old has, for each field that this poll has spared, the time of the poll that read it.
	old perField[time.Time]
	// timed is the latest of last, up to which the seconds are counted.
	timed Optional[mark]
	sets  boundSets
	book  book
}

type mark struct {
	tenancy, systemPolls uint64
	time                 time.Time
}

// part is what one party, or with Shared nobody, gets of a port's rises in one poll.
type part struct {
	attribution Attribution
	party       Party
	key         string
	rises       perField[Optional[int64]]
	time        time.Duration
}

// split is a port's parts in one poll.
type split []*part

func (s *split) part(attribution Attribution, party Party) *part {
	key := accountKey(attribution, party)
	i := slices.IndexFunc(*s, func(p *part) bool { return p.key == key })
	if i < 0 {
		i, *s = len(*s), append(*s, &part{attribution: attribution, party: party, key: key})
	}
	return (*s)[i]
}

func accountKey(attribution Attribution, party Party) string {
	return string(attribution) + " " + party.key()
}

func (p *part) add(field int, rise int64) { p.rises[field] = known(p.rises[field].Value + rise) }

// noteTraffic keeps a port's values for addUsage.
func (a *assembly) noteTraffic(t *deviceState, port Port, traffic []trafficValue, last *heldPort) {
	if !a.c.usage.on || port.Role != Link {
		return
	}
	l := &t.history.ledger
	if port.Number != NoPort {
		l.port(port.Number)
	}
	for _, v := range traffic {
		switch f := slices.Index(schema.UsageFields[:], v.field); {
		case f < 0 || v.saturated:
		case v.old:
			l.port(port.Number).old[f] = last.traffic[v.field].time
		default:
			l.port(port.Number).read[f] = known(v)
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

// addUsage follows the device's ports.
func (a *assembly) addUsage(t *deviceState, users userList) {
	u := &a.c.usage
	if !u.on {
		return
	}
	if u.epoch.IsZero() {
		u.epoch = a.Time.Add(-a.began)
	}
	l, holder, driver := &t.history.ledger, users.holder(), vendors.Lookup(t.identity.Driver)
	l.follow(holder, users.system)
	now := mark{l.tenancy, l.systemPolls, u.epoch.Add(cmp.Or((t.timing.Began+t.timing.Ended)/2, a.began))}
	for _, p := range l.ports {
		p.sets.update(p.number, users, driver, p.payable())
		parts := p.split(holder, now, users.known)
		if t.status != nil {
			p.describe(t.status, parts)
		}
		if u.maxPoints > 0 {
			a.addAccounts(t, p, parts, users, now.time)
		}
		clear(p.read[:])
		clear(p.old[:])
	}
}

// payable says which fields have a rise in this poll, or will have when they are next due.
func (p *portLedger) payable() (fields perField[bool]) {
	for f := range fields {
		fields[f] = p.read[f].Known || !p.old[f].IsZero()
	}
	return fields
}

func (l *ledger) follow(holder *User, system bool) {
	key := ""
	if holder != nil {
		key = holder.key()
	}
	if key == "" || key != l.holder {
		l.tenancy++
	}
	l.holder = key
	if system {
		l.systemPolls++
	}
}

// split gives the bound sets their part of each rise, and the rest to the only party or to nobody.
func (p *portLedger) split(holder *User, now mark, answered bool) (parts split) {
	rest := func(since mark) *part {
		switch {
		case holder == nil || since.tenancy != now.tenancy:
			return parts.part(Shared, Party{})
		case since.systemPolls != now.systemPolls:
			return parts.part(WithSystem, holder.Party)
		}
		return parts.part(Sole, holder.Party)
	}
	read, rose := false, false
	for f, value := range p.read {
		if !value.Known {
			continue
		}
		if rise := value.Value.rise; rise.Known && p.last[f].Known {
			rest(p.last[f].Value).add(f, p.sets.pay(f, rise.Value, &parts))
			rose = true
		} else {
			p.sets.forgive(f)
		}
		read, p.last[f] = true, known(now)
	}

	// A port that counts none of the fields still tells who had it, and for how long.
	onlyTime := answered && p.last == perField[Optional[mark]]{}
	if p.timed.Known && (rose || onlyTime) {
		elapsed := max(now.time.Sub(p.timed.Value.time), 0)
		for _, part := range parts {
			if part.attribution == Exact {
				part.time = elapsed
			}
		}
		rest(p.timed.Value).time = elapsed
	}
	if read || onlyTime {
		p.timed = known(now)
	}
	return parts
}

func (p *portLedger) describe(d *DeviceStatus, parts split) {
	counted := d.Counted()
	i := slices.IndexFunc(counted, func(port *PortStatus) bool { return port.Number == p.number })
	if i < 0 {
		return
	}
	for _, part := range parts {
		share := Share{Attribution: part.attribution, Owner: part.party.Owner}
		for f, rise := range part.rises {
			if rise.Known {
				share.Counters = append(share.Counters, p.read[f].Value.share(rise.Value))
			}
		}
		counted[i].Shares = append(counted[i].Shares, share)
	}
}

func (v trafficValue) share(rise int64) Counter {
	c := Counter{
		CounterID: CounterID{Measurement: schema.Traffic, Name: v.field.String()},
		Backend:   v.backend, Meaning: v.field.Meaning(), Derived: true, Rise: known(rise), PerSecond: v.perSecond,
	}
	c.PerSecond.Value *= float64(rise) / float64(max(v.rise.Value, 1))
	return c
}
