//go:build linux

package kernel_test

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rdmastat/rdmastat/internal/monitor"
	"github.com/rdmastat/rdmastat/internal/testing/testenv/guest"
)

// assertShowsThePresent checks a poll against the devices that the kernel has now.
func assertShowsThePresent(t *testing.T, all points) {
	t.Helper()
	assert.Equal(t, guest.Devices(t), all.values("device"))
	for _, link := range rdma(t, "link show") {
		device := link["ifname"].(string)
		of := "device=" + device
		assert.Equal(t, int64(1), all.one(t, "rdma_device", of).Fields["up"])
		assert.Equal(t, guest.ReadText(t, devicePath(device, "node_guid")), all.one(t, "rdma_device", of).Tags["node_guid"])
		assert.Equal(t, link["netdev"], all.one(t, "rdma_port", of).Tags["netdev"])
		assert.Equal(t, link["netdev"], all.one(t, "rdma_device", of).Tags["parent"])
		assert.Equal(t, sysfsCounters(t, device), all.one(t, "rdma_hw_counters", of).Fields)
	}
}

func TestDevicesComeAndGo(t *testing.T) {
	guest.RXE(t, 1)
	guest.Shell(t, "ip link add net1 up type dummy; ip link add net2 up type dummy")
	traffic(t, 10) // so that rxe0's counters differ from a new device's
	pollers := map[string]*poller{
		"all backends": newPoller(t, monitor.Options{}),
		"nldev":        newPoller(t, monitor.Options{}, func(c *monitor.Config) { c.Backends = []string{"nldev"} }),
		"sysfs":        newPoller(t, monitor.Options{}, func(c *monitor.Config) { c.Backends = []string{"sysfs"} }),
	}

	for _, step := range []struct{ name, script string }{
		{"start", ""},
		{"added", "rdma link add rxe1 type rxe netdev net1"},
		{"renamed", "rdma dev set rxe0 name fabric0"},
		{"names swapped", "rdma dev set fabric0 name spare; rdma dev set rxe1 name fabric0; rdma dev set spare name rxe1"},
		{"re-created on another netdev", "rdma link delete rxe1; rdma link add rxe1 type rxe netdev net2"},
		{"netdev renamed", "ip link set net2 down; ip link set net2 name rail2; ip link set rail2 up"},
		{"removed", "rdma link delete fabric0"},
		{"all removed", "rdma link delete rxe1"},
		{"back again", "rdma link add rxe0 type rxe netdev net0"},
	} {
		guest.Shell(t, step.script)
		for name, p := range pollers {
			t.Run(step.name+"/"+name, func(t *testing.T) { assertShowsThePresent(t, p.poll(t)) })
		}
	}
}

func TestOwnersGoWithTheirDevice(t *testing.T) {
	guest.RXE(t, 1)
	holder := guest.Hold(t, guest.Load{QPs: 2})
	p := newPoller(t, monitor.Options{})
	require.Contains(t, p.poll(t).values("comm"), "hold")

	holder.Kill()
	guest.Shell(t, "rdma link delete rxe0; rdma link add rxe0 type rxe netdev net0")

	assert.NotContains(t, p.poll(t).values("comm"), "hold")
}

func TestIBCoreLoadedLate(t *testing.T) {
	load := guest.UnloadRDMA(t)
	require.NoDirExists(t, "/sys/class/infiniband")
	require.Error(t, exec.Command("rdma", "dev").Run())

	all, _ := rdmastat(t, nil, "-once")
	assert.Equal(t, "absent", all.status(t, "nldev"))

	p := newPoller(t, monitor.Options{})
	for range 3 {
		all = p.poll(t)
		assert.Empty(t, all.values("device"))
		assert.Equal(t, "absent", all.status(t, "nldev"))
		assert.Equal(t, "absent", all.status(t, "usnic"))
	}
	assert.Equal(t, 1, strings.Count(p.log.String(), "\n"), "one notice: %s", &p.log)
	assert.Error(t, p.collector.Probe())

	load()
	guest.RXE(t, 1)

	all = p.poll(t)
	assertShowsThePresent(t, all)
	assert.Equal(t, "ok", all.status(t, "nldev"))
	assert.Equal(t, "ok", all.status(t, "usnic"))
	assert.Equal(t, rdmaResources(t, "rxe0"), all.one(t, "rdma_resources").Fields)
	assert.NoError(t, p.collector.Probe())
}

func TestCarrierFlap(t *testing.T) {
	guest.RXE(t, 2)
	p := newPoller(t, monitor.Options{})
	set := func(change, state string) {
		guest.Run(t, "ip link set net0 "+change)
		guest.Await(t, "the port to be "+state, func() bool {
			// The netdev's operstate follows the carrier late, and rxe counts the event only then.
			operDown := guest.ReadText(t, "/sys/class/net/net0/operstate") == "down"
			return operDown == (state == "DOWN") && rdma(t, "link show rxe0/1")[0]["state"] == state
		})
	}
	check := func(carrierDowns, stateChanges int64) point {
		t.Helper()
		linkDowns := rdmaStatistics(t, "rxe0")["link_downed"]
		all := p.poll(t)
		assert.Subset(t, all.one(t, "rdma_traffic", "device=rxe0").Fields,
			fields{"carrier_downs": carrierDowns, "state_changes": stateChanges, "link_downs": linkDowns})
		assert.Subset(t, all.one(t, "rdma_traffic", "device=rxe1").Fields,
			fields{"carrier_downs": int64(0), "state_changes": int64(0)})
		port := all.one(t, "rdma_port", "device=rxe0")
		assert.Subset(t, port.Fields, sysfsPort(t, "rxe0"))
		return port
	}
	check(0, 0)

	set("carrier off", "DOWN")
	assert.Subset(t, check(1, 1).Fields, fields{"state": "DOWN", "phys_state": "Polling"})
	set("carrier on", "ACTIVE")
	assert.Subset(t, check(1, 2).Fields, fields{"state": "ACTIVE", "phys_state": "LinkUp"})

	// A flap between two polls shows in the netdev's count alone.
	set("carrier off", "DOWN")
	set("carrier on", "ACTIVE")
	check(2, 2)

	set("down", "DOWN")
	assert.Subset(t, check(2, 3).Fields, fields{"state": "DOWN", "phys_state": "Disabled"})
}
