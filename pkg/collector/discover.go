package collector

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/rdmastat/rdmastat/pkg/kernel"
)

const classPath = "/sys/class/infiniband"

var errNoDevices = errors.New("no RDMA device in " + classPath)

// list returns the host's devices. A host without the folder has none: ib_core is not loaded.
func (c *Collector) list() ([]kernel.Entry, error) {
	entries, err := c.host.ReadDir(classPath)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("cannot list %s: %w", classPath, err)
	}
	return entries, nil
}

// discover brings the tracked devices in line with the host's, reading nothing of any device.
// If the list cannot be read, they stay.
func (c *Collector) discover(result *Result) {
	entries, err := c.list()
	switch {
	case err != nil:
		result.Problems = append(result.Problems, Problem{Cause: Failed, Err: err})
		return
	case len(entries) == 0:
		result.Problems = append(result.Problems, Problem{Cause: Absent, Err: errNoDevices})
	}
	changed := c.dropMissing(entries)
	for _, e := range entries {
		if !c.deviceFilter.Pass(e.Name) {
			result.Excluded = append(result.Excluded, e.Name)
		} else if i, ok := c.find(e.Name); !ok {
			t := &deviceState{Entry: e, tags: c.tagger.forDevice(&Device{Name: e.Name})}
			c.devices, changed = slices.Insert(c.devices, i, t), true
		}
	}
	if changed {
		c.publishDevices()
	}
}

// confirm drops the devices that went away during their readings.
func (c *Collector) confirm() {
	if !slices.ContainsFunc(c.devices, (*deviceState).mayHaveVanished) {
		return
	}
	if entries, err := c.list(); err == nil && c.dropMissing(entries) {
		c.publishDevices()
	}
}

func (c *Collector) dropMissing(entries []kernel.Entry) (dropped bool) {
	c.devices = slices.DeleteFunc(c.devices, func(t *deviceState) bool {
		i, ok := slices.BinarySearchFunc(entries, t.Name, func(e kernel.Entry, name string) int { return cmp.Compare(e.Name, name) })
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
	return slices.BinarySearchFunc(c.devices, name, func(t *deviceState, name string) int { return cmp.Compare(t.Name, name) })
}

func (c *Collector) publishDevices() {
	paths := make([]string, len(c.devices))
	for i, t := range c.devices {
		paths[i] = classPath + "/" + t.Name
	}
	c.devicePaths.Store(&paths)
}
