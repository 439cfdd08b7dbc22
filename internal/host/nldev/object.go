package nldev

import (
	"encoding/binary"
	"net/netip"

	"github.com/rdmastat/rdmastat/internal/host/nlwire"
)

// Object is one entry of a dump. Its Kind decides which fields the kernel sends.
type Object struct {
	Kind Kind
	// ID is a queue pair's number, or the kernel's number for any other object.
	ID Optional[uint32]
	// Port is unset until the object is bound to one.
	Port Optional[uint32]

	// KernelName names the module that owns a kernel object.
	KernelName string
	// ThreadID is the thread that made a user object, in the reader's pid namespace. It is 0 if
	// that thread has ended or is outside the namespace.
	ThreadID uint32

	// The objects that this one belongs to or uses.
	PDN, CQN, CtxN, LQPN Optional[uint32]

	// Queue pairs; a CM id has a QPType too. On iWARP, RQPN, the PSNs and PathMigState are
	// sent but mean nothing.
	QPType             Optional[QPType]
	Subtype            string
	QPState            Optional[QPState]
	RQPN, RQPSN, SQPSN Optional[uint32]
	PathMigState       Optional[PathMigState]

	// Completion queues; a PD has Users too.
	CQE                Optional[uint32]
	Users              Optional[uint64]
	PollContext        Optional[PollContext]
	AdaptiveModeration Optional[bool]

	// Length is a memory region's size in bytes.
	Length Optional[uint64]

	// CM ids. An address is valid only if it is set and is IPv4 or IPv6.
	CMState             Optional[CMState]
	PortSpace           Optional[PortSpace]
	Source, Destination netip.AddrPort

	SRQType Optional[SRQType]
	// QPs are the queue pairs that use an SRQ or a counter set.
	QPs Optional[[]QPRange]
	// Counters are the values of a counter set.
	Counters []Count

	// Driver holds the vendor's own attributes, in order. Names can repeat.
	Driver []DriverAttr
}

// QPRange is a run of queue pair numbers, with both ends.
type QPRange struct{ First, Last uint32 }

// DriverAttr is a vendor's own attribute. Exactly one of its values is valid.
type DriverAttr struct {
	Name string
	Text Optional[string]
	Int  Optional[int64]
	Uint Optional[uint64]
}

func (c *Client) decodeObject(o *Object, kind Kind, id uint16, attrs []byte) error {
	*o = Object{Kind: kind}
	a := nlwire.Walk(attrs)
	for a.Next() {
		switch a.Type {
		case id:
			o.ID = some(a.Uint32())
		case nlwire.PortIndex:
			o.Port = some(a.Uint32())
		case nlwire.KernName:
			o.KernelName = c.intern(a.Text())
		case nlwire.PID:
			o.ThreadID = a.Uint32()
		case nlwire.PDN:
			o.PDN = some(a.Uint32())
		case nlwire.CQN:
			o.CQN = some(a.Uint32())
		case nlwire.CtxN:
			o.CtxN = some(a.Uint32())
		case nlwire.LQPN:
			o.LQPN = some(a.Uint32())
		case nlwire.Type:
			// mlx5 sends a second type after the core's, and the last is the true one.
			if kind == KindSRQ {
				o.SRQType = some(SRQType(a.Uint8()))
			} else {
				o.QPType = some(QPType(a.Uint8()))
			}
		case nlwire.State:
			if kind == KindCMID {
				o.CMState = some(CMState(a.Uint8()))
			} else {
				o.QPState = some(QPState(a.Uint8()))
			}
		case nlwire.Subtype:
			o.Subtype = c.intern(a.Text())
		case nlwire.RQPN:
			o.RQPN = some(a.Uint32())
		case nlwire.RQPSN:
			o.RQPSN = some(a.Uint32())
		case nlwire.SQPSN:
			o.SQPSN = some(a.Uint32())
		case nlwire.PathMigState:
			o.PathMigState = some(PathMigState(a.Uint8()))
		case nlwire.CQE:
			o.CQE = some(a.Uint32())
		case nlwire.UseCount:
			o.Users = some(a.Uint64())
		case nlwire.PollCtx:
			o.PollContext = some(PollContext(a.Uint8()))
		case nlwire.DIM:
			o.AdaptiveModeration = some(a.Uint8() != 0)
		case nlwire.MRLen:
			o.Length = some(a.Uint64())
		case nlwire.PortSpace:
			o.PortSpace = some(PortSpace(a.Uint32()))
		case nlwire.SrcAddr:
			o.Source = decodeSockaddr(a.Data())
		case nlwire.DstAddr:
			o.Destination = decodeSockaddr(a.Data())
		case nlwire.QPTable:
			o.QPs = some(decodeQPRanges(&a))
		case nlwire.HWCounterTable:
			o.Counters = c.appendCounts(o.Counters, &a)
		case nlwire.Driver:
			o.Driver = c.appendDriverAttrs(o.Driver, &a)
		}
	}
	return a.Err()
}

func decodeSockaddr(b []byte) netip.AddrPort {
	const afInet, afInet6, sockaddrIn6Len = 2, 10, 28
	if len(b) < sockaddrIn6Len {
		return netip.AddrPort{}
	}
	port := binary.BigEndian.Uint16(b[2:])
	switch binary.NativeEndian.Uint16(b) {
	case afInet:
		return netip.AddrPortFrom(netip.AddrFrom4([4]byte(b[4:])), port)
	case afInet6:
		return netip.AddrPortFrom(netip.AddrFrom16([16]byte(b[8:])), port)
	}
	return netip.AddrPort{}
}

// decodeQPRanges reads a list whose entries are single queue pairs or ranges of them.
func decodeQPRanges(list *nlwire.Cursor) (ranges []QPRange) {
	entry := nlwire.Walk(list.Data())
	for entry.Next() {
		if entry.Type != list.Type+1 {
			continue
		}
		var first, last uint32
		a := nlwire.Walk(entry.Data())
		for a.Next() {
			switch a.Type {
			case nlwire.LQPN, nlwire.MinRange:
				first = a.Uint32()
			case nlwire.MaxRange:
				last = a.Uint32()
			}
		}
		entry.Fail(a.Err())
		ranges = append(ranges, QPRange{first, max(first, last)})
	}
	list.Fail(entry.Err())
	return ranges
}

// appendDriverAttrs decodes a flat list in which each name is followed by its value.
func (c *Client) appendDriverAttrs(dst []DriverAttr, list *nlwire.Cursor) []DriverAttr {
	var name Optional[string]
	a := nlwire.Walk(list.Data())
	for a.Next() {
		attr := DriverAttr{Name: name.Value}
		switch a.Type {
		case nlwire.DriverString:
			if !name.Valid {
				name = some(c.intern(a.Text()))
				continue
			}
			attr.Text = some(c.intern(a.Text()))
		case nlwire.DriverS32:
			attr.Int = some(int64(int32(a.Uint32())))
		case nlwire.DriverS64:
			attr.Int = some(int64(a.Uint64()))
		case nlwire.DriverU32:
			attr.Uint = some(uint64(a.Uint32()))
		case nlwire.DriverU64:
			attr.Uint = some(a.Uint64())
		default:
			continue
		}
		if name.Valid {
			dst = append(dst, attr)
		}
		name = Optional[string]{}
	}
	list.Fail(a.Err())
	return dst
}
