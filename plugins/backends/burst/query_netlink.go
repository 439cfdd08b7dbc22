package burst

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/rdmastat/rdmastat/internal/host/nldev"
	"github.com/rdmastat/rdmastat/internal/host/vendors"
	"github.com/rdmastat/rdmastat/internal/schema"
	"github.com/rdmastat/rdmastat/pkg/collector"
)

var errInvisible = errors.New("netlink does not show this device")

// statQuery reads hardware counters with STAT_GET, which asks the driver every time. Their files
// in sysfs give the same answer for as long as its cache lives, and would show a burst at each renewal.
type statQuery struct {
	client *nldev.Client
	device nldev.Device
	port   uint32

	found []schema.TrafficField
	terms [sampled][]string // the counters that add up to each field
	reply []nldev.Count
}

// openStat returns nil without an error if the port has none of the sources.
func openStat(env *collector.Env, dev *collector.Device, p collector.Port, mappings []vendors.Mapping) (
	*statQuery, error,
) {
	conn, err := env.Host.DialRDMA()
	if err != nil {
		return nil, errNoNetlink(fmt.Errorf("no socket: %w", err))
	}
	q := &statQuery{client: nldev.NewClient(conn), port: uint32(p.Number)}
	defer q.close()
	if q.device, err = find(q.client, dev); err == nil {
		err = q.read(new(counts))
	}
	if err != nil {
		return nil, errNoNetlink(err)
	}

	lacks := func(name string) bool { return q.index(name) < 0 || !env.WantsCounter(name) }
	for _, m := range mappings {
		for _, source := range m.Sources {
			if added, _ := vendors.Terms(source); !slices.ContainsFunc(added, lacks) {
				q.found, q.terms[m.Field] = append(q.found, m.Field), added
				break
			}
		}
	}
	if len(q.found) == 0 {
		return nil, nil
	}
	return q, nil
}

func errNoNetlink(cause error) error {
	return &collector.Gap{
		Code:   collector.CodeUnsupported,
		What:   "only netlink gives its hardware counters without the kernel's cache: " + cause.Error(),
		Remedy: "run rdmastat in the device's network namespace, and allow it AF_NETLINK sockets",
		Err:    cause,
	}
}

func find(client *nldev.Client, dev *collector.Device) (nldev.Device, error) {
	listed, err := client.Devices()
	if err != nil {
		return nldev.Device{}, fmt.Errorf("GET: %w", err)
	}
	// With host_sys pointing elsewhere, the same name can be another device.
	guid, guidErr := strconv.ParseUint(strings.ReplaceAll(dev.NodeGUID, ":", ""), 16, 64)
	for _, d := range listed {
		if d.Name == dev.Name && (guidErr != nil || d.NodeGUID == 0 || d.NodeGUID == guid) {
			return d, nil
		}
	}
	return nldev.Device{}, errInvisible
}

func (q *statQuery) index(name string) int {
	return slices.IndexFunc(q.reply, func(c nldev.Count) bool { return c.Name == name })
}

func (q *statQuery) fields() []schema.TrafficField { return q.found }

func (q *statQuery) read(into *counts) (err error) {
	defer q.close() // an open socket would keep ib_core from being unloaded
	if q.reply, err = q.client.PortCounters(q.reply[:0], q.device, q.port); err != nil {
		return fmt.Errorf("STAT_GET: %w", err)
	}
	for _, field := range q.found {
		into[field] = 0
		for _, name := range q.terms[field] {
			i := q.index(name)
			if i < 0 {
				return fmt.Errorf("STAT_GET no longer gives %s", name)
			}
			into[field] += q.reply[i].Value
		}
	}
	return nil
}

func (q *statQuery) close() {
	_ = q.client.Close() // nothing is lost with a socket that only reads
}
