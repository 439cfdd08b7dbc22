package influxdb

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/influxdata/line-protocol/v2/lineprotocol"

	"github.com/rdmastat/rdmastat/pkg/metric"
	"github.com/rdmastat/rdmastat/plugins/outputs"
)

// maxColumns is what InfluxDB 3 Core allows in a table, and Enterprise by default.
const maxColumns = 500

func columnRemedy(measurements []string) string {
	return fmt.Sprintf("narrow %s with the input's counter_include or counter_exclude, "+
		"or leave it out with namedrop; a table keeps every column that any host ever wrote, "+
		"so a full one must also be deleted or its limit raised",
		strings.Join(measurements, " and "))
}

// measurementsAtFault returns those of the lines that the server names, or else those of all.
func (r reply) measurementsAtFault(lines []byte) []string {
	named, found := r.named(countLines(lines)), map[string]bool{}
	for i, line := range slices.Collect(bytes.Lines(lines)) {
		if len(named) == 0 || named[i+1] {
			decoder := lineprotocol.NewDecoderWithBytes(line)
			decoder.Next()
			name, _ := decoder.Measurement()
			found[string(name)] = true
		}
	}
	return slices.Sorted(maps.Keys(found))
}

// CheckLimits names the measurements that this host alone makes too wide for InfluxDB 3.
func (s *sender) CheckLimits(ctx context.Context, batch metric.Batch) error {
	var errs []error
	columns := columnsOf(batch)
	for _, name := range slices.Sorted(maps.Keys(columns)) {
		if len(columns[name]) > maxColumns {
			errs = append(errs, &outputs.RemedyError{
				Err: fmt.Errorf("%s has %d columns on this host, and by default InfluxDB 3 allows %d in a table",
					name, len(columns[name]), maxColumns),
				Remedy: columnRemedy([]string{name}),
			})
		}
	}
	if len(errs) == 0 || !s.isVersion3(ctx) {
		return nil
	}
	return errors.Join(errs...)
}

func columnsOf(batch metric.Batch) map[string]map[string]bool {
	columns := map[string]map[string]bool{}
	for _, p := range slices.Concat(batch.Points, batch.Standing) {
		if columns[p.Name] == nil {
			columns[p.Name] = map[string]bool{"time": true}
		}
		for _, tag := range p.Tags {
			columns[p.Name][tag.Key] = true
		}
		for _, field := range p.Fields {
			columns[p.Name][field.Key] = true
		}
	}
	return columns
}

// isVersion3 knows InfluxDB 3, on any of its paths, by its answer to a trial write.
func (s *sender) isVersion3(ctx context.Context) bool {
	trial, err := s.encode([]byte(trialWrite))
	if err != nil {
		return false
	}
	for _, server := range s.servers {
		r, err := s.postLines(ctx, server, trial)
		if err == nil && r.refusedAsNotText() {
			return true
		}
	}
	return false
}
