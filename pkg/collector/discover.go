package collector

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/rdmastat/rdmastat/internal/guard"
	"github.com/rdmastat/rdmastat/internal/identity"
	"github.com/rdmastat/rdmastat/internal/node"
	"github.com/rdmastat/rdmastat/internal/polling"
	"github.com/rdmastat/rdmastat/pkg/kernel"
)

const classPath = identity.ClassPath

var errNoDevices = &Gap{
	Code: CodeNotLoaded,
	What: "no RDMA device in " + classPath,
	Remedy: "load the card's RDMA driver, such as mlx5_ib, bnxt_re or irdma (lspci -k names the card). " +
		"In exclusive netns mode, run rdmastat where the devices are",
}

func newErrNoClass(hostSys string) error {
	return &Gap{
		Code: CodeNotLoaded,
		What: errNoDevices.What,
		Remedy: "load ib_core and the card's RDMA driver, such as mlx5_ib. " +
			fmt.Sprintf("In a container, mount the host's /sys and name it in host_sys, which is now %q", hostSys),
	}
}

// listing is the host's devices, or why they are not known.
type listing struct {
	entries []kernel.Entry
	// noClass says that the directory itself is missing: ib_core is not loaded.
	noClass bool
	late    bool
	err     error
}

var lateListing = listing{late: true, err: errors.New("cannot list " + classPath + ": no answer in time")}

// lister has one listing in flight at most.
type lister struct {
	call   *guard.Call
	result listing // the call's
	late   bool
}

// list does not wait for the same call twice. If it is late, it has the entries of the late one
// before, so that a listing which is always slow still finds devices.
func (c *Collector) list(ctx context.Context) listing {
	l, late := c.lister, lateListing
	if l.call.Running() {
		return late
	}
	if l.late {
		late.entries = l.result.entries
	}
	l.result = listing{}
	l.call = guard.NewCall(ctx, c.hostDeadline(), func(context.Context) (err error) {
		l.result.entries, err = c.host.ReadDir(classPath)
		return err
	})
	guard.RunAll(ctx, []*guard.Call{l.call})
	l.late = !l.call.Abandon()
	switch err := l.call.Err(); {
	case l.late:
		return late
	case errors.Is(err, fs.ErrNotExist):
		return listing{noClass: true}
	case err != nil:
		return listing{err: fmt.Errorf("cannot list %s: %w", classPath, err)}
	}
	return l.result
}

// discover brings the known devices in line with the host's, reading nothing of any device.
// If the list cannot be read, they stay.
func (c *Collector) discover(ctx context.Context, s *node.Snapshot) (listed bool) {
	l := c.list(ctx)
	if c.framer.SettleBackend("", polling.BackendTiming{Late: l.late}).Late && !l.late {
		l = lateListing
	}
	entries := l.entries
	switch {
	case l.late:
		s.Problems = append(s.Problems, node.NewProblem(node.TimedOut, "", "", "", lateListing.err))
		if entries == nil {
			return false
		}
	case l.err != nil:
		s.Problems = append(s.Problems, node.NewProblem(node.Failed, "", "", "", l.err))
		return false
	case l.noClass:
		s.Problems = append(s.Problems, node.NewProblem(node.Absent, "", "", "", c.errNoClass))
	case len(entries) == 0:
		s.Problems = append(s.Problems, node.NewProblem(node.Absent, "", "", "", errNoDevices))
	}
	changed := c.dropMissing(entries)
	for _, e := range entries {
		if !c.deviceFilter.Pass(e.Name) {
			s.Excluded = append(s.Excluded, e.Name)
		} else if i, ok := c.find(e.Name); !ok {
			c.devices, changed = slices.Insert(c.devices, i, c.newDeviceState(e)), true
		}
	}
	if changed {
		c.publishDevices()
	}
	return !l.late
}

// confirm drops the devices that went away during their readings.
func (c *Collector) confirm(ctx context.Context) {
	if !slices.ContainsFunc(c.devices, (*deviceState).mayHaveVanished) {
		return
	}
	l := c.list(ctx)
	if l.err == nil && c.dropMissing(l.entries) {
		c.publishDevices()
	}
}

func (c *Collector) dropMissing(entries []kernel.Entry) (dropped bool) {
	c.devices = slices.DeleteFunc(c.devices, func(t *deviceState) bool {
		i, ok := slices.BinarySearchFunc(entries, t.Name, func(e kernel.Entry, name string) int {
			return cmp.Compare(e.Name, name)
		})
		if ok && entries[i] == t.Entry {
			return false
		}
		t.close()
		dropped = true
		return true
	})
	return dropped
}

func (c *Collector) find(name string) (int, bool) {
	return slices.BinarySearchFunc(c.devices, name, func(t *deviceState, name string) int {
		return cmp.Compare(t.Name, name)
	})
}

func (c *Collector) publishDevices() {
	paths := make([]string, len(c.devices))
	c.entries = make([]kernel.Entry, len(c.devices))
	for i, t := range c.devices {
		paths[i], c.entries[i] = classPath+"/"+t.Name, t.Entry
	}
	c.devicePaths.Store(&paths)
}
