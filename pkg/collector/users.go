package collector

import "slices"

// User is a process that holds a user context of a device.
type User struct {
	// Owner has only the names, and the kind [UnknownOwner] if the process cannot be told.
	Owner Owner
}

// userList is one poll's users of one device.
type userList struct {
	users           []User
	known, complete bool
}

// Users reports who held the device's user contexts while its counters were read, and takes over
// the slice. The list is complete if it has the holder of every context, by name.
func (r *Report) Users(users []User, complete bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.sealed {
		r.users = userList{users, true, complete}
	}
}

// userList is not complete for a reading that put off counters, and so read them after the list was made.
func (r *reading) userList() userList {
	l := r.users
	l.complete = l.complete && len(r.deferred) == 0
	return l
}

func (l userList) describe(d *DeviceStatus) {
	d.UsersKnown, d.UsersComplete = l.known, l.complete
	for _, u := range l.users {
		if !slices.Contains(d.Users, u.Owner) {
			d.Users = append(d.Users, u.Owner)
		}
	}
}
