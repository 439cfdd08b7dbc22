//go:build linux

package health_test

import (
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/rdmastat/rdmastat/internal/health"
	"github.com/rdmastat/rdmastat/internal/testing/fakehost"
)

func (s *scene) switchdev() *fakehost.Device { return s.AddSwitchdev("sw", "", "pf0vf0", "p0") }

// bond stages a device over a bond of two 200 Gb/s netdevs, which are named after it.
func (s *scene) bond(name, mode string, speed int) {
	d := s.Add(name, fakehost.MLX5RoCE(name+"a"))
	d.Set("ports/1/gid_attrs/ndevs/0", name+"bond")
	s.AddNetdev(d.PCIPath, name+"a", 200_000)
	s.AddNetdev(d.Function(1), name+"b", 200_000)
	s.AddBond(name+"bond", mode, speed, name+"a", name+"b")
}

// behindASwitch returns the root port, and the switch's upstream port.
func (s *scene) behindASwitch() (root, up string) {
	bridges := s.ib.SetBridges("0000:00:01.0", "0000:01:00.0", "0000:02:00.0")
	return bridges[0], bridges[1]
}

func TestVerdictsOnLayouts(t *testing.T) {
	const gen3, gen4 = "8.0 GT/s PCIe", "16.0 GT/s PCIe"
	for _, test := range []struct {
		name   string
		stage  func(*scene)
		status health.Status
		active int
		// finding is the only one, and may be a note.
		finding string
	}{
		{name: "switchdev", active: 2, stage: func(s *scene) {
			d := s.switchdev()
			count(d, "port_xmit_packets", 9)
			count(d, "link_downed", 1)
			s.then(func() { d.SetDown(2) }) // a pod ends
		}},
		{
			name: "a dead uplink", status: health.Critical, active: 1,
			finding: "CRITICAL state sw/3: is DOWN, Disabled, and had a link earlier; it was unplugged or switched off",
			stage: func(s *scene) {
				s.switchdev().SetDown(3)
				s.Write("/sys/class/net/p0/carrier_down_count", 2)
			},
		},
		{
			name: "an uplink without a cable", active: 1, finding: "note state sw/3: is Disabled, and taken to be unused",
			stage: func(s *scene) { s.switchdev().SetDown(3) },
		},
		{
			name: "an unknown uplink", status: health.Unknown, active: 1,
			finding: `UNKNOWN visibility sw: its uplink cannot be told from its representors`,
			stage:   func(s *scene) { s.AddSwitchdev("sw", "", "p0", "", "p1").HideFromNetlink() },
		},
		{name: "planes", active: 1, stage: func(s *scene) {
			s.opts.MinRate = 400e9
			smi := s.ib.AddSMI("smi", 4)
			count(smi, "symbol_error", math.MaxUint16)
			s.then(func() { count(smi, "link_error_recovery", 3) }, smi.Unregister)
		}},
		{name: "bonds of two modes beside a single link", active: 4, stage: func(s *scene) {
			s.bond("x", "802.3ad 4", 400_000)
			s.bond("y", "active-backup 1", 200_000)
			s.roce().Set("ports/1/rate", "200 Gb/sec (2X NDR)")
		}},
		{
			name: "a dead member", status: health.Warning, active: 2,
			finding: "WARNING state x/1: xbond has 1 of 2 members down: xb",
			stage: func(s *scene) {
				s.bond("x", "active-backup 1", 200_000)
				s.Write("/sys/class/net/xb/bonding_slave/mii_status", "down")
			},
		},
		{name: "a whole path", active: 1, stage: func(s *scene) { s.behindASwitch() }},
		{
			name: "a degraded switch uplink", status: health.Critical, active: 1,
			finding: "CRITICAL pcie ib0: the PCIe link between 0000:00:01.0 and 0000:01:00.0 runs at " +
				"x4 where both ends can do x16, and at 8 GT/s where both ends can do 32 GT/s",
			stage: func(s *scene) {
				_, up := s.behindASwitch()
				s.Write(up+"/current_link_width", 4)
				s.Write(up+"/current_link_speed", gen3)
			},
		},
		{
			name: "a slower slot", active: 1,
			finding: "note pcie ib0: the card can do PCIe x16 at 32 GT/s, and its slot only x16 at 16 GT/s",
			stage: func(s *scene) {
				s.Write(s.ib.SetBridges("0000:00:01.0")[0]+"/max_link_speed", gen4)
				s.Write(s.ib.PCIPath+"/current_link_speed", gen4)
			},
		},
		{
			name: "degraded in a slower slot", status: health.Warning, active: 1,
			finding: "WARNING pcie ib0: PCIe runs at 8 GT/s where both ends can do 16 GT/s",
			stage: func(s *scene) {
				s.Write(s.ib.SetBridges("0000:00:01.0")[0]+"/max_link_speed", gen4)
				s.Write(s.ib.PCIPath+"/current_link_speed", gen3)
			},
		},
		{
			name: "a switch on a slower root port", active: 1,
			finding: "note pcie ib0: the card can do PCIe x16 at 32 GT/s, " +
				"and the link between 0000:00:01.0 and 0000:01:00.0 only x16 at 16 GT/s",
			stage: func(s *scene) {
				root, up := s.behindASwitch()
				s.Write(root+"/max_link_speed", gen4)
				s.Write(up+"/current_link_speed", gen4)
			},
		},
		{
			name: "saturated by congestion", active: 1,
			finding: "note saturated ib0/1: stuck at the maximum until cleared: port_xmit_wait, which counts congestion",
			stage:   func(s *scene) { count(s.ib, "port_xmit_wait", math.MaxUint32) },
		},
		{
			name: "and by errors", status: health.Warning, active: 1,
			finding: "WARNING saturated ib0/1: stuck at the maximum until cleared: port_xmit_wait, symbol_error",
			stage: func(s *scene) {
				count(s.ib, "port_xmit_wait", math.MaxUint32)
				count(s.ib, "symbol_error", math.MaxUint16)
			},
		},
	} {
		t.Run(test.name, func(t *testing.T) {
			s := newScene(t)
			s.cfg.Skip = []string{"qps", "optics"}
			test.stage(s)
			report := s.judge()
			var findings []string
			for _, f := range report.Findings {
				findings = append(findings, strings.Join(strings.Fields(fmt.Sprint(f)), " "))
			}
			assert.Equal(t, test.finding, strings.Join(findings, "\n"))
			assert.Equal(t, test.status, report.Status)
			assert.Equal(t, test.active, *report.ActivePorts)
		})
	}
}
