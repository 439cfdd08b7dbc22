//go:build linux

package kernel_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rdmastat/rdmastat/internal/monitor"
	"github.com/rdmastat/rdmastat/internal/testing/testenv/guest"
)

// veths stand in for physical ports. Each one's peer_ifindex counter differs, and tells which was read.
const veths = `for i in 0 1 2; do
	ip link add eth$i type veth peer name peer$i
	ip link set peer$i up
done
`

func ethtoolStatistics(t *testing.T, netdev string) fields {
	t.Helper()
	statistics := fields{}
	for line := range strings.Lines(guest.Run(t, "ethtool -S "+netdev)) {
		var name string
		var value int64
		if _, err := fmt.Sscan(line, &name, &value); err == nil {
			statistics[strings.TrimSuffix(name, ":")] = value
		}
	}
	require.Positive(t, statistics["peer_ifindex"])
	return statistics
}

func TestEthtoolReadsThePhysicalPorts(t *testing.T) {
	for _, tc := range []struct {
		name, script string
		netdev       string // the RDMA port's
		physical     []string
	}{
		{"veth", "", "eth0", []string{"eth0"}},
		{
			// The VLAN's address puts its name in the port's GID table.
			"VLAN on the port", `ip link set eth0 up
			ip link add link eth0 name vlan7 up type vlan id 7
			ip address add 192.0.2.7/32 dev vlan7`,
			"eth0", []string{"eth0"},
		},
		{
			"bond", `ip link add bond7 type bond mode active-backup
			ip link set eth0 master bond7
			ip link set eth1 master bond7`,
			"bond7", []string{"eth0", "eth1"},
		},
		{
			// rxe refuses to sit on a VLAN, so a bond goes between them.
			"bond of VLANs", `ip link add bond7 type bond mode active-backup
			for i in 1 2; do
				ip link set eth$i up
				ip link add link eth$i name vlan$i type vlan id 7
				ip link set vlan$i master bond7
			done`,
			"bond7", []string{"eth1", "eth2"},
		},
	} {
		t.Run(tc.name, func(t *testing.T) {
			guest.RXE(t, 0)
			guest.Shell(t, veths+tc.script+"\nip link set "+tc.netdev+" up; rdma link add rxe0 type rxe netdev "+tc.netdev)

			all, log := rdmastat(t, nil, "-once", "-config", configFile(t, ethtoolTable+`counters = ["*"]`))

			assert.Empty(t, log)
			assert.Equal(t, "ok", all.status(t, "ethtool"))
			assert.Equal(t, tc.netdev, all.one(t, "rdma_port").Tags["netdev"])
			assert.Empty(t, all.where("rdma_pause"), "veth has no pause counters")
			assert.Equal(t, tc.physical, all.where("rdma_ethtool").values("netdev"))
			for _, netdev := range tc.physical {
				assert.Equal(t, ethtoolStatistics(t, netdev), all.one(t, "rdma_ethtool", "device=rxe0", "port=1", "netdev="+netdev).Fields)
			}
		})
	}
}

func TestEthtoolIsAbsentForANetdevWithoutCounters(t *testing.T) {
	guest.RXE(t, 1)

	all, log := rdmastat(t, nil, "-once", "-config", configFile(t, ethtoolTable+`counters = ["*"]`))

	assert.Empty(t, log)
	assert.Equal(t, "absent", all.status(t, "ethtool"))
	assert.Empty(t, all.where("rdma_ethtool"))
}

func TestEthtoolFollowsChanges(t *testing.T) {
	guest.RXE(t, 0)
	guest.Shell(t, veths+`ip link add bond7 up type bond mode active-backup
		ip link add eth3 numrxqueues 4 numtxqueues 4 type veth peer name peer3 numrxqueues 4 numtxqueues 4
		ethtool -L eth3 rx 1
		ip link set eth0 master bond7
		rdma link add rxe0 type rxe netdev bond7`)
	p := newPoller(t, monitor.Options{}, func(c *monitor.Config) {
		c.Backend = map[string]map[string]any{"ethtool": {"counters": []any{"*"}}}
	})

	for _, step := range []struct {
		script  string
		members []string
	}{
		{"", []string{"eth0"}},
		{"ip link set eth3 master bond7", []string{"eth0", "eth3"}},
		{"ip link set eth0 nomaster", []string{"eth3"}},
		{"ethtool -L eth3 rx 3", []string{"eth3"}}, // the list of names grows
		{"ethtool -L eth3 rx 2", []string{"eth3"}},
	} {
		guest.Shell(t, step.script)
		all := p.poll(t).where("rdma_ethtool")
		require.Equal(t, step.members, all.values("netdev"), step.script)
		for _, point := range all {
			assert.Equal(t, ethtoolStatistics(t, point.Tags["netdev"]), point.Fields, step.script)
		}
	}
}

func TestEthtoolSelection(t *testing.T) {
	guest.RXE(t, 0)
	guest.Shell(t, veths+"ip link set eth0 up; rdma link add rxe0 type rxe netdev eth0")

	assert.Empty(t, once(t, "").where("rdma_ethtool"), "the default list names none of veth's counters")
	assert.Equal(t, fields{"peer_ifindex": ethtoolStatistics(t, "eth0")["peer_ifindex"]},
		once(t, ethtoolTable+`counters = ["peer_*"]`).one(t, "rdma_ethtool").Fields)
}
