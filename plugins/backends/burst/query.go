package burst

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"strconv"
	"strings"

	"github.com/rdmastat/rdmastat/internal/host/vendors"
	"github.com/rdmastat/rdmastat/internal/node"
	"github.com/rdmastat/rdmastat/internal/schema"
	"github.com/rdmastat/rdmastat/pkg/collector"
	"github.com/rdmastat/rdmastat/pkg/kernel"
)

// sampled is the number of fields of rdma_traffic that are sampled. They are its first.
const sampled = schema.TxPackets + 1

// counts are bytes and packets, by field.
type counts [sampled]uint64

// query is one driver call. None takes RTNL: a file of counters/ is the driver's process_mad, and
// STAT_GET its get_hw_stats.
type query interface {
	fields() []schema.TrafficField
	// read sets those fields.
	read(into *counts) error
	close()
}

var (
	errNoCounters = &collector.Gap{
		Code: collector.CodeUnsupported,
		What: "the port has no counter of bytes or packets that matches the filters",
	}
	errSharedCounters = &collector.Gap{
		Code: collector.CodeUnsupported,
		What: "the device's counters do not tell its uplinks apart",
	}
)

// openQueries finds the counters that feed a port's bytes and packets, and has read each of them once.
func openQueries(env *collector.Env, dev *collector.Device, p collector.Port) (queries []query, err error) {
	if _, known := dev.Uplink(); dev.Layout == node.Switchdev && !known {
		return nil, errSharedCounters
	}
	driver := vendors.Lookup(dev.Driver)
	var hardware []vendors.Mapping
	for _, m := range driver.Mappings() {
		if m.Field >= sampled {
			continue
		}
		if !strings.HasPrefix(m.Sources[0], vendors.Standard) {
			hardware = append(hardware, m)
		} else if q, openErr := openFile(env, driver, p, m); q != nil {
			queries = append(queries, q)
		} else if err == nil {
			err = openErr
		}
	}
	if err == nil && len(hardware) > 0 {
		var q *statQuery
		if q, err = openStat(env, dev, p, hardware); q != nil {
			queries = append(queries, q)
		}
	}
	if err == nil && len(queries) == 0 {
		err = errNoCounters
	}
	if err != nil {
		closeAll(queries)
		return nil, err
	}
	return queries, nil
}

func closeAll(queries []query) {
	for _, q := range queries {
		q.close()
	}
}

// fileQuery reads a file of counters/, which the kernel does not cache.
type fileQuery struct {
	field          [1]schema.TrafficField
	name           string
	file           kernel.File
	scale, ceiling uint64
	buf            [128]byte
}

// openFile returns nil without an error if the port has no such file, or the filters keep it out.
func openFile(env *collector.Env, driver vendors.Driver, p collector.Port, m vendors.Mapping) (*fileQuery, error) {
	source := m.Sources[0]
	name := strings.TrimPrefix(source, vendors.Standard)
	if !env.WantsCounter(name) {
		return nil, nil
	}
	// Old OFED has 64-bit twins of the 32-bit traffic counters.
	for _, path := range []string{"counters_ext/" + name + "_64", source} {
		q := &fileQuery{
			field: [...]schema.TrafficField{m.Field}, name: path, file: env.Host.Keep(p.Path + "/" + path),
			scale: driver.Scale(source), ceiling: driver.Ceiling(name, path != source),
		}
		err := q.read(new(counts))
		if err == nil {
			return q, nil
		}
		q.close()
		if !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	return nil, nil
}

func (q *fileQuery) fields() []schema.TrafficField { return q.field[:] }

func (q *fileQuery) read(into *counts) error {
	content, err := q.file.Read(q.buf[:])
	if err != nil {
		return fmt.Errorf("%s: %w", q.name, err)
	}
	n, err := strconv.ParseUint(string(bytes.TrimSpace(content)), 10, 64)
	switch {
	case err != nil:
		return fmt.Errorf("%s contains %q, not a count", q.name, bytes.TrimSpace(content))
	case n == q.ceiling && n != 0:
		return &collector.Gap{Code: node.CodeUnreadable, What: q.name + " is stuck at its maximum, and would look idle"}
	}
	into[q.field[0]] = n * q.scale
	return nil
}

func (q *fileQuery) close() { q.file.Close() }
