// Package roce is the backend for the settings that the hosts of a RoCE fabric must agree on.
package roce

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"

	"github.com/rdmastat/rdmastat/internal/host/netdev"
	"github.com/rdmastat/rdmastat/internal/host/vendors"
	"github.com/rdmastat/rdmastat/internal/node"
	"github.com/rdmastat/rdmastat/pkg/collector"
	"github.com/rdmastat/rdmastat/pkg/kernel"
	"github.com/rdmastat/rdmastat/pkg/metric"
)

var errNoPorts = &collector.Gap{What: "no RoCE port", Err: collector.ErrAbsent}

type backend struct {
	host   kernel.Host
	listed bool
	// found says that some device had a RoCE port in this poll.
	found atomic.Bool
}

func newBackend(env *collector.Env) (collector.Backend, error) {
	if err := env.Decode(&struct{}{}); err != nil {
		return nil, err
	}
	return &backend{host: env.Host, listed: env.Listed}, nil
}

func (b *backend) Open(dev *collector.Device) collector.Reader {
	ports := rocePorts(dev)
	if len(ports) == 0 {
		return nil
	}
	return &reader{backend: b, dev: dev, ports: ports, backoffs: map[string]*kernel.Backoff{}}
}

// rocePorts goes by each port's link layer, since one card can have an InfiniBand port too.
func rocePorts(dev *collector.Device) (ports []collector.Port) {
	for _, p := range dev.Ports {
		if p.LinkLayer == collector.Ethernet && p.Role == node.Link && dev.Protocol != "iw" && dev.Protocol != "usnic" {
			ports = append(ports, p)
		}
	}
	return ports
}

func (b *backend) ReadHost(context.Context, *collector.Report) error {
	if b.found.Swap(false) {
		return nil
	}
	return errNoPorts
}

func (*backend) Close() {}

type reader struct {
	*backend
	dev   *collector.Device
	ports []collector.Port
	// backoffs are those of the DCB requests, by netdev.
	backoffs map[string]*kernel.Backoff
}

func (d *reader) Read(context.Context, collector.Stage, *collector.Report) error {
	d.found.Store(true)
	return nil
}

// SlowReadings implements [collector.SlowReader].
func (d *reader) SlowReadings() []collector.SlowReading {
	return []collector.SlowReading{{Name: "settings", Read: func(ctx context.Context, r *collector.Report) error {
		for _, p := range d.ports {
			if fields := d.readPort(ctx, r, p); len(fields) > 0 {
				r.Add(p.Number, measurement.Point(nil, fields...))
			}
		}
		return nil
	}}}
}

func (d *reader) readPort(ctx context.Context, r *collector.Report, p collector.Port) (fields []metric.Field) {
	ok := func(subject string, err error) bool {
		if !isGone(err) {
			r.UnreadableOn(p.Number, subject, err)
		}
		return err == nil
	}
	gids, err := readGIDs(d.host, p.Path)
	if ok(p.Path+"/gids", err) && gids.index.Known {
		fields = append(fields, gidField.Of(gids.index.Value))
	}
	if kind := gids.describe(d.host, p); kind != "" {
		fields = append(fields, gidsField.Of(kind))
	}
	if p.NetdevPath == "" {
		return fields
	}

	var settings []metric.Field
	link := cmp.Or(p.LinkNetdev, p.Netdev)
	mtuFile := netdev.Path(link) + "/mtu"
	mtu, err := d.readMTU(mtuFile)
	hasMTU := ok(mtuFile, err)
	if hasMTU {
		settings = append(settings, mtuField.Of(mtu))
	}
	priorities, err := d.readPriorities(ctx, r, link)
	hasPriorities := ok("DCB of "+link, err)
	settings = append(settings, priorities.fields()...)
	// A digest of what is left would make this port look different from the others.
	if hasMTU && hasPriorities {
		settings = append(settings, settingsField.Of(digest(settings)))
	}
	return append(fields, settings...)
}

// isGone also holds for what a recording lacks, and for a netdev of another network namespace.
func isGone(err error) bool { return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENODEV) }

// readMTU works out what verbs calls the port's active_mtu, which neither sysfs nor netlink shows.
func (d *reader) readMTU(file string) (int64, error) {
	content, err := d.host.ReadFile(file)
	if err != nil {
		return 0, err
	}
	ethernet, err := strconv.ParseInt(strings.TrimSpace(string(content)), 10, 32)
	if err != nil {
		return 0, fmt.Errorf("%.32q is not a number", content)
	}
	for mtu := int64(4096); mtu >= 256; mtu /= 2 {
		if mtu+int64(vendors.RoCEHeaders(d.dev.Driver)) <= ethernet {
			return mtu, nil
		}
	}
	return 0, &collector.Gap{What: fmt.Sprint("no RoCE packet fits in ", ethernet, " bytes"), Remedy: "raise the MTU"}
}

// digest must stay the same from release to release, since a fleet runs several.
func digest(settings []metric.Field) string {
	var words []string
	for _, f := range settings {
		words = append(words, fmt.Sprint(f.Key, "=", f.Value()))
	}
	sum := sha256.Sum256([]byte(strings.Join(words, " ")))
	return hex.EncodeToString(sum[:4])
}
