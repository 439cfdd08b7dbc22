package rig

import (
	"slices"
	"testing"
	"time"

	"github.com/influxdata/line-protocol/v2/lineprotocol"
	"github.com/stretchr/testify/require"
)

// Point is a line of output, as InfluxData's own parser reads it.
type Point struct {
	Name   string
	Tags   map[string]string
	Fields map[string]any
	Time   int64
}

// Parse reads line protocol. Given any names, it keeps only those measurements.
func Parse(t testing.TB, lines string, names ...string) []Point {
	t.Helper()
	var points []Point
	for d := lineprotocol.NewDecoderWithBytes([]byte(lines)); d.Next(); {
		name, err := d.Measurement()
		require.NoError(t, err)
		p := Point{Name: string(name), Tags: map[string]string{}, Fields: map[string]any{}}
		for {
			key, value, err := d.NextTag()
			require.NoError(t, err)
			if key == nil {
				break
			}
			p.Tags[string(key)] = string(value)
		}
		for {
			key, value, err := d.NextField()
			require.NoError(t, err)
			if key == nil {
				break
			}
			p.Fields[string(key)] = value.Interface()
		}
		at, err := d.Time(lineprotocol.Nanosecond, time.Time{})
		require.NoError(t, err)
		p.Time = at.UnixNano()
		if len(names) == 0 || slices.Contains(names, p.Name) {
			points = append(points, p)
		}
	}
	return points
}

// Times returns the distinct timestamps of points, in order.
func Times(points []Point) []int64 {
	var times []int64
	for _, p := range points {
		times = append(times, p.Time)
	}
	slices.Sort(times)
	return slices.Compact(times)
}
