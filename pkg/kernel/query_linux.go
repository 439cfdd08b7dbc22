package kernel

import (
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"github.com/mdlayher/genetlink"
	"github.com/mdlayher/netlink"
	"golang.org/x/sys/unix"
)

// Query uses a socket of its own, so that one which hangs holds up no other.
func (h *liveHost) Query(q Query) (replies [][]byte, err error) {
	if q.Netdev != "" && !h.isOurs(q.Netdev) {
		return nil, unix.ENODEV
	}
	flags := netlink.Request
	if q.Dump {
		flags |= netlink.Dump
	}
	if q.Family == RouteFamily {
		replies, err = askRoute(q, flags)
	} else {
		replies, err = askGeneric(q, flags)
	}
	if errno, ok := errors.AsType[unix.Errno](err); ok {
		return nil, errno
	}
	return replies, err
}

func askRoute(q Query, flags netlink.HeaderFlags) (replies [][]byte, err error) {
	conn, err := netlink.Dial(unix.NETLINK_ROUTE, nil)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	header := netlink.Header{Type: netlink.HeaderType(q.Command), Flags: flags}
	messages, err := conn.Execute(netlink.Message{Header: header, Data: q.Data})
	for _, m := range messages {
		replies = append(replies, m.Data)
	}
	return replies, err
}

func askGeneric(q Query, flags netlink.HeaderFlags) (replies [][]byte, err error) {
	conn, err := genetlink.Dial(nil)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	families, err := listFamilies(conn)
	if err != nil {
		return nil, err
	}
	i := slices.IndexFunc(families, func(f genetlink.Family) bool { return f.Name == q.Family })
	if i < 0 {
		return nil, unix.EPROTONOSUPPORT
	}
	header := genetlink.Header{Command: uint8(q.Command), Version: families[i].Version}
	messages, err := conn.Execute(genetlink.Message{Header: header, Data: q.Data}, families[i].ID, flags)
	for _, m := range messages {
		replies = append(replies, m.Data)
	}
	return replies, err
}

// familyList is the kernel's generic netlink families.
type familyList struct {
	families []genetlink.Family
	read     time.Time
}

var lastFamilies atomic.Pointer[familyList]

// listFamilies takes the whole list, since asking for a family by name would have the kernel load its
// module. That costs more than most queries, so those of one poll share it.
func listFamilies(conn *genetlink.Conn) ([]genetlink.Family, error) {
	const lifetime = time.Second
	if last := lastFamilies.Load(); last != nil && time.Since(last.read) < lifetime {
		return last.families, nil
	}
	families, err := conn.ListFamilies()
	if err == nil {
		lastFamilies.Store(&familyList{families, time.Now()})
	}
	return families, err
}
