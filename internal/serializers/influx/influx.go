// Package influx writes points as InfluxDB line protocol.
//
// It writes the same bytes as InfluxData's encoder. That passes over each name several times, and so
// takes twice as long: see BenchmarkAppend.
package influx

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/rdmastat/rdmastat/pkg/metric"
)

// The characters that take a backslash.
const (
	inMeasurement = ", "
	inKeyOrTag    = ", ="
)

var (
	minTime, maxTime = time.Unix(0, math.MinInt64), time.Unix(0, math.MaxInt64)

	textEscaper = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`, "\r", `\r`, "\t", `\t`)
)

// Append adds one line per point to dst, with nanosecond timestamps. A point that line
// protocol cannot hold is left out and named in the error; all others are still written.
func Append(dst []byte, points []metric.Point) ([]byte, error) {
	var errs []error
	for i := range points {
		longer, err := appendPoint(dst, &points[i])
		if err != nil {
			errs = append(errs, fmt.Errorf("point of %q: %w", points[i].Name, err))
			continue
		}
		dst = longer
	}
	return dst, errors.Join(errs...)
}

func appendPoint(dst []byte, p *metric.Point) ([]byte, error) {
	dst, ok := appendName(dst, p.Name, inMeasurement)
	if !ok {
		return nil, errors.New("invalid measurement")
	}
	dst, err := appendTags(dst, p.Tags)
	if err != nil {
		return nil, err
	}
	if dst, err = appendFields(dst, p.Fields); err != nil {
		return nil, err
	}
	switch {
	case p.Time.IsZero():
	case p.Time.Before(minTime) || p.Time.After(maxTime):
		return nil, fmt.Errorf("timestamp %s is out of range", p.Time.Format(time.RFC3339))
	default:
		dst = strconv.AppendInt(append(dst, ' '), p.Time.UnixNano(), 10)
	}
	return append(dst, '\n'), nil
}

func appendTags(dst []byte, tags []metric.Tag) ([]byte, error) {
	for i, t := range tags {
		var keyOK, valueOK bool
		dst, keyOK = appendName(append(dst, ','), t.Key, inKeyOrTag)
		dst, valueOK = appendName(append(dst, '='), t.Value, inKeyOrTag)
		switch {
		case !keyOK || !valueOK:
			return nil, fmt.Errorf("invalid tag %q=%q", t.Key, t.Value)
		case i > 0 && t.Key <= tags[i-1].Key:
			return nil, fmt.Errorf("tag %q is repeated or out of order", t.Key)
		}
	}
	return dst, nil
}

// appendFields leaves out the values that the format lacks: NaN, the infinities and text that is not UTF-8.
func appendFields(dst []byte, fields []metric.Field) ([]byte, error) {
	separator := byte(' ')
	for i := range fields {
		f := &fields[i]
		longer, keyOK := appendName(append(dst, separator), f.Key, inKeyOrTag)
		longer = append(longer, '=')
		switch {
		case f.Type() == metric.IntType:
			longer = append(strconv.AppendInt(longer, f.Int(), 10), 'i')
		case f.Type() == metric.FloatType && math.Abs(f.Float()) <= math.MaxFloat64:
			longer = strconv.AppendFloat(longer, f.Float(), 'g', -1, 64)
		case f.Type() == metric.TextType && utf8.ValidString(f.Text()):
			longer = append(append(append(longer, '"'), textEscaper.Replace(f.Text())...), '"')
		default:
			continue
		}
		if !keyOK {
			return nil, fmt.Errorf("invalid field key %q", f.Key)
		}
		dst, separator = longer, ','
	}
	if separator == ' ' {
		return nil, errors.New("no field can be written")
	}
	return dst, nil
}

// appendName writes a measurement, a key or a tag's value, and reports whether the format can hold it.
func appendName(dst []byte, name, escaped string) ([]byte, bool) {
	if isPlain(name) {
		return append(dst, name...), name != ""
	}
	for _, c := range []byte(name) {
		if c < ' ' || c == 0x7f {
			return dst, false
		}
		if strings.IndexByte(escaped, c) >= 0 {
			dst = append(dst, '\\')
		}
		dst = append(dst, c)
	}
	// A backslash at the end would escape the separator.
	return dst, utf8.ValidString(name) && !strings.HasSuffix(name, `\`)
}

// isPlain accepts printable ASCII from the hyphen up, which leaves out the space and the comma.
func isPlain(s string) bool {
	for _, c := range []byte(s) {
		if c-'-' > '~'-'-' || c == '=' || c == '\\' {
			return false
		}
	}
	return true
}
