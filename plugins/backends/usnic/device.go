package usnic

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"strconv"

	"github.com/rdmastat/rdmastat/pkg/collector"
	"github.com/rdmastat/rdmastat/pkg/metric"
)

// vic is what one poll found of a device.
type vic struct {
	device *collector.Device
	// groups holds the fields of each queue pair group's summary, by the group's id.
	groups map[int64][]metric.Field
}

type reader struct {
	backend *backend
	dev     *collector.Device
}

func (d *reader) Read(ctx context.Context, stage collector.Stage, r *collector.Report) error {
	if stage != collector.StageCounters {
		return nil
	}
	var fields []metric.Field
	groups, err := d.readGroups(ctx, r)
	if err == nil {
		fields = append(fields, qpsField.Of(int64(len(groups))))
	}
	if err == nil || errors.Is(err, fs.ErrNotExist) {
		d.backend.mu.Lock()
		d.backend.vics[d.dev.Name] = &vic{d.dev, groups}
		d.backend.mu.Unlock()
	}
	unreadable(r, d.dev.Path+"/qpn", err)

	for _, field := range fileFields {
		if ctx.Err() != nil {
			break
		}
		path := d.dev.Path + "/" + field.Key()
		text, err := d.backend.env.Host.ReadFile(path)
		if err == nil {
			var n uint64
			n, err = strconv.ParseUint(string(bytes.TrimSpace(text)), 10, 32)
			if err == nil {
				fields = append(fields, field.Of(int64(n)))
			}
		}
		unreadable(r, path, err)
	}
	r.Add(collector.NoPort, deviceMeasurement.Point(nil, fields...))
	return nil
}

// readGroups goes by qpn/ and not by the flows: it also has the groups that lost theirs in a reset.
func (d *reader) readGroups(ctx context.Context, r *collector.Report) (map[int64][]metric.Field, error) {
	host, directory := d.backend.env.Host, d.dev.Path+"/qpn"
	entries, err := host.ReadDir(directory)
	if err != nil {
		return nil, err
	}
	groups := make(map[int64][]metric.Field, len(entries))
	for _, e := range entries {
		id, err := strconv.ParseInt(e.Name, 10, 64)
		if err != nil || ctx.Err() != nil {
			continue
		}
		path := directory + "/" + e.Name + "/summary"
		summary, err := host.ReadFile(path)
		groups[id] = nil
		if err == nil {
			groups[id], err = parseSummary(summary)
		}
		unreadable(r, path, err)
	}
	return groups, ctx.Err()
}

func (d *reader) Close() {
	d.backend.mu.Lock()
	defer d.backend.mu.Unlock()
	d.backend.open--
}

func unreadable(r *collector.Report, path string, err error) {
	if !errors.Is(err, fs.ErrNotExist) {
		r.Unreadable(path, err)
	}
}
