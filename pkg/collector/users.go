package collector

import "github.com/rdmastat/rdmastat/internal/node"

// usageSource is a [Backend] whose readers call [Report.Users].
type usageSource interface {
	UsagePoints() int
}

// UsagePoints returns how many owners a port may have in rdma_usage, or 0 if that is off.
func (c *Collector) UsagePoints() (most int) {
	for _, b := range c.backends {
		if source, ok := b.Backend.(usageSource); ok {
			most = max(most, source.UsagePoints())
		}
	}
	return most
}

// Users reports who held the device's user contexts while its counters were read, and takes over
// the slice. The list is complete if it has the holder of every context, by name.
func (r *Report) Users(users []node.User, complete bool) {
	r.write(func() { r.users.All, r.users.Known, r.users.Complete = users, true, complete })
}

// SystemTraffic reports that since the last call of [Report.Users] a kernel module or a service has
// moved data, or may have. It need not tell of a service that is the only party.
func (r *Report) SystemTraffic() { r.write(func() { r.users.SystemTraffic = true }) }

// BoundSets reports all of the device's bound sets, as read after its counters, and takes over the slice.
func (r *Report) BoundSets(sets []node.BoundSet) {
	r.write(func() { r.users.Sets, r.users.SetsKnown = sets, true })
}

// userList vouches for nothing if the reading put off counters, and so read them after the list was made.
func (r *reading) userList() node.UserList {
	l := r.users
	if len(r.deferred) > 0 {
		l.Complete, l.Sets, l.SetsKnown = false, nil, false
	}
	return l
}
