// Package transceiver decodes the memory of a pluggable optic or cable, after SFF-8472, SFF-8636 or CMIS.
//
// A module clears its latched flags when they are read, and so would hide them from the card's
// firmware. They are never asked for. Nor are the 7 bytes before them, since the ice driver
// reads 8 bytes whatever it is asked.
package transceiver

import (
	"errors"
	"fmt"
	"strings"

	"github.com/rdmastat/rdmastat/internal/node"
)

var (
	// ErrFormat means that the module is of another kind, such as an XFP.
	ErrFormat = errors.New("it follows none of SFF-8472, SFF-8636 and CMIS")
	// ErrGarbled means that a page is short, or fails its checksum.
	ErrGarbled = errors.New("garbled")
)

// Number is a value that a module may not give.
type Number = node.Optional[float64]

// Module is what a module tells of itself. Temperatures are in °C, and powers in dBm.
type Module struct {
	Manufacturer, Part, Serial string

	Temperature, TemperatureWarning, TemperatureAlarm Number
	// The powers at which the module raises an alarm.
	RxLimits, TxLimits Limits
	// Lanes lacks those that the module does not have, or does not measure.
	Lanes []Lane
}

// Limits are known together or not at all.
type Limits struct{ Low, High Number }

// Lane is one optical lane. The first is 1.
type Lane struct {
	Number int
	Rx, Tx Light
}

// Light is one direction of a lane. It is the zero Light if it is not measured.
type Light struct {
	// Dark says that there is no light, or that the laser is switched off. There is no Power then.
	Dark  bool
	Power Number
}

// Span is a part of a page of bank 0. The lower page has the offsets below 128 of page 0.
type Span struct {
	Page           uint8
	Offset, Length int
	// Diagnostics asks for an SFP's second memory, at the address A2h.
	Diagnostics bool
}

// Memory returns the bytes of a span.
type Memory func(Span) ([]byte, error)

// Reader reads the module in one cage. Its bus is slow, so the constant pages that have a checksum
// are kept for as long as the module is the same. The zero value is ready.
type Reader struct {
	identity string
	kept     map[uint8]page
	// refusals counts the readings in a row in which an SFF-8636 module had no page 3.
	refusals int
}

// The values of SFF-8024's identifier.
const (
	soldered  = 0x02
	sfp       = 0x03
	dwdmSFP   = 0x0b
	qsfp      = 0x0c
	qsfpPlus  = 0x0d
	qsfp28    = 0x11
	qsfpDD    = 0x18
	osfp      = 0x19
	dsfp      = 0x1b
	qsfpCMIS  = 0x1e
	sfpDDCMIS = 0x1f
	sfpCMIS   = 0x20
)

// Read returns what could be read before the first error, and that error.
func (r *Reader) Read(memory Memory) (m Module, err error) {
	// The identifier's copy at byte 128 is read, since byte 0 is too near the flags of SFF-8636.
	identity, err := memory.read(wholePage(0))
	if err != nil {
		return m, err
	}
	if string(identity.data) != r.identity {
		*r = Reader{identity: string(identity.data), kept: map[uint8]page{}}
	}
	switch identity.byte(upperPage) {
	case qsfp, qsfpPlus, qsfp28:
		err = r.readSFF8636(memory, identity, &m)
	case qsfpDD, osfp, dsfp, qsfpCMIS, sfpDDCMIS, sfpCMIS:
		err = r.readCMIS(memory, identity, &m)
	default:
		err = ErrFormat
	}
	if unnamed := m.Manufacturer+m.Part+m.Serial == ""; err != nil && unnamed && isSFP(memory) {
		err = readSFF8472(memory, &m)
	}
	return m, err
}

// constant returns a page whose last byte is the sum of the bytes from first on.
func (r *Reader) constant(memory Memory, number uint8, first int) (page, error) {
	if p, ok := r.kept[number]; ok {
		return p, nil
	}
	p, err := memory.read(wholePage(number))
	if err != nil {
		return page{}, err
	}
	if err := p.check(first, 255); err != nil {
		return page{}, err
	}
	r.kept[number] = p
	return p, nil
}

// name takes the three texts, at their offsets. A module is not believed if they are not ASCII.
func (m *Module) name(identity page, manufacturer, part, serial int) error {
	text := func(offset int) string { return identity.text(offset, 16) }
	all := text(manufacturer) + text(part) + text(serial)
	if strings.ContainsFunc(all, isNotASCII) {
		return fmt.Errorf("page 00h is %w: its names are not ASCII", ErrGarbled)
	}
	m.Manufacturer, m.Part, m.Serial = text(manufacturer), text(part), text(serial)
	return nil
}

func isNotASCII(r rune) bool { return r < ' ' || r > '~' }
