// Package influx writes points as InfluxDB line protocol.
package influx

import (
	"errors"
	"fmt"

	"github.com/influxdata/line-protocol/v2/lineprotocol"

	"github.com/rdmastat/rdmastat/pkg/metric"
)

// Append adds one line per point to dst, with nanosecond timestamps. A point that line
// protocol cannot hold is left out and named in the error; all others are still written.
func Append(dst []byte, points []metric.Point) ([]byte, error) {
	var (
		enc  lineprotocol.Encoder
		errs []error
	)
	for i := range points {
		p := &points[i]
		if line, ok := appendPlain(dst, p); ok {
			dst = line
			continue
		}
		// Each line gets its own start, so that a refused one leaves no trace.
		enc.SetBuffer(dst[len(dst):])
		encode(&enc, p)
		if err := enc.Err(); err != nil {
			errs = append(errs, fmt.Errorf("point of %q: %w", p.Name, err))
			enc.ClearErr()
			continue
		}
		dst = append(dst, enc.Bytes()...)
	}
	return dst, errors.Join(errs...)
}

func encode(enc *lineprotocol.Encoder, p *metric.Point) {
	enc.StartLine(p.Name)
	for _, t := range p.Tags {
		enc.AddTag(t.Key, t.Value)
	}
	for _, f := range p.Fields {
		if v, ok := value(f); ok {
			enc.AddField(f.Key, v)
		}
	}
	enc.EndLine(p.Time)
}

// value refuses NaN and the infinities, which the format lacks.
func value(f metric.Field) (lineprotocol.Value, bool) {
	switch f.Type() {
	case metric.FloatType:
		return lineprotocol.FloatValue(f.Float())
	case metric.TextType:
		return lineprotocol.StringValue(f.Text())
	default:
		return lineprotocol.IntValue(f.Int()), true
	}
}
