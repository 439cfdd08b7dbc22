package node

import (
	"slices"
	"strings"

	"github.com/rdmastat/rdmastat/pkg/metric"
)

// User is a process that holds a user context of a device.
type User struct {
	// Owner has only the names, and the kind [UnknownOwner] if the process cannot be told.
	Owner Owner
	Party Party
	// Tenant tells apart the jobs and pods whose tags are the same.
	Tenant string
	Role   UserRole
	// Holder has its names whatever the tags are, if the history is on.
	Holder Holder
}

// UserRole says how a [User] takes part in a device's traffic.
type UserRole uint8

// The roles.
const (
	JobRole         UserRole = iota // anything but a system service
	ServiceRole                     // a party only while no job holds the device
	IdleServiceRole                 // known to have no connected queue pair, and so no party
)

// Key is the same for the processes of one holder.
func (u User) Key() string { return u.Party.Key() + u.Tenant }

// Party is whom traffic is attributed to: all processes with the same owner tags.
type Party struct {
	// Owner has the names that the tags give.
	Owner Owner
	Tags  []metric.Tag
}

// Key is the same for parties whose points would be.
func (p Party) Key() string {
	var b strings.Builder
	for _, tag := range p.Tags {
		if tag.Value != "" {
			b.WriteString(tag.Key + "=" + tag.Value + "\x00")
		}
	}
	return b.String()
}

// BoundSet is a counter set that an operator has bound to queue pairs.
type BoundSet struct {
	ID   uint32
	Port int
	// Party is nil unless all its queue pairs are known to have one owner.
	Party *Party
	// Counters have the driver's names.
	Counters map[string]uint64
}

// UserList is who held a device's user contexts while its counters were read. It is made for the
// views, the history and rdma_usage.
type UserList struct {
	All []User
	// Known says that there is a list. Unless it is Complete there may be more users: a context came
	// or went meanwhile, or its holder is an [UnknownOwner].
	Known, Complete bool
	// SystemTraffic says that since the last poll a kernel module or a service has moved data, or may have.
	SystemTraffic bool
	// Sets are all of the device's bound counter sets, if SetsKnown.
	Sets      []BoundSet
	SetsKnown bool
}

// Processes returns each user once.
func (l UserList) Processes() (users []User) {
	for _, u := range l.All {
		if !slices.ContainsFunc(users, func(other User) bool { return other.Owner == u.Owner }) {
			users = append(users, u)
		}
	}
	return users
}

// Parties returns those that traffic can be attributed to: the jobs or, if there is none, the
// services that are not idle.
func (l UserList) Parties() []User {
	role := ServiceRole
	if slices.ContainsFunc(l.All, func(u User) bool { return u.Role == JobRole }) {
		role = JobRole
	}
	return slices.DeleteFunc(slices.Clone(l.All), func(u User) bool { return u.Role != role })
}
