package history

import (
	"encoding/json"
	"hash/crc32"
	"slices"
	"time"

	"github.com/rdmastat/rdmastat/internal/guard"
	"github.com/rdmastat/rdmastat/internal/host/text"
	"github.com/rdmastat/rdmastat/internal/node"
)

// encoder turns the frames of one process into records. A steady poll looks nothing up.
type encoder struct {
	slowInterval time.Duration

	last  record
	polls uint64
	// repeat says when a record must have the layout and the ongoing, and repeated is the last poll that did.
	repeat   guard.Schedule
	repeated uint64

	layout  layout
	host    string
	ports   []*portEncoder
	ongoing ongoingEncoder
	// changed says that the layout is not the one last written.
	changed bool

	sample       sample
	samples, out []byte
}

// startOver has the next record stand alone, for when earlier ones are lost.
func (e *encoder) startOver() { e.repeat = guard.Schedule{} }

// encode takes the uptime at which the poll ended. Its result is valid until the next call.
func (e *encoder) encode(f *node.Frame, ended time.Duration) []byte {
	for _, d := range f.Devices {
		ended = max(ended, d.Ended) // the clock of a replay stands still
	}
	r := record{
		number: e.polls, time: f.Time.Truncate(time.Millisecond).UTC(), uptime: f.Uptime.Truncate(time.Millisecond),
		layoutSum: e.last.layoutSum, ongoingSum: e.last.ongoingSum,
	}
	r.took = roundUp(f.Time.Sub(r.time) + ended - f.Uptime)
	r.kernelNext = node.Optional[uint64]{Value: f.KernelLog.Next, Known: f.KernelLog.Seen}

	if e.polls == 0 {
		e.last.uptime = r.uptime
	}
	e.noteHost(&f.Poll)
	r.samples = e.encodePorts(f, r.uptime)
	var before time.Time
	if e.polls > 0 {
		byUptime := r.time.Add(e.last.uptime - r.uptime)
		before = earliest(e.last.time, byUptime)
		if byUptime.Sub(e.last.time).Abs() > clockTolerance {
			e.startOver() // a reader that goes by the clock may begin here
		}
	}
	ongoingChanged := e.ongoing.update(f, before, r.end())
	r.news = encodeNews(&f.Poll, e.ongoing.left)

	repeat := e.repeat.Due(f.Uptime, repeatInterval) || e.polls-e.repeated >= repeatPolls
	if repeat {
		e.repeat.Ran(f.Uptime)
		e.repeated = e.polls
	}
	if repeat || e.changed {
		r.layout, r.layoutSum = marshal(e.wholeLayout())
	}
	if repeat || ongoingChanged {
		r.ongoing, r.ongoingSum = marshal(e.ongoing.ongoing)
	}
	e.last, e.polls, e.changed = r, e.polls+1, false
	e.out = r.appendTo(e.out[:0])
	return e.out
}

func roundUp(d time.Duration) time.Duration {
	return (d + time.Millisecond - 1).Truncate(time.Millisecond)
}

func earliest(a, b time.Time) time.Time {
	if a.Before(b) {
		return a
	}
	return b
}

// marshal can fail only for a time beyond the year 9999, and the reader then finds that part missing.
func marshal(v any) (data []byte, checksum uint32) {
	data, _ = json.Marshal(v)
	return data, crc32.ChecksumIEEE(data)
}

func (e *encoder) noteHost(p *node.Poll) {
	l := &e.layout
	if e.host != p.Host || l.BootID != p.Boot.ID || l.SlowInterval != e.slowInterval {
		e.host, e.changed = p.Host, true
		l.Host, l.BootID, l.BootedAt = text.Printable(p.Host), p.Boot.ID, p.Uptime-p.Boot.Age
		l.SlowInterval = e.slowInterval
	}
	if a := p.Addresses; a != nil && differs(l.Addresses, a.Host) {
		l.Addresses, e.changed = a.Host, true
	}
}

// differs takes a nil list for one that was not read.
func differs(kept, read []string) bool {
	return read != nil && (kept == nil || !slices.Equal(kept, read))
}

func (e *encoder) encodePorts(f *node.Frame, now time.Duration) []byte {
	e.samples = e.samples[:0]
	count := 0
	add := func(d *node.Device, p *node.Port, first bool) {
		port := e.portAt(count, d.Name, p.Number)
		port.describe(f, d, p)
		port.take(&e.sample, f, d, p, first, now, e.last.uptime)
		e.samples = e.sample.appendTo(e.samples)
		e.changed, port.changed = e.changed || port.changed, false
		count++
	}
	for _, d := range f.Devices {
		if d.Management {
			continue
		}
		before := count
		for _, p := range d.Ports {
			if p.Role == node.Link {
				add(d, p, count == before)
			}
		}
		if d.Whole != nil {
			add(d, d.Whole, count == before)
		}
		if count == before && !d.Answered {
			add(d, &node.Port{PortIdentity: node.PortIdentity{Number: node.NoPort}}, true)
		}
	}
	if count < len(e.ports) {
		e.ports, e.changed = slices.Delete(e.ports, count, len(e.ports)), true
	}
	return e.samples
}

// portAt puts a port's encoder at an index, and returns it.
func (e *encoder) portAt(index int, device string, number int) *portEncoder {
	rest := e.ports[index:]
	switch i := slices.IndexFunc(rest, func(p *portEncoder) bool { return p.device == device && p.Port == number }); i {
	case 0:
	case -1:
		e.ports, e.changed = slices.Insert(e.ports, index, newPortEncoder(device, number, e.last.uptime)), true
	default:
		rest[0], rest[i], e.changed = rest[i], rest[0], true
	}
	return e.ports[index]
}

// wholeLayout names each counter once, since the ports of a host mostly have the same.
func (e *encoder) wholeLayout() layout {
	l, indexes := e.layout, map[counterName]int{}
	for _, p := range e.ports {
		port := p.portLayout
		for i, c := range p.counters {
			if _, known := indexes[c.counterName]; !known {
				indexes[c.counterName], l.Counters = len(l.Counters), append(l.Counters, c.counterName)
			}
			port.Counters = append(port.Counters, indexes[c.counterName])
			if c.saturated {
				port.Saturated = append(port.Saturated, i)
			}
		}
		l.Ports = append(l.Ports, port)
	}
	return l
}

func encodeNews(p *node.Poll, left []node.Event) []byte {
	log := &p.KernelLog
	if len(p.Carriers) == 0 && len(log.Lines) == 0 && log.Lost == 0 && len(left) == 0 {
		return nil
	}
	n := news{Carriers: p.Carriers, LinesFrom: log.From, LinesLost: log.Lost, Left: left}
	for _, line := range log.Lines {
		n.Lines = append(n.Lines, kernelLine{line.Sequence, node.Event{
			Kind: node.EventKernel, From: justBefore(line.Since), To: justAfter(line.Time),
			Device: text.Printable(line.Device), Message: text.Printable(line.Text), Name: line.Reason,
			Count: line.Count, PCIAddress: text.Printable(line.PCIAddress), Fatal: line.Fatal,
		}})
	}
	data, _ := marshal(n)
	return data
}

// justBefore and justAfter enclose a time in whole milliseconds.
func justBefore(t time.Time) time.Time { return t.Truncate(time.Millisecond).UTC() }
func justAfter(t time.Time) time.Time  { return justBefore(t).Add(time.Millisecond) }
