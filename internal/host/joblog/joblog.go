// Package joblog finds what NCCL, UCX and libfabric's EFA provider say about the network in a job's log.
package joblog

import (
	"bufio"
	"bytes"
	"io"
	"net/netip"
	"slices"
	"time"

	"github.com/rdmastat/rdmastat/internal/host/text"
)

const (
	// MaxLine is the most that is read at once. A longer line is read in pieces.
	MaxLine = 64 << 10
	// MaxEntries bounds the different entries of a Log. The first ones are kept.
	MaxEntries = 100_000

	maxText = 400
	maxName = 255
)

// Kind says what a line tells.
type Kind uint8

// The kinds.
const (
	// Unanswered says that a peer did not answer until the retries ran out.
	Unanswered Kind = iota + 1
	// Refused is any other failed work request but a flushed one, such as a protection error.
	Refused
	PortDown
	DeviceFailed
	// Sockets says that NCCL uses TCP.
	Sockets
	// Watchdog is PyTorch's, which gives up on a collective for any reason.
	Watchdog
)

// Entry is one line. What it does not tell is empty, and its text is printable.
type Entry struct {
	Kind Kind
	// Host, Device and Port are those of the process that wrote it. Port is 0 if the line has none.
	Host, Device string
	Port         int
	LocalGID     netip.Addr
	Peer

	// Time has the line's own digits and is in UTC, unless Zoned says that the zone is known.
	Time  time.Time
	Zoned bool
	Text  string
}

// Peer is the other end, by whatever the line names it.
type Peer struct {
	// Address is that of a TCP connection to its host, and need not be on the RDMA port.
	Address netip.Addr
	GID     netip.Addr
	LID     int64
}

// Log has the first entry of each kind about the same two ends, in the order of the lines.
type Log struct {
	Entries []Entry
	// Lines counts those that were read, and Omitted the entries beyond MaxEntries.
	Lines, Omitted int

	seen map[Entry]bool
	// cut says that the piece being read is not the last of its line.
	cut bool
	// waiting has, by its process, the entry of a UCX error whose peer comes in a later line.
	waiting map[string]Entry
}

// Read adds a file's lines.
func (l *Log) Read(r io.Reader) error {
	if l.seen == nil {
		l.seen, l.waiting = map[Entry]bool{}, map[string]Entry{}
	}
	lines := bufio.NewScanner(r)
	lines.Buffer(make([]byte, MaxLine), MaxLine)
	lines.Split(l.pieces)
	for skip := 0; lines.Scan(); {
		line, end := lines.Bytes(), MaxLine
		if l.cut {
			end -= maxMessage
		} else {
			l.Lines++
		}
		if slices.ContainsFunc(markers, func(m []byte) bool { return bytes.Contains(line, m) }) {
			l.parse(line, skip, end)
		}
		skip = MaxLine - end
	}
	l.flush()
	return lines.Err()
}

// pieces cuts a line that is too long. The overlap keeps a message whole that the cut runs through.
func (l *Log) pieces(data []byte, atEOF bool) (advance int, line []byte, err error) {
	advance, line, err = bufio.ScanLines(data, atEOF)
	if l.cut = advance == 0 && len(data) == MaxLine; l.cut {
		return MaxLine - 2*maxMessage, data, nil
	}
	return advance, line, err
}

func (l *Log) add(e Entry) {
	key := e
	key.Time, key.Zoned, key.Text = time.Time{}, false, ""
	anywhere := key
	anywhere.Host = "" // as when PyTorch repeats the last warning
	switch {
	case l.seen[key]:
	case len(l.Entries) == MaxEntries:
		l.Omitted++
	default:
		// The copies let go of the line.
		e.Host, e.Device, e.Text = clip(e.Host, maxName), clip(e.Device, maxName), clip(e.Text, maxText)
		key.Host, key.Device, anywhere.Device = e.Host, e.Device, e.Device
		l.seen[key], l.seen[anywhere], l.Entries = true, true, append(l.Entries, e)
	}
}

func clip(s string, most int) string { return text.Printable(string([]byte(s[:min(len(s), most)]))) }
