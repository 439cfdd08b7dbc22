package pci

import (
	"encoding/binary"
	"slices"

	"github.com/rdmastat/rdmastat/pkg/kernel"
)

// Redirected reports whether ACS, on a bridge between the two, sends their traffic up to the CPU.
// That is known only where a switch joins them, and only with CAP_SYS_ADMIN.
func (r Route) Redirected() (redirected, known bool) {
	if r.Distance > PXB {
		return false, false
	}
	for _, bridge := range slices.Concat(r.From.bridges[r.shared:], r.GPU.bridges[r.shared:]) {
		control, ok := acsControl(r.From.host, bridge)
		if !ok {
			return false, false
		}
		// Those of requests, of completions and of egress, as in the kernel's drivers/pci/p2pdma.c.
		const redirects = 0x04 | 0x08 | 0x20
		redirected, known = redirected || control&redirects != 0, true
	}
	return redirected, known
}

// acsControl gives 0 for a bridge without ACS. It walks the extended capabilities, since each word
// of the configuration space that is read is a transaction on the bus.
func acsControl(host kernel.Host, bridge string) (control uint16, ok bool) {
	const first, acs, most = 0x100, 0x0d, 64
	read := func(offset int64) (word uint32, ok bool) {
		data, _ := host.ReadAt(bridge+"/config", offset, 4) // without the capability it ends at 64 bytes
		if len(data) < 4 {
			return 0, false
		}
		word = binary.LittleEndian.Uint32(data)
		return word, word != 1<<32-1 // which a bridge that has gone gives
	}
	offset := int64(first)
	for range most {
		header, ok := read(offset)
		if ok && uint16(header) == acs {
			word, ok := read(offset + 4)
			return uint16(word >> 16), ok
		}
		if offset = int64(header >> 20 &^ 3); !ok || offset < first {
			return 0, ok
		}
	}
	return 0, false
}
