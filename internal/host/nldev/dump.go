package nldev

import (
	"context"
	"errors"
	"fmt"

	"github.com/rdmastat/rdmastat/internal/host/nlwire"
	"github.com/rdmastat/rdmastat/pkg/kernel"
)

// Kind is a kind of object. All but KindCounter are also names in [Client.Resources].
type Kind string

// The kinds that can be dumped.
const (
	KindQP      Kind = "qp"
	KindCMID    Kind = "cm_id"
	KindCQ      Kind = "cq"
	KindMR      Kind = "mr"
	KindPD      Kind = "pd"
	KindCtx     Kind = "ctx"
	KindSRQ     Kind = "srq"
	KindCounter Kind = "counter" // a counter set that an operator has bound to queue pairs
)

// ErrStalled means that a dump gave only empty pages. The kernel does that for ever when an
// entry is larger than a page, such as an SRQ with hundreds of scattered queue pairs.
var ErrStalled = errors.New("the dump makes no progress: an entry is too large for a netlink page")

const (
	// maxEmptyPages is how many in a row end a dump. One is normal.
	maxEmptyPages = 8
	// maxEntries bounds a dump, repeats included. Queue pair numbers have 24 bits.
	maxEntries = 1 << 24
)

// wire returns the command that dumps a kind, the table in its reply, and its objects' id.
func (k Kind) wire() (command uint8, table, id uint16) {
	switch k {
	case KindQP:
		return nlwire.CmdQPGet, nlwire.QPTable, nlwire.LQPN
	case KindCMID:
		return nlwire.CmdCMIDGet, nlwire.CMIDTable, nlwire.CMIDN
	case KindCQ:
		return nlwire.CmdCQGet, nlwire.CQTable, nlwire.CQN
	case KindMR:
		return nlwire.CmdMRGet, nlwire.MRTable, nlwire.MRN
	case KindPD:
		return nlwire.CmdPDGet, nlwire.PDTable, nlwire.PDN
	case KindCtx:
		return nlwire.CmdCtxGet, nlwire.CtxTable, nlwire.CtxN
	case KindSRQ:
		return nlwire.CmdSRQGet, nlwire.SRQTable, nlwire.SRQN
	case KindCounter:
		return nlwire.CmdStatGet, nlwire.CounterTable, nlwire.CounterID
	}
	return 0, 0, 0
}

// Objects streams a device's objects of one kind to each, which must copy the Object to keep it, and
// returns how many it has. It asks for no page after ctx has ended. On mlx5 and EFA every queue pair
// costs a firmware command.
//
// Repeated entries are dropped. But when objects are destroyed during a dump the kernel skips
// others, and says nothing: compare with [Client.Resources] before and after.
func (c *Client) Objects(ctx context.Context, dev Device, kind Kind, each func(*Object)) (listed int64, err error) {
	command, table, id := kind.wire()
	req := kernel.RDMARequest{Command: command, Dump: true, Attrs: c.about(dev)}
	switch {
	case ctx.Err() != nil:
		return 0, ctx.Err()
	case command == 0:
		return 0, fmt.Errorf("cannot dump objects of kind %q", kind)
	case kind == KindQP:
		req.Attrs = withDriverQPs(req.Attrs)
	case kind == KindCounter:
		req.Attrs = nlwire.AppendUint32(req.Attrs, nlwire.StatRes, nlwire.QPTable)
	}
	d := dump{client: c, kind: kind, id: id, each: each, seen: idSet{words: map[uint64]uint64{}}}
	err = c.ask(dev, req, func(a *nlwire.Cursor) {
		if a.Type == table {
			a.Fail(d.page(a.Data(), table+1))
			a.Fail(ctx.Err())
		}
	})
	return d.listed, err
}

type dump struct {
	client *Client
	kind   Kind
	id     uint16
	each   func(*Object)

	object     Object
	seen       idSet
	entries    int
	listed     int64
	emptyPages int
}

func (d *dump) page(table []byte, entryType uint16) error {
	d.emptyPages++
	entry := nlwire.Walk(table)
	for entry.Next() {
		if entry.Type == entryType {
			d.emptyPages = 0
			entry.Fail(d.entry(entry.Data()))
		}
	}
	if d.emptyPages >= maxEmptyPages {
		return ErrStalled
	}
	return entry.Err()
}

func (d *dump) entry(attrs []byte) error {
	if d.entries++; d.entries > maxEntries {
		return fmt.Errorf("more than %d entries", maxEntries)
	}
	o := &d.object
	if err := d.client.decodeObject(o, d.kind, d.id, attrs); err != nil {
		return err
	}
	key := uint64(o.ID.Value)
	// Queue pairs 0 and 1 exist once for each port.
	if key <= 1 && d.kind == KindQP {
		key |= uint64(o.Port.Value) << 32
	}
	if !o.ID.Valid || d.seen.add(key) {
		d.listed++
		d.each(o)
	}
	return nil
}

// idSet is a sparse bitmap. Ids come in rising runs, so most fall into the word at hand.
type idSet struct {
	words       map[uint64]uint64
	index, word uint64
}

// add reports whether the id is new.
func (s *idSet) add(id uint64) bool {
	if id/64 != s.index {
		s.words[s.index] = s.word
		s.index, s.word = id/64, s.words[id/64]
	}
	before := s.word
	s.word |= 1 << (id % 64)
	return s.word != before
}
