package top

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/rdmastat/rdmastat/internal/cli/figure"
	"github.com/rdmastat/rdmastat/internal/node"
	"github.com/rdmastat/rdmastat/pkg/metric"
)

// ownersOrder is the column by which the owners are sorted at first.
const ownersOrder = "RATE"

// ownerTable has its rows in the order of their queue pairs, which settles ties in any other.
func (f *frame) ownerTable() *table {
	t := &table{columns: []column{
		{"COMMAND", textColumn}, {"PID", numberColumn}, {"USER", textColumn}, {"JOB", textColumn},
		{"DEVICE", textColumn}, {"RATE", numberColumn}, {"QP", numberColumn}, {"QPERR", numberColumn},
		{"CQ", numberColumn}, {"MR", numberColumn}, {"MEMORY", numberColumn},
	}}
	for _, d := range f.Devices {
		for _, o := range deviceOwners(d) {
			t.rows = append(t.rows, o.row(d.Name))
		}
	}
	t.sort(t.column("QP"), false)
	return t
}

// owner is a row: a process or a module, several processes whose traffic is known only as a whole,
// or the traffic whose owner is not known.
type owner struct {
	node.Owner
	// label stands in for the name in the last two.
	label         string
	bits, packets node.Optional[float64]
	// bound says that the rate is an upper one.
	bound bool
}

// The kinds of those last two.
const (
	groupKind        node.OwnerKind = "group"
	unattributedKind node.OwnerKind = "unattributed"
)

func deviceOwners(d *node.Device) (owners []*owner) {
	// The users are of this poll, and so can be newer than the dump.
	for _, o := range slices.Concat(d.Owners, ownersOf(d.Users.Processes())) {
		same := func(other *owner) bool { return o.Kind == other.Kind && o.PID == other.PID && o.Name == other.Name }
		if !slices.ContainsFunc(owners, same) {
			owners = append(owners, &owner{Owner: o})
		}
	}
	parties := ownersOf(d.Users.Parties())
	var shares []node.Share
	for _, p := range d.Counted() {
		shares = append(shares, p.Shares...)
	}
	for _, s := range shares {
		if s.Attribution == node.Sole || s.Attribution == node.WithSystem {
			owners = withGroup(owners, s.Owner, parties)
		}
	}
	unattributed := &owner{Owner: node.Owner{Kind: unattributedKind}, label: "[owner not known]"}
	for _, s := range shares {
		if s.Attribution == node.Shared {
			unattributed.add(s)
			continue
		}
		for _, o := range owners {
			if o.gets(s, parties) {
				o.add(s)
			}
		}
	}
	if unattributed.bits.Value > 0 || unattributed.packets.Value > 0 {
		owners = append(owners, unattributed)
	}
	return owners
}

func ownersOf(users []node.User) (owners []node.Owner) {
	for _, u := range users {
		owners = append(owners, u.Owner)
	}
	return owners
}

// withGroup adds a row for a sole holder that is several processes, unless there is one.
func withGroup(owners []*owner, holder node.Owner, users []node.Owner) []*owner {
	if len(users) < 2 || slices.ContainsFunc(owners, func(o *owner) bool { return o.label != "" }) {
		return owners
	}
	name := users[0].Name
	if slices.ContainsFunc(users, func(u node.Owner) bool { return u.Name != name }) {
		name = "all"
	}
	holder.Kind = groupKind
	return append(owners, &owner{Owner: holder, label: fmt.Sprintf("%s (%d)", name, len(users))})
}

// gets reports whether a share that has an owner is part of the row's rate. Unless it is exact, the
// users are all its owner's processes.
func (o *owner) gets(s node.Share, users []node.Owner) bool {
	switch {
	case o.label != "":
		return s.Attribution != node.Exact ||
			slices.ContainsFunc(users, func(u node.Owner) bool { return u.PID == s.Owner.PID })
	case s.Attribution != node.Exact:
		return len(users) == 1 && o.PID == users[0].PID
	}
	return o.Kind == s.Owner.Kind && o.PID == s.Owner.PID && o.Name == s.Owner.Name
}

func (o *owner) add(s node.Share) {
	o.bound = o.bound || s.Attribution == node.WithSystem
	for _, c := range s.Counters {
		switch {
		case !c.PerSecond.Known:
		case c.Meaning == metric.BytesIn || c.Meaning == metric.BytesOut:
			o.bits.Value, o.bits.Known = o.bits.Value+8*c.PerSecond.Value, true
		case c.Meaning == metric.PacketsIn || c.Meaning == metric.PacketsOut:
			o.packets.Value, o.packets.Known = o.packets.Value+c.PerSecond.Value, true
		}
	}
}

func (o *owner) rate() cell {
	sign := ""
	if o.bound {
		sign = "<="
	}
	switch {
	case o.bits.Known:
		return number(o.bits.Value, func(v float64) string { return sign + figure.Short(v) + "b" })
	case o.packets.Known:
		return number(o.packets.Value, func(v float64) string { return sign + figure.Short(v) + "p" })
	}
	return number(math.NaN(), figure.Short)
}

func (o *owner) row(device string) row {
	count := func(n node.Optional[int64]) cell {
		return number(orNaN(n), func(v float64) string { return strconv.FormatFloat(v, 'f', 0, 64) })
	}
	name, errTone := o.Name, alarm
	if o.Kind != node.ProcessOwner {
		name = "[" + cmp.Or(name, string(o.Kind)) + "]"
	}
	name = cmp.Or(o.label, name)
	if o.Kind == node.KernelOwner {
		errTone = normal // a port that is switched off leaves one
	}
	pid := count(node.Optional[int64]{Value: int64(o.PID), Known: o.PID != 0})
	key := strings.Join([]string{name, pid.text, device}, " ")
	return row{key: key, words: key + " " + o.User + " " + o.Workload(), cells: []cell{
		textCell(name), pid, textCell(o.User), textCell(cmp.Or(o.Job, o.Pod)), textCell(device), o.rate(),
		count(o.QueuePairs), count(o.FailedQueuePairs).ifRising(errTone), count(o.CompletionQueues),
		count(o.MemoryRegions), number(orNaN(o.MemoryBytes), figure.Size),
	}}
}
