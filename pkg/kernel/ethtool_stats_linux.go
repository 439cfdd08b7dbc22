package kernel

import (
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	// maxStats bounds a netdev's statistics.
	maxStats = 1 << 16
	// statsTries is how often a reading begins before the netdev is given up for this poll.
	statsTries = 3

	statsSet = 1  // ETH_SS_STATS
	nameLen  = 32 // ETH_GSTRING_LEN
	valueLen = 8
)

var errStatsChanged = errors.New("the set of statistics kept changing while it was read")

// ethtoolCall makes one SIOCETHTOOL request, whose answer overwrites it.
type ethtoolCall func(request []byte) error

func ethtoolOn(fd int, netdev string) ethtoolCall {
	return func(request []byte) error {
		ifreq := struct {
			name [unix.IFNAMSIZ]byte
			data *byte
			_    [16]byte
		}{data: &request[0]}
		copy(ifreq.name[:], netdev)
		_, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(fd), unix.SIOCETHTOOL, uintptr(unsafe.Pointer(&ifreq)))
		if errno != 0 {
			return errno
		}
		return nil
	}
}

// stats pairs names with values. The kernel gives them in separate calls, between which a change of
// channels, pause or PFC can alter the set. The libraries do not notice that, and decode stale memory.
func (call ethtoolCall) stats() (map[string]uint64, error) {
	for range statsTries {
		stats, err := call.tryStats()
		if !errors.Is(err, errStatsChanged) {
			return stats, err
		}
	}
	return nil, errStatsChanged
}

func (call ethtoolCall) tryStats() (map[string]uint64, error) {
	count, err := call.count()
	if err != nil {
		return nil, err
	}
	buffer, release, err := guardedBuffer(12 + count*nameLen)
	if err != nil {
		return nil, err
	}
	defer release()

	names, err := call.table(buffer, count, nameLen, unix.ETHTOOL_GSTRINGS, statsSet)
	if err != nil {
		return nil, err
	}
	allNames := string(names)
	values, err := call.table(buffer, count, valueLen, unix.ETHTOOL_GSTATS)
	if err != nil {
		return nil, err
	}
	stats := make(map[string]uint64, count)
	for i := range count {
		name, _, _ := strings.Cut(allNames[i*nameLen:][:nameLen], "\x00")
		if name != "" {
			// A name that is kept must not hold on to the whole table.
			stats[strings.Clone(name)] = binary.NativeEndian.Uint64(values[i*valueLen:])
		}
	}
	// Names can change while their number stays, as when PFC moves to another priority.
	names, err = call.table(buffer, count, nameLen, unix.ETHTOOL_GSTRINGS, statsSet)
	switch {
	case err != nil:
		return nil, err
	case string(names) != allNames:
		return nil, errStatsChanged
	}
	return stats, nil
}

func (call ethtoolCall) count() (int, error) {
	// struct ethtool_sset_info, with room for one count
	request, order := make([]byte, 20), binary.NativeEndian
	order.PutUint32(request, unix.ETHTOOL_GSSET_INFO)
	order.PutUint64(request[8:], 1<<statsSet)
	if err := call(request); err != nil {
		return 0, err
	}
	count := order.Uint32(request[16:])
	switch {
	case count == 0: // asking for an empty set makes the kernel log a warning
		return 0, unix.EOPNOTSUPP
	case count > maxStats:
		return 0, fmt.Errorf("%d statistics are more than the limit of %d", count, maxStats)
	}
	return int(count), nil
}

// table asks for count entries, with a request of the given words and then the count. If the number
// has changed, a recent kernel answers with a count of 0, and an older one with all that there are.
func (call ethtoolCall) table(buffer []byte, count, entryLen int, words ...uint32) ([]byte, error) {
	header, order := buffer[:0], binary.NativeEndian
	for _, word := range append(words, uint32(count)) {
		header = order.AppendUint32(header, word)
	}
	err := call(buffer)
	switch {
	case errors.Is(err, unix.EFAULT), err == nil && int(order.Uint32(header[len(header)-4:])) != count:
		return nil, errStatsChanged
	case err != nil:
		return nil, err
	}
	return buffer[len(header):][:count*entryLen], nil
}

// guardedBuffer is followed by a page that cannot be written, so that a kernel which answers with
// more than was asked for fails with EFAULT and overwrites nothing of ours.
func guardedBuffer(size int) (buffer []byte, release func(), err error) {
	page := os.Getpagesize()
	size = (size + page - 1) / page * page
	mapped, err := unix.Mmap(-1, 0, size+page, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
	if err != nil {
		return nil, nil, err
	}
	release = func() { _ = unix.Munmap(mapped) } // it fails only for a range that is not mapped
	if err := unix.Mprotect(mapped[size:], unix.PROT_NONE); err != nil {
		release()
		return nil, nil, err
	}
	return mapped[:size:size], release, nil
}
