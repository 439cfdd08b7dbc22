package ethtool

import (
	"context"
	"encoding/binary"
	"errors"
	"syscall"

	"github.com/mdlayher/netlink"

	"github.com/rdmastat/rdmastat/internal/host/transceiver"
	"github.com/rdmastat/rdmastat/internal/host/vendors"
	"github.com/rdmastat/rdmastat/pkg/collector"
	"github.com/rdmastat/rdmastat/pkg/kernel"
)

// From include/uapi/linux/ethtool_netlink.h.
const (
	family = "ethtool"

	msgLinkStateGet    = 6
	msgFECGet          = 29
	msgModuleEEPROMGet = 31

	attrHeader        = 1
	attrHeaderDevName = 2
	attrHeaderFlags   = 3
	flagCompact       = 1 << 0
	flagStats         = 1 << 2

	attrLinkStateLink        = 2
	attrLinkStateExtState    = 5
	attrLinkStateExtSubstate = 6
	attrLinkStateExtDownCnt  = 7

	attrFECActive       = 4
	attrFECStats        = 5
	attrFECStatCorr     = 2
	attrFECStatUncorr   = 3
	attrFECStatCorrBits = 4

	attrEEPROMOffset     = 2
	attrEEPROMLength     = 3
	attrEEPROMPage       = 4
	attrEEPROMI2CAddress = 6
	attrEEPROMData       = 7
)

// request is a message about one netdev. Its decode is called for each attribute of the reply.
type request struct {
	command uint16
	flags   uint32
	encode  func(*netlink.AttributeEncoder)
	decode  func(*netlink.AttributeDecoder)
}

func ask(ctx context.Context, report *collector.Report, host kernel.Host, netdev string, r request) error {
	encoder := netlink.NewAttributeEncoder()
	encoder.Nested(attrHeader, func(header *netlink.AttributeEncoder) error {
		header.String(attrHeaderDevName, netdev)
		header.Uint32(attrHeaderFlags, r.flags|flagCompact)
		return nil
	})
	if r.encode != nil {
		r.encode(encoder)
	}
	data, err := encoder.Encode()
	if err != nil {
		return err
	}
	priority := kernel.SlowPriority
	if r.command == msgModuleEEPROMGet {
		priority = kernel.BulkPriority // a host's modules would starve the other slow readings
	}
	replies, err := withRTNL(ctx, report, priority, func() ([][]byte, error) {
		return host.Query(kernel.Query{Family: family, Command: r.command, Data: data, Netdev: netdev})
	})
	if err != nil {
		return err
	}
	if len(replies) != 1 {
		return syscall.EBADMSG
	}
	decoder, err := netlink.NewAttributeDecoder(replies[0])
	if err != nil {
		return err
	}
	for decoder.Next() {
		r.decode(decoder)
	}
	return decoder.Err()
}

// linkState is the zero value if the driver tells nothing.
type linkState struct {
	up, down bool
	reason   string
	counts   counts
}

func askLinkState(ctx context.Context, report *collector.Report, host kernel.Host, netdev string) (linkState, error) {
	var (
		s               linkState
		explained       bool
		state, substate uint8
	)
	r := request{command: msgLinkStateGet, flags: flagStats, decode: func(d *netlink.AttributeDecoder) {
		switch d.Type() {
		case attrLinkStateLink:
			s.up = d.Uint8() != 0
			s.down = !s.up
		case attrLinkStateExtState:
			state, explained = d.Uint8(), true
		case attrLinkStateExtSubstate:
			substate = d.Uint8()
		case attrLinkStateExtDownCnt:
			s.counts.fill(vendors.LinkDowns, uint64(d.Uint32()))
		}
	}}
	err := ask(ctx, report, host, netdev, r)
	// Before Linux 6.2 the kernel refuses the flag.
	if errors.Is(err, syscall.EOPNOTSUPP) || errors.Is(err, syscall.EINVAL) {
		r.flags = 0
		err = ask(ctx, report, host, netdev, r)
	}
	if err != nil {
		return linkState{}, err
	}
	if s.down && explained {
		s.reason = downReason(state, substate)
	}
	return s, nil
}

const fecOff = "off"

// fecModes are by their ETHTOOL_LINK_MODE bit, and named as "ethtool --set-fec" takes them.
var fecModes = map[uint32]string{49: fecOff, 50: "rs", 51: "baser", 74: "llrs"}

var fecCounters = map[uint16]vendors.PHYField{
	attrFECStatCorr:     vendors.CorrectedBlocks,
	attrFECStatUncorr:   vendors.UncorrectableBlocks,
	attrFECStatCorrBits: vendors.CorrectedBits,
}

type fec struct {
	mode   string
	counts counts
}

func askFEC(ctx context.Context, report *collector.Report, host kernel.Host, netdev string) (fec, error) {
	var f fec
	r := request{command: msgFECGet, flags: flagStats, decode: func(d *netlink.AttributeDecoder) {
		switch d.Type() {
		case attrFECActive:
			f.mode = fecModes[d.Uint32()]
		case attrFECStats:
			d.Nested(func(stats *netlink.AttributeDecoder) error {
				f.counts = decodeFECCounters(stats)
				return nil
			})
		}
	}}
	if err := ask(ctx, report, host, netdev, r); err != nil {
		return fec{}, err
	}
	return f, nil
}

func decodeFECCounters(d *netlink.AttributeDecoder) (c counts) {
	for d.Next() {
		// The total comes before the lanes. A counter that the driver lacks is empty.
		if field, ok := fecCounters[d.Type()]; ok && len(d.Bytes()) >= 8 {
			c.fill(field, binary.NativeEndian.Uint64(d.Bytes()))
		}
	}
	return c
}

func askModule(
	ctx context.Context, report *collector.Report, host kernel.Host, netdev string, s transceiver.Span,
) (data []byte, err error) {
	i2cAddress := uint8(0x50)
	if s.Diagnostics {
		i2cAddress = 0x51
	}
	err = ask(ctx, report, host, netdev, request{
		command: msgModuleEEPROMGet,
		encode: func(e *netlink.AttributeEncoder) {
			e.Uint32(attrEEPROMOffset, uint32(s.Offset))
			e.Uint32(attrEEPROMLength, uint32(s.Length))
			e.Uint8(attrEEPROMPage, s.Page)
			e.Uint8(attrEEPROMI2CAddress, i2cAddress)
		},
		decode: func(d *netlink.AttributeDecoder) {
			if d.Type() == attrEEPROMData {
				data = d.Bytes()
			}
		},
	})
	return data, err
}

// mayAskModules sends a request about no netdev. The kernel checks the capability before it finds
// that out, and takes no lock.
func mayAskModules(host kernel.Host) bool {
	_, err := host.Query(kernel.Query{Family: family, Command: msgModuleEEPROMGet})
	return !errors.Is(err, syscall.EPERM)
}
