package fakehost

import (
	"encoding/binary"
	"fmt"
)

// EEPROM is the memory of an optic or cable: the lower page, then the upper ones from 0 on.
// An SFP's has the 256 bytes at A0h, and then those at A2h, which count as page 2 from offset 0.
// Those below are made up from the standards. test/kernel has ethtool read them.
type EEPROM []byte

const halfPage = 128

// At returns the memory from a byte of a page on.
func (m EEPROM) At(page, offset int) []byte { return m[page*halfPage+offset:] }

// SetWords sets 16-bit values, one after another.
func (m EEPROM) SetWords(page, offset int, words ...uint16) {
	for i, word := range words {
		binary.BigEndian.PutUint16(m.At(page, offset+2*i), word)
	}
}

func (m EEPROM) setText(offset int, text string) { copy(m[offset:], fmt.Sprintf("%-16s", text)) }

func (m EEPROM) isSFP() bool  { return m[0] == 0x03 }
func (m EEPROM) isCMIS() bool { return m[0] >= 0x18 }

// Seal sets the checksums, and returns the module.
func (m EEPROM) Seal() EEPROM {
	sums := [][3]int{{0, 128, 191}, {0, 192, 223}}
	if m.isCMIS() {
		sums = [][3]int{{0, 128, 222}, {1, 130, 255}, {2, 128, 255}}
	}
	if m.isSFP() {
		sums = [][3]int{{0, 0, 63}, {0, 64, 95}, {2, 0, 95}}
	}
	for _, sum := range sums {
		page, first, last := sum[0], sum[1], sum[2]
		m.At(page, last)[0] = 0
		for _, b := range m.At(page, first)[:last-first] {
			m.At(page, last)[0] += b
		}
	}
	return m
}

// Latched reports whether the byte at an index holds flags that clear when they are read.
func (m EEPROM) Latched(index int) bool {
	if m.isSFP() {
		return index >= 256+112 && index <= 256+117
	}
	if !m.isCMIS() {
		return index >= 3 && index <= 21
	}
	lanes := index - 0x11*halfPage
	return index >= 8 && index <= 13 || lanes >= 134 && lanes <= 153
}

// SFP28 is a 25G optic after SFF-8472, which calibrates itself.
func SFP28() EEPROM {
	m := make(EEPROM, 4*halfPage)
	m[0], m[1], m[2], m[92], m[93], m[94] = 0x03, 0x04, 0x07, 0x68, 0xf0, 0x08
	m.setText(20, "ACME OPTICS")
	m.setText(40, "AS-25G-SR")
	m.setText(68, "S2500099")
	copy(m[84:], "250301  ")
	m.SetWords(2, 0, 80<<8, 0xf600, 75<<8, 0xfb00)
	m.SetWords(2, 24, 19953, 1259, 15849, 1585)
	m.SetWords(2, 32, 19953, 251, 15849, 398)
	m.SetWords(2, 96, 0x2440, 33000, 3500, 7943, 5012)
	return m.Seal()
}

// ExternalSFP28 has the same values as counts, with the constants that calibrate them.
func ExternalSFP28() EEPROM {
	m := SFP28()
	m[92] = 0x58
	m.SetWords(2, 68, 0x3f00, 0, 0x42c8, 0) // received power is 0.5 × count + 100
	m.SetWords(2, 76, 0x100, 0, 0x80, 0xff9c, 0x200, 0x100, 0x100, 0)
	for _, offset := range []int{0, 2, 4, 6, 96} {
		m.SetWords(2, offset, uint16((int16(binary.BigEndian.Uint16(m.At(2, offset)))-0x100)/2))
	}
	for _, offset := range []int{24, 26, 28, 30, 102} {
		m.SetWords(2, offset, (binary.BigEndian.Uint16(m.At(2, offset))+100)*2)
	}
	for _, offset := range []int{32, 34, 36, 38, 104} {
		m.SetWords(2, offset, (binary.BigEndian.Uint16(m.At(2, offset))-100)*2)
	}
	return m.Seal()
}

// QSFP28 is a 100G optic after SFF-8636. Its lane 3 is weak, and lane 4 receives nothing.
func QSFP28() EEPROM {
	m := make(EEPROM, 5*halfPage)
	m[0], m[1], m[128] = 0x11, 0x07, 0x11
	m.setText(148, "ACME OPTICS")
	m.setText(168, "AQ-100G-SR4")
	m.setText(196, "Q2400017")
	m[220] = 0x3c // it measures everything
	m.SetWords(0, 22, 0x2980, 0, 33000)
	m.SetWords(0, 34, 10000, 7943, 316, 1)
	m.SetWords(0, 42, 3500, 3500, 3500, 3500)
	m.SetWords(0, 50, 12589, 11220, 8913, 5012)
	m.SetWords(3, 128, 75<<8, 0xfb00, 70<<8, 0)
	m.SetWords(3, 176, 34674, 468, 17378, 933)
	m.SetWords(3, 192, 31623, 724, 15849, 1445)
	return m.Seal()
}

// OSFP is a 400G optic after CMIS, with four of the eight lanes. Lane 2 is switched off at both ends.
func OSFP() EEPROM {
	m := make(EEPROM, 0x13*halfPage)
	m[0], m[1], m[3], m[85], m[128] = 0x19, 0x50, 3<<1, 0x02, 0x19
	m.setText(129, "ACME PHOTONICS")
	m.setText(148, "AO-400G-DR4")
	m.setText(166, "C2500342")
	m[210], m[212] = 0xf0, 0x06
	m.SetWords(0, 14, 0x3a40, 33000)
	m.At(1, 159)[0], m.At(1, 160)[0] = 0x03, 0x07 // it measures everything
	m.SetWords(2, 128, 80<<8, 0xf600, 75<<8, 0xfb00)
	m.SetWords(2, 176, 50119, 2570, 25119, 5129)
	m.SetWords(2, 192, 44668, 1288, 22387, 2570)
	m.At(0x10, 130)[0] = 1 << 1
	m.SetWords(0x11, 154, 15849, 200, 14125, 17783)
	m.SetWords(0x11, 186, 12589, 0, 6310, 10000)
	return m.Seal()
}
