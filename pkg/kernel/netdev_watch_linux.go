package kernel

import (
	"encoding/binary"
	"errors"
	"sync"
	"time"

	"github.com/mdlayher/netlink"
	"golang.org/x/sys/unix"

	"github.com/rdmastat/rdmastat/internal/host/nlwire"
)

const maxCarrierChanges = 1024

type netdevWatch struct {
	host *liveHost
	conn *netlink.Conn
	// up is by index, and belongs to listen.
	up map[uint32]bool

	mu   sync.Mutex
	news NetdevNews
}

// WatchNetdevs keeps a goroutine at the socket, since netlink puts no time on a message.
func (h *liveHost) WatchNetdevs() (NetdevWatch, error) {
	const groups = unix.RTMGRP_LINK | unix.RTMGRP_IPV4_IFADDR | unix.RTMGRP_IPV6_IFADDR
	conn, err := netlink.Dial(unix.NETLINK_ROUTE, &netlink.Config{Groups: groups})
	if err != nil {
		return nil, err
	}
	w := &netdevWatch{host: h, conn: conn, up: map[uint32]bool{}}
	go w.listen()
	return w, nil
}

func (w *netdevWatch) listen() {
	for {
		messages, err := w.conn.Receive()
		if errors.Is(err, unix.ENOBUFS) { // some were lost
			clear(w.up)
		} else if err != nil {
			return
		}
		now := w.host.Now()
		for _, m := range messages {
			w.handle(m, now)
		}
	}
}

func (w *netdevWatch) handle(m netlink.Message, now time.Time) {
	if m.Header.Type == unix.RTM_NEWADDR || m.Header.Type == unix.RTM_DELADDR {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.news.Addresses = true
		return
	}
	// A bridge tells of its ports in the same messages, under its own family.
	if len(m.Data) < unix.SizeofIfInfomsg || m.Data[0] != unix.AF_UNSPEC {
		return
	}
	const linked = unix.IFF_UP | unix.IFF_LOWER_UP
	index, up := binary.NativeEndian.Uint32(m.Data[4:]), binary.NativeEndian.Uint32(m.Data[8:])&linked == linked
	if m.Header.Type == unix.RTM_DELLINK {
		delete(w.up, index)
		return
	}
	if was, known := w.up[index]; known && was == up {
		return
	}
	w.up[index] = up
	for a := nlwire.Walk(m.Data[unix.SizeofIfInfomsg:]); a.Next(); {
		if a.Type == unix.IFLA_IFNAME && w.host.isOurs(string(a.Text())) {
			w.add(CarrierChange{Netdev: string(a.Text()), Up: up, Time: now})
		}
	}
}

func (w *netdevWatch) add(change CarrierChange) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.news.Carriers) < maxCarrierChanges {
		w.news.Carriers = append(w.news.Carriers, change)
	}
}

func (w *netdevWatch) Take() (news NetdevNews) {
	w.mu.Lock()
	defer w.mu.Unlock()
	news, w.news = w.news, NetdevNews{}
	return news
}

func (w *netdevWatch) Close() { w.conn.Close() }
