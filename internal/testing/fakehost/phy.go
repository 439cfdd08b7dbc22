package fakehost

import (
	"bytes"
	"encoding/binary"
	"syscall"

	"github.com/mdlayher/netlink"

	"github.com/rdmastat/rdmastat/pkg/kernel"
)

// PHY is what ethtool's netlink family tells of a netdev. Change it only between polls.
type PHY struct {
	Down bool
	// Reason is an enum ethtool_link_ext_state and its substate, if there is one.
	Reason []uint8
	// FEC is an ETHTOOL_LINK_MODE bit, such as 50 for Reed-Solomon, and 0 if the driver has none.
	FEC uint32
	// FECCounters are the corrected blocks, the uncorrectable blocks and the corrected bits, or the first of them.
	FECCounters []uint64
	// Module is nil if the driver reads none, and empty if the cage is.
	Module EEPROM
}

// The commands, from include/uapi/linux/ethtool_netlink.h.
const (
	LinkStateGet    = 6
	FECGet          = 29
	ModuleEEPROMGet = 31
)

// SetPHYs stages ethtool's netlink family, for netdevs by name.
func (h *Host) SetPHYs(phys map[string]*PHY) {
	answers := map[uint16]func(*PHY, []byte, *netlink.AttributeEncoder) error{
		LinkStateGet: (*PHY).linkState, FECGet: (*PHY).fec, ModuleEEPROMGet: (*PHY).eeprom,
	}
	for command, answer := range answers {
		h.SetAnswer("ethtool", command, func(q kernel.Query) ([][]byte, error) {
			phy, reply := phys[q.Netdev], netlink.NewAttributeEncoder()
			if phy == nil {
				return nil, syscall.ENODEV
			}
			if err := answer(phy, q.Data, reply); err != nil {
				return nil, err
			}
			data, err := reply.Encode()
			return [][]byte{data}, err
		})
	}
}

func (p *PHY) linkState(_ []byte, reply *netlink.AttributeEncoder) error {
	reply.Uint8(2, map[bool]uint8{false: 1}[p.Down])
	for i, code := range p.Reason {
		reply.Uint8(uint16(5+i), code)
	}
	return nil
}

func (p *PHY) fec(_ []byte, reply *netlink.AttributeEncoder) error {
	if p.FEC == 0 {
		return syscall.EOPNOTSUPP
	}
	reply.Uint32(4, p.FEC)
	reply.Nested(5, func(stats *netlink.AttributeEncoder) error {
		for i := range 3 {
			var total []byte
			if i < len(p.FECCounters) {
				total = binary.NativeEndian.AppendUint64(nil, p.FECCounters[i])
			}
			stats.Bytes(uint16(2+i), total)
		}
		return nil
	})
	return nil
}

func (p *PHY) eeprom(request []byte, reply *netlink.AttributeEncoder) error {
	if p.Module == nil {
		return syscall.EOPNOTSUPP
	}
	d, err := netlink.NewAttributeDecoder(request)
	must(err)
	var start, length int
	for d.Next() {
		switch d.Type() {
		case 2:
			start += int(d.Uint32())
		case 3:
			length = int(d.Uint32())
		case 4:
			start += int(d.Uint8()) * halfPage
		case 6:
			start += int(d.Uint8()-0x50) * 2 * halfPage
		}
	}
	if start+length > len(p.Module) {
		return syscall.EIO
	}
	reply.Bytes(7, bytes.Clone(p.Module[start:start+length]))
	return nil
}
