package roce

import (
	"errors"

	"github.com/mdlayher/netlink"

	"github.com/rdmastat/rdmastat/pkg/collector"
	"github.com/rdmastat/rdmastat/pkg/kernel"
)

// From include/uapi/linux/rtnetlink.h and dcbnl.h.
const (
	rtmGetDCB  = 78
	cmdIEEEGet = 21
	headerSize = 4 // struct dcbmsg

	attrIfname = 1
	attrIEEE   = 13

	attrPFC      = 2 // struct ieee_pfc, whose second byte is pfc_en
	attrAppTable = 3 // each entry is a struct dcb_app, whose first byte is its selector

	selectorDSCP = 5
)

var (
	errGarbled = errors.New("garbled reply")
	// The kernel leaves out what the driver fails to give, and says nothing of it.
	errNoPFC = &collector.Gap{
		What:   "the driver did not give its PFC settings",
		Remedy: "see dmesg; some drivers give them only while DCBX is in IEEE mode",
	}
)

// dcb is what matters here of a netdev's IEEE 802.1Qaz settings.
type dcb struct {
	pfc      uint8
	mapsDSCP bool
}

func dcbQuery(netdev string) kernel.Query {
	attrs := netlink.NewAttributeEncoder()
	attrs.String(attrIfname, netdev)
	encoded, _ := attrs.Encode() // only a name too long for any directory fails
	header := [headerSize]byte{1: cmdIEEEGet}
	return kernel.Query{
		Family: kernel.RouteFamily, Command: rtmGetDCB, Data: append(header[:], encoded...), Netdev: netdev,
	}
}

func parseDCB(replies [][]byte) (d dcb, err error) {
	if len(replies) != 1 || len(replies[0]) < headerSize {
		return d, errGarbled
	}
	attrs, err := netlink.NewAttributeDecoder(replies[0][headerSize:])
	if err != nil {
		return d, errGarbled
	}
	var pfc []byte
	for attrs.Next() {
		if attrs.Type() != attrIEEE {
			continue
		}
		attrs.Nested(func(ieee *netlink.AttributeDecoder) error {
			for ieee.Next() {
				switch ieee.Type() {
				case attrPFC:
					pfc = ieee.Bytes()
				case attrAppTable:
					ieee.Nested(d.parseApps)
				}
			}
			return nil
		})
	}
	switch {
	case attrs.Err() != nil:
		return dcb{}, errGarbled
	case len(pfc) < 2:
		return dcb{}, errNoPFC
	}
	d.pfc = pfc[1]
	return d, nil
}

func (d *dcb) parseApps(apps *netlink.AttributeDecoder) error {
	for apps.Next() {
		if app := apps.Bytes(); len(app) > 0 && app[0] == selectorDSCP {
			d.mapsDSCP = true
		}
	}
	return nil
}
