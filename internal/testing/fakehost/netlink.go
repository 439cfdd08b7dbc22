package fakehost

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/mdlayher/netlink"

	"github.com/rdmastat/rdmastat/pkg/kernel"
)

// pageEntries is how many entries fit one page of a dump.
const pageEntries = 100

// DialRDMA implements [kernel.Host], after drivers/infiniband/core/nldev.c.
func (h *Host) DialRDMA() (kernel.RDMAConn, error) { return conn{h}, h.call("dial") }

type conn struct{ host *Host }

func (conn) Close() error { return nil }

// request is a decoded request.
type request struct {
	device  *Device
	name    string
	port    uint32
	details bool
}

func (c conn) decode(attrs []byte) (req request) {
	decoder, err := netlink.NewAttributeDecoder(attrs)
	must(err)
	for decoder.Next() {
		switch decoder.Type() {
		case 1:
			c.host.locked(func() {
				if i := slices.IndexFunc(c.host.devices, func(d *Device) bool { return d.index == decoder.Uint32() }); i >= 0 {
					req.device, req.name = c.host.devices[i], c.host.devices[i].Name
				}
			})
		case 3:
			req.port = decoder.Uint32()
		case 97:
			req.details = decoder.Uint8() == 1
		}
	}
	must(decoder.Err())
	return req
}

func (c conn) Exchange(raw kernel.RDMARequest, each func([]byte) error) error {
	req := c.decode(raw.Attrs)
	dumps := map[uint8]struct {
		name  string
		table Table
	}{
		10: {"QP_GET", QPs}, 11: {"CM_ID_GET", CMIDs}, 12: {"CQ_GET", CQs}, 13: {"MR_GET", MRs}, 14: {"PD_GET", PDs},
		17: {"COUNTER_GET", Counters}, 22: {"CTX_GET", Contexts}, 23: {"SRQ_GET", SRQs},
	}
	singles := map[uint8]struct {
		name  string
		reply func(request) (Object, error)
	}{5: {"PORT_GET", portReply}, 9: {"RES_GET", summaryReply}, 17: {"STAT_GET", statReply}}

	switch {
	case raw.Command == 1 && raw.Dump:
		return c.devices(each)
	case raw.Command == 6 && !raw.Dump:
		return c.system(each)
	case req.device == nil:
	case raw.Dump && dumps[raw.Command].table != 0:
		return c.dump(req, dumps[raw.Command].name, dumps[raw.Command].table, each)
	case !raw.Dump && singles[raw.Command].reply != nil:
		if err := c.host.call(singles[raw.Command].name + " " + req.name); err != nil {
			return err
		}
		reply, err := singles[raw.Command].reply(req)
		if err != nil {
			return err
		}
		return each(req.handle().With(reply))
	}
	return syscall.EINVAL
}

func (r request) handle() Object { return U32(1, r.device.index).With(Str(2, r.name)) }

func (c conn) devices(each func([]byte) error) error {
	err := c.host.call("GET")
	var replies []Object
	c.host.locked(func() {
		for _, d := range c.host.devices {
			guid, _ := strconv.ParseUint(strings.ReplaceAll(d.read("node_guid"), ":", ""), 16, 64)
			reply := U32(1, d.index).With(Str(2, d.Name), U32(3, uint32(max(d.Ports, 1))), U64(4, 0), U64(6, guid))
			if d.parent != nil {
				reply = reply.With(U8(99, 1), Str(100, d.parent.Name))
			}
			replies = append(replies, reply.With(Str(67, d.Protocol)))
		}
	})
	for _, reply := range replies {
		if err == nil {
			err = each(reply)
		}
	}
	return err
}

func (c conn) system(each func([]byte) error) error {
	if err := c.host.call("SYS_GET"); err != nil {
		return err
	}
	mode := uint8(1)
	c.host.locked(func() {
		if c.host.exclusive {
			mode = 0
		}
	})
	return each(U8(66, mode))
}

func (r request) number(file string) uint64 {
	text, _, _ := strings.Cut(r.device.read(fmt.Sprintf("ports/%d/%s", r.port, file)), ":")
	n, _ := strconv.ParseUint(text, 0, 64)
	return n
}

func portReply(r request) (Object, error) {
	reply := U32(3, r.port)
	if r.device.LinkLayer == "InfiniBand" {
		reply = reply.With(U64(8, 0xfe80<<48), U32(9, uint32(r.number("lid"))), U32(10, uint32(r.number("sm_lid"))), U8(11, 0))
	}
	if names := r.device.portNetdevs; int(r.port) <= len(names) && r.port > 0 && names[r.port-1] != "" {
		reply = reply.With(Str(51, names[r.port-1]))
	}
	return reply.With(U8(12, uint8(r.number("state"))), U8(13, uint8(r.number("phys_state")))), nil
}

func statReply(r request) (Object, error) {
	var entries []Object
	for _, name := range r.device.Hardware {
		entries = append(entries, HWCounter(name, r.number("hw_counters/"+name)))
	}
	const replyLimit = 3776
	switch size := len(slices.Concat(entries...)); {
	case size == 0 || r.port == 0:
		return nil, syscall.EINVAL
	case size > replyLimit:
		return nil, syscall.EMSGSIZE
	}
	return U32(3, r.port).With(Nest(80|netlink.Nested, entries...)), nil
}

func summaryReply(r request) (Object, error) {
	var entries []Object
	for i, name := range []string{"pd", "cq", "qp", "cm_id", "mr", "ctx", "srq"} {
		table := []Table{PDs, CQs, QPs, CMIDs, MRs, Contexts, SRQs}[i]
		entries = append(entries, Nest(16, Str(17, name), U64(18, uint64(len(r.objects(table))))))
	}
	return Nest(15, entries...), nil
}

// objects hides driver-type queue pairs unless the request asks for details.
func (r request) objects(table Table) (objects []Object) {
	r.device.host.locked(func() { objects = slices.Clone(r.device.objects[table]) })
	return slices.DeleteFunc(objects, func(o Object) bool { return table == QPs && !r.details && bytes.Contains(o, U8(26, 255)) })
}

// dump resumes each page by position, as res_get_common_dumpit does, with all that follows from
// that. An entry too large for a page gives empty pages for ever.
func (c conn) dump(r request, name string, table Table, each func([]byte) error) error {
	const pageLimit = 32 << 10
	for start := 0; ; {
		if err := c.host.call(name + " " + r.name); err != nil {
			return err
		}
		objects := r.objects(table)
		if start >= len(objects) {
			return nil
		}
		var entries Object
		for _, o := range objects[start:min(start+pageEntries, len(objects))] {
			if len(entries)+len(o) > pageLimit {
				break
			}
			entries = append(entries, Nest(uint16(table)+1, o)...)
			start++
		}
		if err := each(r.handle().With(Nest(uint16(table), entries))); err != nil {
			return err
		}
	}
}
