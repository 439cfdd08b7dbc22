package fakehost

import (
	"bytes"
	"fmt"
	"path"
	"slices"
	"syscall"

	"github.com/mdlayher/netlink"

	"github.com/rdmastat/rdmastat/pkg/kernel"
)

// SetAER writes a PCI function's error counts as drivers/pci/pcie/aer.c does. Each error has two causes.
func (h *Host) SetAER(directory string, corrected, nonfatal, fatal int) {
	h.Write(directory+"/aer_dev_correctable", fmt.Sprintf("RxErr %d\nBadTLP %[1]d\nTOTAL_ERR_COR %[1]d", corrected))
	h.Write(directory+"/aer_dev_nonfatal", fmt.Sprintf("CmpltTO %d\nUnsupReq %[1]d\nTOTAL_ERR_NONFATAL %[1]d", nonfatal))
	h.Write(directory+"/aer_dev_fatal", fmt.Sprintf("DLP %d\nSDES %[1]d\nTOTAL_ERR_FATAL %[1]d", fatal))
}

// SetReporters gives the devlink health reporters of some cards, whatever their names, the same counts.
func (h *Host) SetReporters(faults, recoveries uint64, cards ...*Device) {
	const reporterGet = 52
	h.SetAnswer("devlink", reporterGet, func(q kernel.Query) ([][]byte, error) {
		isAsked := func(d *Device) bool { return bytes.Contains(q.Data, []byte(path.Base(d.PCIPath))) }
		if !slices.ContainsFunc(cards, isAsked) {
			return nil, syscall.ENODEV
		}
		reply := netlink.NewAttributeEncoder()
		reply.Nested(114, func(reporter *netlink.AttributeEncoder) error {
			reporter.Uint64(117, faults)
			reporter.Uint64(118, recoveries)
			return nil
		})
		data, err := reply.Encode()
		return [][]byte{data}, err
	})
}

// The selectors of a DCB application entry.
const (
	ByPort = 3
	ByDSCP = 5
)

// DCB is what dcbnl_ieee_fill writes. A negative mask leaves PFC out, as when the driver fails.
func DCB(mask int, selectors ...byte) []byte {
	attrs := netlink.NewAttributeEncoder()
	attrs.Nested(13, func(ieee *netlink.AttributeEncoder) error {
		if mask >= 0 {
			ieee.Bytes(2, append([]byte{8, byte(mask)}, make([]byte, 134)...))
		}
		ieee.Nested(3, func(apps *netlink.AttributeEncoder) error {
			for _, selector := range selectors {
				apps.Bytes(1, []byte{selector, 3, 26, 0})
			}
			return nil
		})
		return nil
	})
	encoded, err := attrs.Encode()
	must(err)
	return append([]byte{0, 21, 0, 0}, encoded...)
}

// SetDCB stages the replies to RTM_GETDCB, by netdev. Any other netdev has no DCB.
func (h *Host) SetDCB(replies map[string][]byte) {
	const getDCB = 78
	h.SetAnswer(kernel.RouteFamily, getDCB, func(q kernel.Query) ([][]byte, error) {
		if replies[q.Netdev] == nil {
			return nil, syscall.EOPNOTSUPP
		}
		return [][]byte{replies[q.Netdev]}, nil
	})
}
