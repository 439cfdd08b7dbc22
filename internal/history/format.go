package history

import (
	"encoding/binary"
	"time"

	"github.com/rdmastat/rdmastat/internal/history/view"
	"github.com/rdmastat/rdmastat/internal/node"
	"github.com/rdmastat/rdmastat/internal/store"
)

// This file is the format on disk, which docs/reference/formats.md describes.

var logFormat = store.Format{Name: "rdmastat-history", Version: 1, Mode: 0o640, Shared: true}

// A record repeats the layout and what is ongoing after so long or so many polls, so that reading can begin there.
const (
	repeatInterval = 15 * time.Minute
	repeatPolls    = 120
)

// record is one poll. Its times are kept to the millisecond.
type record struct {
	// number counts the polls of one process, from 0.
	number uint64
	// time and uptime are those of the poll's start.
	time         time.Time
	uptime, took time.Duration
	// kernelNext is the sequence number of the kernel's next line, if its log was seen.
	kernelNext node.Optional[uint64]
	// The checksums of the layout and the ongoing that hold for this poll, whichever record has them.
	layoutSum, ongoingSum uint32
	// These are JSON, or empty.
	layout, ongoing, news []byte
	// samples has one for each port of the layout.
	samples []byte
}

func (r *record) end() time.Time { return r.time.Add(r.took) }

// layout is what seldom changes.
type layout struct {
	Host   string `json:"host"`
	BootID string `json:"boot_id,omitempty"`
	// BootedAt is an uptime, and so negative.
	BootedAt time.Duration `json:"booted_at,omitempty"`
	// SlowInterval is how long a change of addresses or settings can go unseen.
	SlowInterval time.Duration `json:"slow_interval"`
	// Addresses, like a port's GIDs, are null until they have been read.
	Addresses []string      `json:"addresses"`
	Counters  []counterName `json:"counters"`
	Ports     []portLayout  `json:"ports"`
}

type counterName struct {
	Name  string            `json:"name"`
	Class node.CounterClass `json:"class"`
}

// portLayout has the State and the Rate that the port had at some time. A sample says if they are others.
type portLayout struct {
	Device string `json:"device"`
	Port   int    `json:"port"`
	view.Facts
	// Carrier is the netdev whose announcements are about this port.
	Carrier string   `json:"carrier,omitempty"`
	GIDs    []string `json:"gids"`
	LID     int64    `json:"lid,omitempty"`
	// Counters are indexes of the layout's. Saturated, like a sample, goes by the place in this list.
	Counters  []int `json:"counters"`
	Saturated []int `json:"saturated,omitempty"`
}

// ongoing is what has begun and not ended.
type ongoing struct {
	// Events are of the kinds finding and owner_began.
	Events []node.Event `json:"events,omitempty"`
	// Unlisted names the devices that may have more owners, or have lost some.
	Unlisted []string `json:"unlisted,omitempty"`
	// Unjudged says that health is off.
	Unjudged bool `json:"unjudged,omitempty"`
}

// news is what the kernel has said, and who has left, since the poll before.
type news struct {
	Carriers []node.CarrierChange `json:"carriers,omitempty"`
	Lines    []kernelLine         `json:"lines,omitempty"`
	// Left has the holders that have lost some of their processes, and still hold the device.
	Left []node.Event `json:"left,omitempty"`
	// LinesLost of those from the sequence number LinesFrom on were overwritten before they were read.
	LinesFrom uint64 `json:"lines_from,omitempty"`
	LinesLost int64  `json:"lines_lost,omitempty"`
}

type kernelLine struct {
	Sequence uint64 `json:"sequence"`
	node.Event
}

// sample is one port in one poll.
type sample struct {
	flags byte
	// span is the time that the deltas cover, with ownSpan.
	span time.Duration
	// state and rate are there with ownLink.
	state node.PortState
	rate  float64
	// deltas are those above 0.
	deltas []delta
}

// The flags of a sample.
const (
	silent    = 1 << iota // the device did not answer
	uncounted             // no counter has a known delta
	ownSpan               // the deltas do not cover the time since the poll before
	ownLink               // the state or the rate is not the layout's
)

type delta struct {
	counter int
	value   int64
	// span is 0 if it is that of the sample.
	span time.Duration
}

func (r *record) appendTo(b []byte) []byte {
	b = binary.AppendUvarint(b, r.number)
	b = binary.AppendUvarint(b, uint64(max(r.time.UnixMilli(), 0)))
	b = appendDuration(appendDuration(b, r.uptime), r.took)
	next := uint64(0)
	if r.kernelNext.Known {
		next = r.kernelNext.Value + 1
	}
	b = binary.AppendUvarint(b, next)
	b = binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32(b, r.layoutSum), r.ongoingSum)
	return append(appendBytes(appendBytes(appendBytes(b, r.layout), r.ongoing), r.news), r.samples...)
}

func parseRecord(data []byte) (r record, ok bool) {
	const maxUnixMilli = 1 << 47 // the year 6429, so that RFC 3339 can spell every time
	c := cursor{data: data}
	r.number, r.time = c.uvarint(), time.UnixMilli(int64(c.below(maxUnixMilli))).UTC()
	r.uptime, r.took = c.duration(), c.duration()
	if next := c.uvarint(); next > 0 {
		r.kernelNext = node.Some(next - 1)
	}
	if sums := c.take(8); !c.failed {
		r.layoutSum, r.ongoingSum = binary.BigEndian.Uint32(sums), binary.BigEndian.Uint32(sums[4:])
	}
	r.layout, r.ongoing, r.news = c.bytes(), c.bytes(), c.bytes()
	r.samples = c.data
	return r, !c.failed
}

func (s *sample) appendTo(b []byte) []byte {
	b = binary.AppendUvarint(b, uint64(s.flags))
	if s.flags&ownSpan != 0 {
		b = appendDuration(b, s.span)
	}
	if s.flags&ownLink != 0 {
		b = binary.AppendUvarint(appendBytes(b, []byte(s.state)), uint64(s.rate))
	}
	b = binary.AppendUvarint(b, uint64(len(s.deltas)))
	for _, d := range s.deltas {
		if d.span == 0 {
			b = binary.AppendUvarint(b, uint64(d.counter)<<1)
		} else {
			b = appendDuration(binary.AppendUvarint(b, uint64(d.counter)<<1|1), d.span)
		}
		b = binary.AppendUvarint(b, uint64(d.value))
	}
	return b
}

// read fills in what the sample leaves out, given the time since the poll before.
func (s *sample) read(c *cursor, port *portLayout, elapsed time.Duration) {
	*s = sample{flags: byte(c.uvarint()), span: elapsed, state: port.State, rate: port.Rate, deltas: s.deltas[:0]}
	if s.flags&ownSpan != 0 {
		s.span = c.duration()
	}
	if s.flags&ownLink != 0 {
		s.state, s.rate = node.PortState(c.bytes()), float64(c.uvarint())
	}
	for range c.below(uint64(len(port.Counters)) + 1) {
		which := c.below(uint64(len(port.Counters)) << 1)
		d := delta{counter: int(which >> 1), span: s.span}
		if which&1 != 0 {
			d.span = c.duration()
		}
		d.value = int64(c.below(1 << 63))
		s.deltas = append(s.deltas, d)
	}
}

func appendDuration(b []byte, d time.Duration) []byte {
	return binary.AppendUvarint(b, uint64(max(d.Milliseconds(), 0)))
}

func appendBytes(b, data []byte) []byte {
	return append(binary.AppendUvarint(b, uint64(len(data))), data...)
}

// cursor reads a record. Once it has failed, it gives zeros.
type cursor struct {
	data   []byte
	failed bool
}

func (c *cursor) fail() { c.data, c.failed = nil, true }

func (c *cursor) uvarint() uint64 {
	value, size := binary.Uvarint(c.data)
	if size <= 0 {
		c.fail()
		return 0
	}
	c.data = c.data[size:]
	return value
}

func (c *cursor) below(limit uint64) uint64 {
	value := c.uvarint()
	if value >= limit {
		c.fail()
		return 0
	}
	return value
}

func (c *cursor) duration() time.Duration {
	const maxMilliseconds = 1 << 41 // 70 years
	return time.Duration(c.below(maxMilliseconds)) * time.Millisecond
}

func (c *cursor) bytes() []byte { return c.take(c.uvarint()) }

func (c *cursor) take(size uint64) (taken []byte) {
	if size > uint64(len(c.data)) {
		c.fail()
		return nil
	}
	taken, c.data = c.data[:size], c.data[size:]
	return taken
}
