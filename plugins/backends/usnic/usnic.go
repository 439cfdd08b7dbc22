// Package usnic is the backend for Cisco's usNIC: the flows in debugfs, joined to their devices
// and queue pair groups in sysfs. Only debugfs needs root.
package usnic

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"sync"
	"syscall"

	"github.com/rdmastat/rdmastat/internal/node"
	"github.com/rdmastat/rdmastat/pkg/collector"
	"github.com/rdmastat/rdmastat/pkg/metric"
)

const (
	debugPath  = "/sys/kernel/debug/usnic_verbs"
	flowsPath  = debugPath + "/flows"
	modulePath = "/sys/module/usnic_verbs"
)

var (
	errNotLoaded = &collector.Gap{
		Code:   collector.CodeNotLoaded,
		What:   "no " + debugPath + "; usnic_verbs is not loaded, or debugfs is not mounted",
		Remedy: "only for a Cisco VIC: modprobe usnic_verbs, and mount debugfs at /sys/kernel/debug",
		Err:    collector.ErrAbsent,
	}
	errNotMounted = &collector.Gap{
		Code:   node.CodeNotMounted,
		What:   "usNIC flows are left out",
		Remedy: "mount debugfs at /sys/kernel/debug to get them",
	}
	errDenied = &collector.Gap{
		What:   debugPath + ": permission denied, so usNIC flows are left out",
		Remedy: "run as root or with CAP_DAC_READ_SEARCH, or add the systemd drop-in usnic.conf",
		Err:    fs.ErrPermission,
	}
)

type backend struct {
	env *collector.Env
	// doubted is the last join's. Only ReadHost uses it.
	doubted map[groupID]bool

	mu   sync.Mutex
	open int             // readers
	vics map[string]*vic // those read in this poll, by device
}

func newBackend(env *collector.Env) (collector.Backend, error) {
	return &backend{env: env, vics: map[string]*vic{}}, env.Decode(&struct{}{})
}

func (b *backend) Open(dev *collector.Device) collector.Reader {
	if dev.Driver != "usnic" {
		return nil
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.open++
	return &reader{b, dev}
}

func (*backend) Close() {}

// takeVICs returns what this poll's readers found, and how many readers there are.
func (b *backend) takeVICs() (vics []*vic, open int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.vics) > 0 {
		vics = slices.Collect(maps.Values(b.vics))
		clear(b.vics)
	}
	return vics, b.open
}

func (b *backend) ReadHost(ctx context.Context, r *collector.Report) error {
	host := b.env.Host
	vics, open := b.takeVICs()
	entries, err := host.ReadDir(flowsPath)
	if err != nil {
		return b.explain(r, err, open > 0)
	}

	var flows []flow
	count := len(entries)
	for _, e := range entries {
		if ctx.Err() != nil {
			return ctx.Err()
		}
		path := flowsPath + "/" + e.Name
		line, err := host.ReadFile(path)
		// A flow that ends gives ENOENT on open and EIO on read.
		if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.EIO) {
			count--
			continue
		}
		var f flow
		if err == nil {
			f, err = parseFlow(e.Name, line)
		}
		if err != nil {
			r.Unreadable(path, err)
			continue
		}
		flows = append(flows, f)
	}

	info, err := host.ReadFile(debugPath + "/build-info")
	r.Unreadable(debugPath+"/build-info", err)
	version, date := parseBuildInfo(info)
	summary := hostMeasurement.Point([]metric.Tag{{Key: versionTag, Value: version}}, flowsField.Of(int64(count)))
	if date != "" {
		summary.Fields = append(summary.Fields, buildDateField.Of(date))
	}
	r.Add(collector.NoPort, summary)

	partial := len(vics) < open || len(flows) > 0 && b.filtersDevices()
	b.doubted = joiner{env: b.env, vics: vics, partial: partial, doubted: b.doubted}.join(flows)
	for _, f := range flows {
		r.Add(collector.NoPort, f.point())
	}
	return nil
}

// filtersDevices reports whether the filters keep out any device. It is never opened, so it may be a VIC.
func (b *backend) filtersDevices() bool {
	all, _ := b.env.Host.ReadDir("/sys/class/infiniband")
	return len(all) > len(b.env.DevicePaths())
}

// explain tells why debugfs gave nothing. It is closed to users on every host, so that is
// only a denial where there is a usNIC driver to be denied.
func (b *backend) explain(r *collector.Report, err error, hasDevices bool) error {
	switch {
	case errors.Is(err, fs.ErrNotExist):
		if hasDevices {
			r.Notice(debugPath, errNotMounted)
		}
		return errNotLoaded
	case !errors.Is(err, fs.ErrPermission):
		return fmt.Errorf("%s: %w", flowsPath, err)
	case hasDevices:
		return errDenied
	}
	if _, err := b.env.Host.ReadDir(modulePath); err == nil {
		return errDenied
	}
	return errNotLoaded
}
