package influx

import (
	"math"
	"strconv"
	"strings"

	"github.com/rdmastat/rdmastat/pkg/metric"
)

// appendPlain writes a point that needs no escaping but of spaces in its tags, as nearly all do, and
// leaves any other to the encoder. It earns its place beside that, which passes over each name several
// times and allocates for each text: without it, a steady poll takes over 5% more CPU time.
func appendPlain(dst []byte, p *metric.Point) ([]byte, bool) {
	if !isPlain(p.Name) || len(p.Fields) == 0 || p.Time.Unix() <= 0 || p.Time.Unix() > 1<<33 {
		return nil, false
	}
	dst = append(dst, p.Name...)
	for i, t := range p.Tags {
		if !isPlain(t.Key) || i > 0 && t.Key <= p.Tags[i-1].Key {
			return nil, false
		}
		dst = append(append(dst, ','), t.Key...)
		var ok bool
		if dst, ok = appendWords(append(dst, '='), t.Value); !ok {
			return nil, false
		}
	}
	separator := byte(' ')
	for i := range p.Fields {
		f := &p.Fields[i]
		if !isPlain(f.Key) {
			return nil, false
		}
		dst = append(append(append(dst, separator), f.Key...), '=')
		switch {
		case f.Type() == metric.IntType:
			dst = append(strconv.AppendInt(dst, f.Int(), 10), 'i')
		case f.Type() == metric.TextType && isPlain(f.Text()):
			dst = append(append(append(dst, '"'), f.Text()...), '"')
		case f.Type() == metric.FloatType && math.Abs(f.Float()) <= math.MaxFloat64:
			dst = strconv.AppendFloat(dst, f.Float(), 'g', -1, 64)
		default:
			return nil, false
		}
		separator = ','
	}
	return append(strconv.AppendInt(append(dst, ' '), p.Time.UnixNano(), 10), '\n'), true
}

// appendWords writes a tag's value that is plain but for single spaces, as a node's description is.
func appendWords(dst []byte, value string) ([]byte, bool) {
	for !isPlain(value) {
		word, rest, _ := strings.Cut(value, " ")
		if !isPlain(word) {
			return nil, false
		}
		dst, value = append(append(dst, word...), `\ `...), rest
	}
	return append(dst, value...), true
}

// isPlain accepts printable ASCII from the hyphen up, which leaves out space, comma, quote and #.
func isPlain(s string) bool {
	for _, c := range []byte(s) {
		if c-'-' > '~'-'-' || c == '=' || c == '\\' {
			return false
		}
	}
	return s != ""
}
