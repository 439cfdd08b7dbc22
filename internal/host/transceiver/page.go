package transceiver

import (
	"encoding/binary"
	"fmt"
	"strings"
)

// upperPage is both the offset and the length of an upper page.
const upperPage = 128

func wholePage(number uint8) Span { return between(number, upperPage, 2*upperPage-1) }

// between returns the span from first to last, as the standards write them.
func between(number uint8, first, last int) Span {
	return Span{Page: number, Offset: first, Length: last - first + 1}
}

func (s Span) name() string {
	if s.Diagnostics {
		return "the memory at A2h"
	}
	return fmt.Sprintf("page %02Xh", s.Page)
}

// page is a span that was read whole. Its methods take the offsets of the standards.
type page struct {
	Span
	data []byte
}

func (memory Memory) read(s Span) (page, error) {
	data, err := memory(s)
	if err != nil {
		return page{}, err
	}
	if len(data) != s.Length {
		return page{}, fmt.Errorf("%s is %w: it has %d of %d bytes", s.name(), ErrGarbled, len(data), s.Length)
	}
	return page{s, data}, nil
}

func (p page) from(offset int) []byte   { return p.data[offset-p.Offset:] }
func (p page) byte(offset int) byte     { return p.from(offset)[0] }
func (p page) bit(offset, bit int) bool { return p.byte(offset)>>bit&1 == 1 }
func (p page) word(offset int) uint16   { return binary.BigEndian.Uint16(p.from(offset)) }

func (p page) text(offset, length int) string {
	return strings.Trim(string(p.from(offset)[:length]), " \x00")
}

// words returns n of them, such as one for each lane.
func (p page) words(offset, n int) []uint16 {
	words := make([]uint16, n)
	for i := range words {
		words[i] = p.word(offset + 2*i)
	}
	return words
}

// check compares the byte at sum with those from first up to it.
func (p page) check(first, sum int) error {
	var total byte
	for _, b := range p.from(first)[:sum-first] {
		total += b
	}
	if total != p.byte(sum) {
		return fmt.Errorf("%s is %w: its checksum is wrong", p.name(), ErrGarbled)
	}
	return nil
}
