//go:build linux

package kernel_test

import (
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/influxdata/line-protocol/v2/lineprotocol"
	"github.com/stretchr/testify/require"
)

type (
	tags   = map[string]string
	fields = map[string]any // int64, float64 or string
)

type point struct {
	Name   string
	Tags   tags
	Fields fields
	Time   time.Time
}

type points []point

// parse reads line protocol with InfluxData's parser.
func parse(t *testing.T, text []byte) points {
	t.Helper()
	var all points
	for d := lineprotocol.NewDecoderWithBytes(text); d.Next(); {
		name, err := d.Measurement()
		require.NoError(t, err)
		p := point{Name: string(name), Tags: tags{}, Fields: fields{}}
		for key, value, err := d.NextTag(); key != nil || err != nil; key, value, err = d.NextTag() {
			require.NoError(t, err)
			p.Tags[string(key)] = string(value)
		}
		for key, value, err := d.NextField(); key != nil || err != nil; key, value, err = d.NextField() {
			require.NoError(t, err)
			p.Fields[string(key)] = value.Interface()
		}
		p.Time, err = d.Time(lineprotocol.Nanosecond, time.Time{})
		require.NoError(t, err)
		all = append(all, p)
	}
	return all
}

// where selects a measurement's points by tags written as "key=value".
func (ps points) where(name string, with ...string) points {
	return slices.DeleteFunc(slices.Clone(ps), func(p point) bool {
		return p.Name != name || slices.ContainsFunc(with, func(tag string) bool {
			key, value, _ := strings.Cut(tag, "=")
			return p.Tags[key] != value
		})
	})
}

// one is where for a selection that must be a single point.
func (ps points) one(t *testing.T, name string, with ...string) point {
	t.Helper()
	found := ps.where(name, with...)
	require.Len(t, found, 1, "%s with %q among %v", name, with, ps.where(name))
	return found[0]
}

// values returns the distinct values of a tag, sorted.
func (ps points) values(key string) []string {
	seen := map[string]bool{}
	for _, p := range ps {
		if value, ok := p.Tags[key]; ok {
			seen[value] = true
		}
	}
	return slices.Sorted(maps.Keys(seen))
}

// sum adds up an integer field.
func (ps points) sum(field string) (total int64) {
	for _, p := range ps {
		n, _ := p.Fields[field].(int64)
		total += n
	}
	return total
}

// timeless drops what must differ between two polls of a quiet host, whose kernel may overwrite a line meanwhile.
func (ps points) timeless() points {
	out := slices.DeleteFunc(slices.Clone(ps), func(p point) bool { return p.Name == "rdma_load" || p.Name == "rdma_kernel_log" })
	for i, p := range out {
		out[i].Time, out[i].Fields = time.Time{}, maps.Clone(p.Fields)
		delete(out[i].Fields, "duration_ns")
		delete(out[i].Fields, "since")
		delete(out[i].Fields, "lost_lines")
	}
	return out
}

// status returns what rdma_collector says of a backend.
func (ps points) status(t *testing.T, backend string) any {
	t.Helper()
	return ps.one(t, "rdma_collector", "backend="+backend).Fields["status"]
}
