package fakehost

import (
	"encoding/binary"
	"slices"

	"github.com/mdlayher/netlink"
)

// Attribute numbers stand here as they do in include/uapi/rdma/rdma_netlink.h, and not as the
// constants of the code under test.

// Object is the encoded attributes of one entry of a dump.
type Object []byte

// With returns the object with further attributes.
func (o Object) With(attrs ...Object) Object { return slices.Concat(append([]Object{o}, attrs...)...) }

// Raw encodes an attribute.
func Raw(typ uint16, data []byte) Object {
	b, err := netlink.MarshalAttributes([]netlink.Attribute{{Type: typ, Data: data}})
	must(err)
	return b
}

// U8 encodes an attribute.
func U8(typ uint16, v uint8) Object { return Raw(typ, []byte{v}) }

// U32 encodes an attribute.
func U32(typ uint16, v uint32) Object { return Raw(typ, binary.NativeEndian.AppendUint32(nil, v)) }

// U64 encodes an attribute.
func U64(typ uint16, v uint64) Object { return Raw(typ, binary.NativeEndian.AppendUint64(nil, v)) }

// Str encodes an attribute.
func Str(typ uint16, v string) Object { return Raw(typ, append([]byte(v), 0)) }

// Nest encodes an attribute that holds others.
func Nest(typ uint16, attrs ...Object) Object { return Raw(typ, slices.Concat(attrs...)) }

// Table is a kind of object, by the number of its table attribute.
type Table uint16

// The tables.
const (
	QPs      Table = 19
	CMIDs    Table = 30
	CQs      Table = 35
	MRs      Table = 40
	PDs      Table = 46
	Counters Table = 77
	Contexts Table = 86
	SRQs     Table = 88
)

// Thread names the user thread that made an object.
func Thread(tid uint32) Object { return U32(28, tid) }

// Module names the kernel module that owns an object.
func Module(name string) Object { return Str(29, name) }

// RC is a user's connected queue pair on port 1, as fill_res_qp_entry_query writes it, without an owner.
func RC(lqpn, pdn uint32, state uint8) Object {
	return U32(3, 1).With(U32(21, lqpn), U32(60, pdn), U32(22, lqpn+1000), U32(23, 111), U32(24, 222), U8(25, 0), U8(26, 2), U8(27, state))
}

// GSI is a port's management queue pair.
func GSI(port uint32) Object {
	return U32(3, port).With(U32(21, 1), Module("ib_core"), U32(24, 0), U8(26, 1), U8(27, 3))
}

// Context is a user context, without an owner.
func Context(ctxn uint32) Object { return U32(64, ctxn) }

// PD is a user's protection domain, without an owner.
func PD(pdn, ctxn uint32) Object { return U64(38, 2).With(U32(60, pdn), U32(64, ctxn)) }

// CQ is a user's completion queue, without an owner.
func CQ(cqn, ctxn, entries uint32) Object {
	return U32(37, entries).With(U64(38, 2), U8(84, 0), U32(61, cqn), U32(64, ctxn))
}

// MR is a user's memory region, without an owner.
func MR(mrn, pdn uint32, length uint64) Object {
	return U64(45, length).With(U32(62, mrn), U32(60, pdn))
}

// HWCounter is one entry of a table of hardware counters.
func HWCounter(name string, value uint64) Object { return Nest(81, Str(82, name), U64(83, value)) }
