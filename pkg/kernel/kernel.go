// Package kernel is the one seam between rdmastat and the host that it observes. Recording,
// replay and fault tests plug in here, below the real parsers. [Backoff] and [EnterRTNL] keep a
// backend's calls from harming that host.
package kernel

import (
	"context"
	"errors"
	"net/netip"
	"time"

	"github.com/rdmastat/rdmastat/internal/polling"
)

// ErrTooLarge means that a file holds more than its reader allows.
var ErrTooLarge = errors.New("file too large")

// Host gives read-only access to a kernel. It is safe for concurrent use, and any call that
// reaches a driver can block for good.
//
// Paths are those of the host itself, such as /sys/class/infiniband, wherever its /sys and
// /proc are mounted. Errors match their [syscall.Errno] and do not repeat the path.
//
// Later releases may add methods, so an implementation outside this module must embed a Host.
type Host interface {
	// ReadFile gives [ErrTooLarge] for more than 64 KiB.
	ReadFile(path string) ([]byte, error)
	// ReadAt is for a file whose every byte has a price. It returns less at the file's end.
	ReadAt(path string, offset int64, length int) ([]byte, error)
	// ReadDir lists a directory, sorted by name.
	ReadDir(path string) ([]Entry, error)
	Readlink(path string) (string, error)
	// Keep returns a handle on a file or directory that will be read at every poll. It opens nothing yet.
	Keep(path string) File

	// DialRDMA never loads ib_core: while the kernel has no RDMA device, it gives EPROTONOSUPPORT,
	// and so does a request that needs a new socket.
	DialRDMA() (RDMAConn, error)
	// Query returns the replies, each without the headers that its Data is without. A family that
	// the kernel lacks gives EPROTONOSUPPORT, and is never loaded.
	Query(Query) (replies [][]byte, err error)
	// EthtoolStats returns a netdev's counters. It holds the host-wide RTNL lock meanwhile.
	EthtoolStats(netdev string) (map[string]uint64, error)
	// Addresses returns a netdev's IP addresses.
	Addresses(netdev string) ([]netip.Addr, error)
	// WatchNetdevs starts to listen to what the kernel announces of them. It asks no driver, and never blocks.
	WatchNetdevs() (NetdevWatch, error)

	// KernelLog returns a handle on the kernel's log. It opens nothing yet.
	KernelLog() Log

	// ListenLLDP has a netdev's LLDP frames kept from now on, and sends none. It needs CAP_NET_RAW.
	// For a netdev that is new to it, it passes [EnterRTNL].
	ListenLLDP(ctx context.Context, netdev string) error
	// LLDPFrames returns the latest of each sender, in the order in which those were first heard. It
	// asks nothing of the kernel. Do not change them.
	LLDPFrames(netdev string) []LLDPFrame

	// HasSymbol reports whether /proc/kallsyms lists a symbol in a module, or in the kernel itself,
	// which may have the module built in. Each time that the module is loaded, the first call takes
	// as long as reading that file does. An error means that it cannot be told.
	HasSymbol(module, name string) (bool, error)

	// FindProgram gives ENOENT unless the program is in $PATH.
	FindProgram(name string) error
	// Run is for what only a vendor's library can ask of a device. It returns the standard output
	// of a program that succeeds, and otherwise an error with what it complained of. No shell reads
	// the arguments. The program is killed when ctx ends or it has printed more than 256 KiB, and Run
	// returns only once it is gone.
	Run(ctx context.Context, name string, args ...string) ([]byte, error)

	Hostname() (string, error)
	UserName(uid uint32) (string, error)

	// Now is the wall clock, and Uptime a monotonic one with an arbitrary start.
	Now() time.Time
	Uptime() time.Duration
}

// Framer is what a [Host] adds if it works poll by poll, as the recorder and the player do.
type Framer = polling.Framer

// Entry is a name in a directory.
type Entry struct {
	Name string
	// Inode tells an entry from an earlier one of the same name.
	Inode uint64
}

// File is a handle from [Host.Keep]. It is not safe for concurrent use.
type File interface {
	// Read returns the file's present content, which must be shorter than buf.
	Read(buf []byte) ([]byte, error)
	// Stamp describes a directory. Outside sysfs, a handle goes on reading a file that has been
	// replaced, so close it when the Stamp of its directory changes.
	Stamp() (Stamp, error)
	// Close releases the descriptor. A later call opens the path anew.
	Close()
}

// Stamp changes when a directory is replaced or, outside sysfs, when its entries are.
type Stamp struct {
	Inode   uint64
	Changed int64
}
