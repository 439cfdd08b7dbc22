// Package lldp decodes what a neighbour says of itself, after IEEE 802.1AB. Anyone on the link can say anything.
package lldp

import (
	"encoding/binary"
	"encoding/hex"
	"net"
	"net/netip"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/rdmastat/rdmastat/internal/host/text"
)

// MaxText is the most bytes in any text of a [Neighbour].
const MaxText = 128

// Neighbour is the sender of a frame. Its text is printable.
type Neighbour struct {
	Chassis string
	// Name is its system's name, or else Chassis.
	Name string
	// Port is its port's id, or the port's description where the id is only an address.
	Port string
	// TTL is how long this holds. It is 0 in a farewell.
	TTL time.Duration
	// Forwards says that it works as a bridge or a router.
	Forwards bool
}

// The types of TLVs.
const (
	end = iota
	chassisID
	portID
	timeToLive
	portDescription
	systemName
	_
	capabilities
)

// The subtypes of an id that are not text.
const (
	chassisMAC, chassisAddress = 4, 5
	portMAC, portAddress       = 3, 4
)

// Parse takes what follows the Ethernet header. As the standard has it, a frame is void unless it
// begins with the three TLVs that are mandatory, and each is whole.
func Parse(data []byte) (n Neighbour, ok bool) {
	var values [capabilities + 1][]byte
	for i := chassisID; len(data) >= 2; i++ {
		header := binary.BigEndian.Uint16(data)
		kind, length := int(header>>9), int(header&0x1ff)
		if i <= timeToLive && kind != i || length > len(data)-2 {
			return Neighbour{}, false
		}
		if kind == end {
			break
		}
		if kind < len(values) && values[kind] == nil {
			values[kind] = data[2 : 2+length]
		}
		data = data[2+length:]
	}
	if len(values[chassisID]) < 2 || len(values[portID]) < 2 || len(values[timeToLive]) < 2 {
		return Neighbour{}, false
	}

	n.Chassis, _ = id(values[chassisID], chassisMAC, chassisAddress)
	if n.Name = printable(values[systemName]); n.Name == "" {
		n.Name = n.Chassis
	}
	port, isAddress := id(values[portID], portMAC, portAddress)
	// Junos gives an SNMP index, and the port's name as its description.
	isIndex := strings.Trim(port, "0123456789") == ""
	switch description := printable(values[portDescription]); {
	case description != "" && isAddress:
		n.Port = description
	case description != "" && description != port && isIndex:
		n.Port = printable([]byte(port + " (" + description + ")"))
	default:
		n.Port = port
	}
	n.TTL = time.Duration(binary.BigEndian.Uint16(values[timeToLive])) * time.Second
	if c := values[capabilities]; len(c) == 4 {
		const bridge, router = 1 << 2, 1 << 4
		n.Forwards = c[3]&(bridge|router) != 0
	}
	return n, n.Chassis != "" && n.Port != ""
}

func id(value []byte, macSubtype, addressSubtype byte) (name string, isAddress bool) {
	subtype, value := value[0], value[1:]
	switch address, isIP := netip.AddrFromSlice(value[1:]); { // after the address's family
	case subtype == macSubtype && len(value) == 6:
		return net.HardwareAddr(value).String(), true
	case subtype == addressSubtype && isIP:
		return address.String(), true
	case !utf8.Valid(value):
		return hex.EncodeToString(value[:min(len(value), MaxText/2)]), true
	}
	return printable(value), false
}

// printable cuts the text once it is escaped, which can make it three times as long.
func printable(value []byte) string {
	s := text.Printable(strings.Trim(string(value), " \t\r\n\x00"))
	if len(s) > MaxText {
		s = strings.TrimRight(strings.ToValidUTF8(s[:MaxText], ""), `\ `)
	}
	return s
}
