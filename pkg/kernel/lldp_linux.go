package kernel

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"maps"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/mdlayher/socket"
	"golang.org/x/sys/unix"

	"github.com/rdmastat/rdmastat/internal/host/capability"
)

const (
	// maxSenders on a link allows for other hosts behind a switch that passes LLDP on.
	maxSenders = 8
	// framePause keeps a flood from taking a CPU. The kernel drops what does not fit meanwhile.
	framePause = 2 * time.Millisecond
	// forgetLink is when a netdev that nobody asks about is taken to be gone.
	forgetLink = 24 * time.Hour
)

// nearestBridge is the group address that no switch should forward.
var nearestBridge = []byte{0x01, 0x80, 0xc2, 0x00, 0x00, 0x0e}

// One socket hears all netdevs, and so also those that come after the capability has gone.
var packetSocket = capability.Register(func() (int, error) {
	return unix.Socket(unix.AF_PACKET, unix.SOCK_RAW|unix.SOCK_CLOEXEC, 0)
})

// lldp lasts as long as the process, so that a reload loses no neighbour.
var lldp = lldpListener{byName: map[string]*lldpLink{}, byIndex: map[int]*lldpLink{}}

type lldpListener struct {
	// conn belongs to whoever has passed [EnterRTNL].
	conn *socket.Conn

	mu      sync.Mutex
	byName  map[string]*lldpLink
	byIndex map[int]*lldpLink
}

type lldpLink struct {
	index int
	asked time.Time
	// frames is replaced, never changed. senders has the address of each.
	frames  []LLDPFrame
	senders [][6]byte
}

func (h *liveHost) ListenLLDP(ctx context.Context, netdev string) error {
	content, err := h.ReadFile("/sys/class/net/" + netdev + "/ifindex")
	if err != nil {
		return err
	}
	index, err := strconv.Atoi(string(bytes.TrimSpace(content)))
	if err != nil {
		return unix.ENODEV
	}
	if lldp.hears(netdev, index) {
		return nil
	}
	leave, err := EnterRTNL(ctx, SlowPriority)
	if err != nil {
		return err
	}
	defer leave()
	if !h.isOurs(netdev) {
		return unix.ENODEV
	}
	err = lldp.join(netdev, index)
	if errno, ok := errors.AsType[unix.Errno](err); ok {
		return errno
	}
	return err
}

func (*liveHost) LLDPFrames(netdev string) []LLDPFrame {
	lldp.mu.Lock()
	defer lldp.mu.Unlock()
	if link := lldp.byName[netdev]; link != nil {
		return link.frames
	}
	return nil
}

func (l *lldpListener) hears(netdev string, index int) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	link := l.byName[netdev]
	if link == nil || link.index != index {
		return false
	}
	link.asked = time.Now()
	return true
}

// join has the card let the group's frames through. The kernel ends that with the netdev.
func (l *lldpListener) join(netdev string, index int) (err error) {
	if l.conn == nil {
		if l.conn, err = dialLLDP(); err != nil {
			return err
		}
		go l.receive(l.conn)
	}
	request := unix.PacketMreq{Ifindex: int32(index), Type: unix.PACKET_MR_MULTICAST, Alen: uint16(len(nearestBridge))}
	copy(request.Address[:], nearestBridge)
	if err := l.conn.SetsockoptPacketMreq(unix.SOL_PACKET, unix.PACKET_ADD_MEMBERSHIP, &request); err != nil {
		return err
	}

	l.mu.Lock()
	defer l.mu.Unlock()
	maps.DeleteFunc(l.byName, func(name string, old *lldpLink) bool {
		gone := name == netdev || old.index == index || time.Since(old.asked) > forgetLink
		if gone {
			delete(l.byIndex, old.index)
		}
		return gone
	})
	link := &lldpLink{index: index, asked: time.Now()}
	l.byName[netdev], l.byIndex[index] = link, link
	return nil
}

func dialLLDP() (*socket.Conn, error) {
	fd, err := packetSocket.Open()
	if err != nil {
		return nil, err
	}
	conn, err := socket.New(fd, "lldp")
	if err != nil {
		closeFD(fd)
		return nil, err
	}
	// Without this, what a bond's member receives comes under the bond's index.
	if err = conn.SetsockoptInt(unix.SOL_PACKET, unix.PACKET_ORIGDEV, 1); err == nil {
		protocol := binary.NativeEndian.Uint16(binary.BigEndian.AppendUint16(nil, unix.ETH_P_LLDP))
		err = conn.Bind(&unix.SockaddrLinklayer{Protocol: protocol})
	}
	if err != nil {
		conn.Close()
		return nil, err
	}
	return conn, nil
}

func (l *lldpListener) receive(conn *socket.Conn) {
	const header, longest = 14, 1500
	buf := make([]byte, header+longest)
	for {
		n, from, err := conn.Recvfrom(context.Background(), buf, 0)
		if err != nil {
			time.Sleep(time.Second) // nothing closes the socket, so it will pass
			continue
		}
		if at, ok := from.(*unix.SockaddrLinklayer); ok && n > header && bytes.HasPrefix(buf, nearestBridge) {
			l.keep(at.Ifindex, [6]byte(buf[6:]), buf[header:n])
		}
		time.Sleep(framePause)
	}
}

// keep makes room by dropping the sender that has been silent for longest.
func (l *lldpListener) keep(index int, sender [6]byte, data []byte) {
	l.mu.Lock()
	defer l.mu.Unlock()
	link := l.byIndex[index]
	if link == nil {
		return
	}
	frames, frame := slices.Clone(link.frames), LLDPFrame{time.Now().Round(0), bytes.Clone(data)}
	if i := slices.Index(link.senders, sender); i >= 0 {
		frames[i], link.frames = frame, frames
		return
	}
	if len(frames) == maxSenders {
		oldest := slices.MinFunc(frames, func(a, b LLDPFrame) int { return a.Time.Compare(b.Time) })
		i := slices.IndexFunc(frames, func(f LLDPFrame) bool { return f.Time.Equal(oldest.Time) })
		frames, link.senders = slices.Delete(frames, i, i+1), slices.Delete(link.senders, i, i+1)
	}
	frames = append(frames, frame)
	link.frames, link.senders = frames, append(link.senders, sender)
}
