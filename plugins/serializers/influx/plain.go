package influx

import (
	"strconv"

	"github.com/rdmastat/rdmastat/pkg/metric"
)

// appendPlain writes a point of integers whose names need no escaping, as nearly all are, and leaves
// any other to the encoder. It earns its place beside that, which passes over each name several times:
// without it, BenchmarkSteadyPoll in pkg/collector runs 22% more instructions in user space, and
// takes about 5% more CPU time with the kernel's share.
func appendPlain(dst []byte, p *metric.Point) ([]byte, bool) {
	if !isPlain(p.Name) || len(p.Fields) == 0 || p.Time.Unix() <= 0 || p.Time.Unix() > 1<<33 {
		return nil, false
	}
	dst = append(dst, p.Name...)
	for i, t := range p.Tags {
		if !isPlain(t.Key) || !isPlain(t.Value) || i > 0 && t.Key <= p.Tags[i-1].Key {
			return nil, false
		}
		dst = append(append(dst, ','), t.Key...)
		dst = append(append(dst, '='), t.Value...)
	}
	separator := byte(' ')
	for i := range p.Fields {
		f := &p.Fields[i]
		if f.Type() != metric.IntType || !isPlain(f.Key) {
			return nil, false
		}
		dst = append(append(dst, separator), f.Key...)
		dst = append(strconv.AppendInt(append(dst, '='), f.Int(), 10), 'i')
		separator = ','
	}
	return append(strconv.AppendInt(append(dst, ' '), p.Time.UnixNano(), 10), '\n'), true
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
