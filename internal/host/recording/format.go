// Package recording saves a kernel's answers, and plays them back as a [kernel.Host].
//
// A recording is gzipped JSON lines: a header, then one frame per poll. A frame is a snapshot
// keyed by path or request, not a log of calls, so it still plays when a later release reads
// in another order. docs/reference/formats.md describes the format.
package recording

import (
	"encoding/binary"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/rdmastat/rdmastat/internal/guard"
	"github.com/rdmastat/rdmastat/internal/host/nlwire"
	"github.com/rdmastat/rdmastat/pkg/kernel"
)

const (
	formatName    = "rdmastat-recording"
	formatVersion = 1
	// maxSize is the limit on a recording once unpacked.
	maxSize = 128 << 20
)

type header struct {
	Format    string `json:"format"`
	Version   int    `json:"version"`
	Host      text   `json:"host"`
	BigEndian bool   `json:"big_endian,omitempty"` // netlink is in the host's byte order
	Synthetic bool   `json:"synthetic,omitempty"`
}

func bigEndian() bool { return binary.NativeEndian.Uint16([]byte{0, 1}) == 1 }

type frame struct {
	Time   time.Time     `json:"time"`
	Uptime time.Duration `json:"uptime_ns"`
	Timing timing        `json:"timing"`

	Files     answers[text]            `json:"files,omitempty"`
	Folders   answers[[]entry]         `json:"folders,omitempty"`
	Stamps    answers[stamp]           `json:"stamps,omitempty"`
	Links     answers[text]            `json:"links,omitempty"`
	DialError errorName                `json:"netlink_error,omitempty"`
	Netlink   answers[[][]byte]        `json:"netlink,omitempty"`
	Ethtool   answers[map[text]uint64] `json:"ethtool,omitempty"`
	Addresses answers[[]netip.Addr]    `json:"addresses,omitempty"`
	Users     answers[text]            `json:"users,omitempty"`
	Symbols   answers[bool]            `json:"symbols,omitempty"`
	Queries   answers[[][]byte]        `json:"queries,omitempty"`
	Programs  answers[text]            `json:"programs,omitempty"`
	Listening answers[bool]            `json:"lldp_listening,omitempty"`
	LLDP      answers[[]lldpFrame]     `json:"lldp,omitempty"`

	Netdevs kernel.NetdevNews `json:"netdevs,omitzero"`
	Logs    answers[logPart]  `json:"logs,omitempty"`
}

type entry struct {
	Name  text   `json:"name"`
	Inode uint64 `json:"inode"`
}

type stamp struct {
	Inode   uint64 `json:"inode"`
	Changed int64  `json:"changed"`
}

// answers holds the kernel's answers of one type, by path or request.
type answers[T any] map[text]answer[T]

type answer[T any] struct {
	Value T         `json:"value,omitzero"`
	Error errorName `json:"error,omitempty"`
}

// get treats what the recording lacks as absent.
func (m answers[T]) get(key string) (T, error) {
	a, ok := m[escape(key)]
	if !ok {
		return a.Value, guard.ErrNotAsked
	}
	return a.Value, a.Error.err()
}

func (m *answers[T]) put(key string, value T, err error) {
	// A copy of a recording lacks what the original lacks.
	if errors.Is(err, guard.ErrNotAsked) {
		return
	}
	if *m == nil {
		*m = answers[T]{}
	}
	(*m)[escape(key)] = answer[T]{value, nameError(err)}
}

// requestKey spells a request as "17 1=00000000 3=01000000", whatever its attributes' order.
func requestKey(req kernel.RDMARequest) string {
	var attrs []string
	for a := nlwire.Walk(req.Attrs); a.Next(); {
		attrs = append(attrs, fmt.Sprintf(" %d=%x", a.Type, a.Data()))
	}
	slices.Sort(attrs)
	key := strconv.Itoa(int(req.Command))
	if req.Dump {
		key += " dump"
	}
	return key + strings.Join(attrs, "")
}

// errorName is an errno's name, which unlike its number is the same on every system, or else
// an error's text.
type errorName string

var namedErrors = []struct {
	name errorName
	err  error
}{
	{"EPERM", syscall.EPERM}, {"ENOENT", syscall.ENOENT}, {"ESRCH", syscall.ESRCH}, {"EIO", syscall.EIO},
	{"EAGAIN", syscall.EAGAIN}, {"EACCES", syscall.EACCES}, {"EBUSY", syscall.EBUSY}, {"ENODEV", syscall.ENODEV},
	{"ENOTDIR", syscall.ENOTDIR}, {"EISDIR", syscall.EISDIR}, {"EINVAL", syscall.EINVAL},
	{"EMSGSIZE", syscall.EMSGSIZE}, {"EPROTONOSUPPORT", syscall.EPROTONOSUPPORT}, {"EOPNOTSUPP", syscall.EOPNOTSUPP},
	{"EAFNOSUPPORT", syscall.EAFNOSUPPORT}, {"ENOBUFS", syscall.ENOBUFS}, {"ETIMEDOUT", syscall.ETIMEDOUT},
	{"EFBIG", kernel.ErrTooLarge},
}

func nameError(err error) errorName {
	if err == nil {
		return ""
	}
	for _, known := range namedErrors {
		if errors.Is(err, known.err) {
			return known.name
		}
	}
	return errorName(err.Error())
}

func (n errorName) err() error {
	if n == "" {
		return nil
	}
	for _, known := range namedErrors {
		if n == known.name {
			return known.err
		}
	}
	return errors.New(string(n))
}
