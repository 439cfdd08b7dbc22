package collector

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/rdmastat/rdmastat/pkg/kernel"
)

const classPath = "/sys/class/infiniband"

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
	// noClass says that the folder itself is missing: ib_core is not loaded.
	noClass bool
	late    bool
	err     error
}

var lateListing = listing{late: true, err: errors.New("cannot list " + classPath + ": no answer in time")}

type listingJob struct {
	job
	result listing
}

// list has one call in flight at most, and does not wait for the same one twice. If it is late, it
// has the entries of the late one before, so that a listing which is always slow still finds devices.
func (c *Collector) list(ctx context.Context) listing {
	j, late := c.listing, lateListing
	if j.running.Load() {
		return late
	}
	if !j.complete {
		late.entries = j.result.entries
	}
	runJobs(ctx, []*job{j.prepare(ctx, c.hostDeadline(), func() { j.result = readListing(c.host) })})
	if !j.seal(0) {
		return late
	}
	return j.result
}

func readListing(host kernel.Host) (l listing) {
	defer func() {
		if cause := recover(); cause != nil {
			l.err = fmt.Errorf("cannot list %s: panic in %s: %v", classPath, panicSite(), cause)
		}
	}()
	entries, err := host.ReadDir(classPath)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return listing{err: fmt.Errorf("cannot list %s: %w", classPath, err)}
	}
	return listing{entries: entries, noClass: err != nil}
}

// discover brings the known devices in line with the host's, reading nothing of any device.
// If the list cannot be read, they stay.
func (c *Collector) discover(ctx context.Context, result *Result) (listed bool) {
	l := c.list(ctx)
	if c.framer.SettleBackend("", kernel.BackendTiming{Late: l.late}).Late && !l.late {
		l = lateListing
	}
	entries := l.entries
	switch {
	case l.late:
		result.Problems = append(result.Problems, newProblem(TimedOut, "", "", "", lateListing.err))
		if entries == nil {
			return false
		}
	case l.err != nil:
		result.Problems = append(result.Problems, newProblem(Failed, "", "", "", l.err))
		return false
	case l.noClass:
		result.Problems = append(result.Problems, newProblem(Absent, "", "", "", c.errNoClass))
	case len(entries) == 0:
		result.Problems = append(result.Problems, newProblem(Absent, "", "", "", errNoDevices))
	}
	changed := c.dropMissing(entries)
	for _, e := range entries {
		if !c.deviceFilter.Pass(e.Name) {
			result.Excluded = append(result.Excluded, e.Name)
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
	for i, t := range c.devices {
		paths[i] = classPath + "/" + t.Name
	}
	c.devicePaths.Store(&paths)
}
