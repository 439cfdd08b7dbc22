package node

import (
	"cmp"
	"slices"
)

// PortState is a port's logical state as sysfs spells it, and empty if it was not read.
type PortState string

// PhysState is the same for its physical state.
type PhysState string

// The states that call for a treatment of their own.
const (
	StateDown        PortState = "DOWN"
	StateInit        PortState = "INIT"
	StateActive      PortState = "ACTIVE"
	StateActiveDefer PortState = "ACTIVE_DEFER"

	PhysPolling  PhysState = "Polling"
	PhysDisabled PhysState = "Disabled"
)

// Active reports whether a port in this state can carry traffic.
func (s PortState) Active() bool { return s == StateActive || s == StateActiveDefer }

// LinkState is the state of a port's link. What was not read is empty.
type LinkState struct {
	State     PortState
	PhysState PhysState
	// StateCode and PhysCode are the kernel's numbers for those, and come with them.
	StateCode, PhysCode int64
	// Rate is in bits per second.
	Rate       float64
	LID, SMLID Optional[int64]
	// SetDown says that somebody has set the port's netdev down. NoCarrier says that the netdev of a
	// port that is always active has no link.
	SetDown, NoCarrier bool
	// BondStatus is nil unless the link is a bond.
	BondStatus *BondStatus
}

// Active reports whether the port can carry traffic.
func (l LinkState) Active() bool { return l.State.Active() }

// Fill takes from another state what this one lacks.
func (l *LinkState) Fill(other LinkState) {
	if l.State == "" {
		l.State, l.StateCode = other.State, other.StateCode
	}
	if l.PhysState == "" {
		l.PhysState, l.PhysCode = other.PhysState, other.PhysCode
	}
	l.Rate, l.BondStatus = cmp.Or(l.Rate, other.Rate), cmp.Or(l.BondStatus, other.BondStatus)
	l.SetDown, l.NoCarrier = l.SetDown || other.SetDown, l.NoCarrier || other.NoCarrier
	l.LID, l.SMLID = cmp.Or(l.LID, other.LID), cmp.Or(l.SMLID, other.SMLID)
}

// BondStatus is the state of the bond that is a port's link.
type BondStatus struct {
	// Mode is as the kernel spells it, such as active-backup. It may not be known.
	Mode    string
	Members []BondMember
}

// BondMember is a netdev in a bond. One that stands by with a link is up.
type BondMember struct {
	Netdev string
	Up     Optional[bool]
}

// Down names the members that are known to have no link.
func (b *BondStatus) Down() (names []string) {
	for _, m := range b.Members {
		if m.Up.Known && !m.Up.Value {
			names = append(names, m.Netdev)
		}
	}
	return names
}

// Up counts the members that have a link.
func (b *BondStatus) Up() Optional[int] {
	if slices.ContainsFunc(b.Members, func(m BondMember) bool { return !m.Up.Known }) {
		return Optional[int]{}
	}
	return Some(len(b.Members) - len(b.Down()))
}

// What a RoCE port's table of GIDs can hold.
const (
	NoGIDs          = "empty"
	DefaultGIDs     = "default" // only those that every port gets
	GIDsWithAddress = "address"
	ForeignGIDs     = "foreign" // its addresses are those of other network namespaces
)
