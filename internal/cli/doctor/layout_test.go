//go:build linux

package doctor_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/rdmastat/rdmastat/internal/testing/fakehost"
)

func TestLayoutsAreExplained(t *testing.T) {
	h := fakehost.New(t.TempDir())
	h.AddSwitchdev("sw", "", "pf0vf0", "p0")
	report := examine(t, h, "")
	assert.Contains(t, report, "layout switchdev, with 2 representors and 1 uplink: port 3 p0")
	assert.NotContains(t, report, "port 1")
	assert.Contains(t, examine(t, h, "representors = false"), "filtered 2 representors remedy set representors = true")

	h = fakehost.New(t.TempDir())
	h.AddSwitchdev("sw", "", "p0", "", "p1")
	assert.Contains(t, examine(t, h, ""), "2 uplinks: port 2 p0, port 4 p1. They share their counters")
	assert.Contains(t, examine(t, h, `backends = ["sysfs"]`), "absent the uplinks: the device has the ports of several")

	h = fakehost.New(t.TempDir())
	h.Add("ib", fakehost.MLX5()).AddSMI("smi", 4)
	d := h.Add("lag", fakehost.MLX5RoCE("eth0"))
	d.Set("ports/1/gid_attrs/ndevs/0", "bond0")
	h.AddNetdev(d.PCIPath, "eth0", 200_000)
	h.AddNetdev(d.Function(1), "eth1", 200_000)
	h.AddBond("bond0", "active-backup 1", -1, "eth0", "eth1")
	h.SetLink("eth1", -1)
	report = examine(t, h, "")
	assert.Contains(t, report, "layout 4 planes of the link of ib,")
	assert.Contains(t, report, "layout port 1 is the active-backup bond bond0, of eth0, eth1 (down)")
	assert.Contains(t, report, "port 1 rate_bits_per_second and utilization: bond0 tells no speed")
}
