// Package json writes points in the shape of Telegraf's JSON serializer, one object a line.
package json

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/rdmastat/rdmastat/pkg/metric"
)

type object struct {
	Fields    map[string]any    `json:"fields"`
	Name      string            `json:"name"`
	Tags      map[string]string `json:"tags"`
	Timestamp int64             `json:"timestamp"`
}

// Append adds one line per point to dst, with timestamps counted in the given unit.
// Like Telegraf, it leaves out fields that are NaN or infinite.
func Append(dst []byte, points []metric.Point, unit time.Duration) ([]byte, error) {
	if unit <= 0 {
		return dst, fmt.Errorf("timestamp unit %v is not positive", unit)
	}
	var errs []error
	buf := bytes.NewBuffer(dst)
	enc := json.NewEncoder(buf)
	for _, p := range points {
		if err := enc.Encode(newObject(p, unit)); err != nil {
			errs = append(errs, fmt.Errorf("point of %q: %w", p.Name, err))
		}
	}
	return buf.Bytes(), errors.Join(errs...)
}

func newObject(p metric.Point, unit time.Duration) object {
	o := object{
		Fields:    make(map[string]any, len(p.Fields)),
		Name:      p.Name,
		Tags:      make(map[string]string, len(p.Tags)),
		Timestamp: p.Time.UnixNano() / int64(unit),
	}
	for _, t := range p.Tags {
		o.Tags[t.Key] = t.Value
	}
	for _, f := range p.Fields {
		v := f.Float()
		if !math.IsNaN(v) && !math.IsInf(v, 0) {
			o.Fields[f.Key] = f.Value()
		}
	}
	return o
}
