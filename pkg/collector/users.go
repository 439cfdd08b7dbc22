package collector

import (
	"slices"
	"strings"

	"github.com/rdmastat/rdmastat/pkg/metric"
)

// UsageSource is a [Backend] whose readers call [Report.Users].
type UsageSource interface {
	// UsagePoints returns how many owners a port may have in rdma_usage, or 0 if that is off.
	UsagePoints() int
}

// User is a process that holds a user context of a device.
type User struct {
	// Owner has only the names, and the kind [UnknownOwner] if the process cannot be told.
	Owner Owner
	Party Party
	// Tenant tells apart the jobs and pods whose tags are the same.
	Tenant string
	Role   UserRole
}

// UserRole says how a [User] takes part in a device's traffic.
type UserRole uint8

// The roles.
const (
	JobRole         UserRole = iota // anything but a system service
	ServiceRole                     // a party only while no job holds the device
	IdleServiceRole                 // known to have no connected queue pair, and so no party
)

func (u User) key() string { return u.Party.key() + u.Tenant }

// Party is whom traffic is attributed to: all processes with the same owner tags.
type Party struct {
	// Owner has the names that the tags give.
	Owner Owner
	Tags  []metric.Tag
}

// key is the same for parties whose points would be.
func (p Party) key() string {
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

// userList is one poll's users of one device.
type userList struct {
	users           []User
	known, complete bool
	system          bool
	sets            []BoundSet
	setsKnown       bool
}

// Users reports who held the device's user contexts while its counters were read, and takes over
// the slice. The list is complete if it has the holder of every context, by name.
func (r *Report) Users(users []User, complete bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.sealed {
		r.users.users, r.users.known, r.users.complete = users, true, complete
	}
}

// SystemTraffic reports that since the last call of [Report.Users] a kernel module or a service has
// moved data, or may have. It need not tell of a service that is the only party.
func (r *Report) SystemTraffic() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.sealed {
		r.users.system = true
	}
}

// BoundSets reports all of the device's bound sets, as read after its counters, and takes over the slice.
func (r *Report) BoundSets(sets []BoundSet) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.sealed {
		r.users.sets, r.users.setsKnown = sets, true
	}
}

// userList vouches for nothing if the reading put off counters, and so read them after the list was made.
func (r *reading) userList() userList {
	l := r.users
	if len(r.deferred) > 0 {
		l.complete, l.sets, l.setsKnown = false, nil, false
	}
	return l
}

// parties returns the jobs or, if there is none, the services that are not idle.
func (l userList) parties() []User {
	role := ServiceRole
	if slices.ContainsFunc(l.users, func(u User) bool { return u.Role == JobRole }) {
		role = JobRole
	}
	return slices.DeleteFunc(slices.Clone(l.users), func(u User) bool { return u.Role != role })
}

// holder returns one process of the only party, or nil.
func (l userList) holder() *User {
	parties := l.parties()
	if !l.complete || len(parties) == 0 {
		return nil
	}
	key := parties[0].key()
	if slices.ContainsFunc(parties[1:], func(u User) bool { return u.key() != key }) {
		return nil
	}
	return &parties[0]
}

func (l userList) describe(d *DeviceStatus) {
	d.UsersKnown, d.UsersComplete, d.SystemTraffic = l.known, l.complete, l.system
	for _, u := range l.users {
		if slices.Contains(d.Users, u.Owner) {
			continue
		}
		d.Users = append(d.Users, u.Owner)
		if u.Role != JobRole {
			d.Services = append(d.Services, u.Owner)
		}
	}
	for _, u := range l.parties() {
		d.Parties = append(d.Parties, u.Owner)
	}
}
