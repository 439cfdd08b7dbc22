package health_test

import (
	"fmt"
	"os"
	"path"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rdmastat/rdmastat/internal/health"
	"github.com/rdmastat/rdmastat/internal/node"
	"github.com/rdmastat/rdmastat/internal/testing/fakehost"
	"github.com/rdmastat/rdmastat/internal/testing/polltest"
)

// These are about whose fault a finding is, when it happened, and what it takes to clear it.

func at(clock string) time.Time {
	t, _ := time.Parse(time.DateTime, "2026-01-01 "+clock)
	return t
}

func TestAFindingHasItsTwoTimesAndACurrentMessage(t *testing.T) {
	onNode(t, func(t *testing.T, n *rig) {
		d := n.daemon()
		d.poll()
		unplug(n.ib0)
		n.count(n.ib1, "symbol_error", 20)
		d.poll()
		n.count(n.ib1, "symbol_error", 50)
		report := d.poll()
		d.stop()
		for _, report := range []health.Report{report, n.check()} {
			assertAlarms(t, report, "CRITICAL state ib0/1", "WARNING errors ib1/1: symbol_errors +50 in 20s")
			down, errors := report.Findings[0], report.Findings[1]
			assert.Equal(t, []time.Time{at("01:00:10"), at("01:00:20")}, []time.Time{down.From, down.To})
			assert.Equal(t, []time.Time{at("01:00:10"), at("01:00:30")}, []time.Time{errors.From, errors.To})
		}
	})
}

func TestErrorsHaveTheBlameOfTheirKind(t *testing.T) {
	for file, want := range map[string]string{
		"counters/symbol_error":                    "CRITICAL link",
		"counters/port_rcv_errors":                 "CRITICAL link",
		"counters/port_xmit_discards":              "WARNING elsewhere",
		"hw_counters/req_cqe_error":                "WARNING elsewhere",
		"hw_counters/local_ack_timeout_err":        "WARNING elsewhere",
		"counters/port_rcv_remote_physical_errors": "OK host",
	} {
		s := newDaemonScene(t)
		s.poll()
		s.ib.Set("ports/1/"+file, 24000)
		worst := append(s.after(14*time.Second).Findings, health.Finding{Blame: node.BlameHost})[0]
		assert.Equal(t, want, fmt.Sprint(worst.Status, " ", worst.Blame), file)
	}
}

func TestWhatStaysUntilItIsMendedOrForgotten(t *testing.T) {
	for name, c := range map[string]struct {
		fault func(n *rig)
		want  string
	}{
		"a card that is gone": {func(n *rig) { n.ib1.Unregister() }, "CRITICAL answer ib1: is gone"},
		"a pulled module":     {func(n *rig) { disable(n.ib1) }, "CRITICAL state ib1/1: is DOWN, Disabled"},
		"a full flap counter": {func(n *rig) { n.count(n.ib1, "link_downed", 255) }, "CRITICAL flaps ib1/1"},
		"a quarter of the rate": {
			func(n *rig) { n.ib1.Set("ports/1/rate", "100 Gb/sec (1X NDR)") }, "CRITICAL slowed ib1/1: runs at 100 Gb/s",
		},
		"a quarter of the lanes that it had": {func(n *rig) {
			n.Write(n.ib1.PCIPath+"/current_link_width", 4)
			n.Write(n.ib1.PCIPath+"/max_link_width", 4)
			n.register(n.ib1)
		}, "CRITICAL pcie ib1: PCIe carries 128 Gb/s, and carried 512"},
	} {
		t.Run(name, func(t *testing.T) {
			onNode(t, func(t *testing.T, n *rig) {
				n.cfg.Skip = []string{"siblings", "saturated"}
				d := n.daemon()
				n.count(n.ib1, "port_rcv_packets", 1000)
				d.poll()
				c.fault(n)
				d.poll()
				for range 12 {
					assertAlarms(t, d.after(6*time.Hour), c.want)
				}
				d.stop()
				n.pass(72 * time.Hour)
				assertAlarms(t, n.check(), c.want)
				n.forget("ib1")
				assert.NotEqual(t, health.Critical, n.check().Status)
			})
		})
	}
}

func TestALinkThatHasBeenQuietHasGivenEvidence(t *testing.T) {
	onNode(t, func(t *testing.T, n *rig) {
		d := n.daemon()
		n.count(n.ib0, "symbol_error", 24000)
		assertAlarms(t, d.poll(), "CRITICAL errors ib0/1")
		assertAlarms(t, d.after(24*time.Hour-time.Second), "CRITICAL errors ib0/1")
		assertAlarms(t, d.after(time.Second))
	})
}

func TestAHostThatIsOffGivesNoEvidence(t *testing.T) {
	onNode(t, func(t *testing.T, n *rig) {
		d := n.daemon()
		n.count(n.ib0, "symbol_error", 24000)
		n.count(n.ib1, "link_downed", 3)
		d.poll()
		d.stop()
		n.pass(72 * time.Hour)
		n.reboot()
		d = n.daemon()
		assertAlarms(t, d.after(23*time.Hour), "CRITICAL errors ib0/1: symbol_errors +24000 in 10s, up to 2026-01-01 01:00:10",
			"CRITICAL flaps ib1/1")
		assertAlarms(t, d.after(2*time.Hour))
	})
}

func TestASwitchThatRestartsDrainsNoHostForADay(t *testing.T) {
	onNode(t, func(t *testing.T, n *rig) {
		d := n.daemon()
		unplug(n.ib0)
		n.count(n.ib0, "link_downed", 1)
		for range 3 {
			d.poll()
		}
		plug(n.ib0)
		n.count(n.ib0, "symbol_error", 9000)
		n.count(n.ib1, "link_downed", 1) // between two polls
		n.count(n.ib1, "symbol_error", 9000)
		assertAlarms(t, d.poll(), "WARNING flaps ib0/1", "WARNING errors ib0/1", "WARNING flaps ib1/1", "WARNING errors ib1/1")
		assertAlarms(t, d.after(time.Hour))

		n.count(n.ib0, "symbol_error", 18000)
		assertAlarms(t, d.poll(), "CRITICAL errors ib0/1")
	})
}

func TestATimeIsSpeltAlikeWhateverTheBootClockRounds(t *testing.T) {
	onNode(t, func(t *testing.T, n *rig) {
		d := n.daemon()
		n.count(n.ib0, "symbol_error", 20)
		const want = "WARNING errors ib0/1: symbol_errors +20 in 10s, up to 2026-01-01 01:00:10 UTC"
		assertAlarms(t, d.poll(), want)
		d.stop()
		n.booted -= 10 * time.Millisecond
		assertAlarms(t, n.check(), want)
	})
}

func TestARebootDoesNotResumeAHost(t *testing.T) {
	onNode(t, func(t *testing.T, n *rig) {
		d := n.daemon()
		unplug(n.ib0)
		d.poll()
		d.stop()
		n.reboot()
		unplug(n.ib1)
		assertAlarms(t, n.daemon().last, "CRITICAL state ib0/1", "UNKNOWN state ib1/1")
	})
}

func TestANetdevThatWasSetDownIsNoFlap(t *testing.T) {
	s := newDaemonScene(t)
	d := s.roce()
	count(d, "port_xmit_packets", 9)
	s.poll()
	for i := range 3 {
		disable(d)
		s.Write("/sys/class/net/eth_r0/flags", "0x1002")
		s.Write("/sys/class/net/eth_r0/carrier_down_count", i+1)
		s.finds(s.after(time.Minute), "WARNING state r0/1: is DOWN, Disabled, since its netdev eth_r0 was set down")
		plug(d)
		s.Write("/sys/class/net/eth_r0/flags", "0x1003")
		s.finds(s.after(time.Minute))
	}

	// To set down a link that was lost is no repair.
	disable(d)
	s.finds(s.after(time.Hour), "CRITICAL state r0/1", "WARNING flaps r0/1")
	s.Write("/sys/class/net/eth_r0/flags", "0x1002")
	s.finds(s.after(time.Minute), "CRITICAL state r0/1", "WARNING flaps r0/1")
}

func listOnBus(h *fakehost.Host, d *fakehost.Device) {
	h.Write(d.PCIPath+"/class", "0x020700")
	h.Write(d.PCIPath+"/device", "0x1021")
	h.Link("/sys/bus/pci/devices/"+path.Base(d.PCIPath), "../../../.."+d.PCIPath)
}

func TestACardThatAPodHoldsHasMoved(t *testing.T) {
	onNode(t, func(t *testing.T, n *rig) {
		n.cfg.Expect = []health.Expect{{LinkLayer: "InfiniBand", Ports: 2}}
		listOnBus(n.Host, n.ib1)
		d := n.daemon()
		n.ib1.Unregister()
		// The directory stays, and shows only the devices of the reader's network namespace.
		require.NoError(t, os.MkdirAll(n.Root+n.ib1.PCIPath+"/infiniband", 0o755))
		for range 3 {
			assertAlarms(t, d.poll())
		}
		assertNoted(t, n.check(), "ib1: has moved to a guest or a pod")

		n.Remove(n.ib1.PCIPath + "/infiniband")
		d.after(2 * time.Minute)
		assertAlarms(t, d.poll(), "CRITICAL answer ib1: is gone", "CRITICAL ports")
	})
}

func TestACardWithItsDriverAndNoDevice(t *testing.T) {
	s := newScene(t)
	d := s.Add("ib1", fakehost.MLX5())
	listOnBus(s.Host, d)
	d.Unregister()
	s.finds(s.judge(), "WARNING driver the mellanox card at 0000:11:00.0 has the driver mlx5_core and no RDMA device")
}

func TestADeviceOutsideAllGroupsIsAWarningAtMost(t *testing.T) {
	s := newDaemonScene(t)
	s.cfg.Expect = []health.Expect{{LinkLayer: "InfiniBand", Ports: 1}}
	d := s.roce()
	count(d, "port_xmit_packets", 9)
	s.poll()
	disable(d)
	s.finds(s.after(time.Second), "WARNING state r0/1", "WARNING flaps r0/1")
	d.Unregister()
	s.after(time.Second)
	s.finds(s.after(time.Second), "WARNING answer r0: is gone")
}

func TestEFAIsJudgedByItsCarrierAndItsCommands(t *testing.T) {
	s := newScene(t)
	card := fakehost.Generic("efa", "tx_pkts", "no_completion_cmds")
	card.Netdev = "efa_net"
	d := s.Add("efa_0", card)
	s.AddNetdev(d.PCIPath, "efa_net", 100_000)
	s.finds(s.poll())
	s.SetLink("efa_net", -1)
	s.finds(s.after(time.Second), "CRITICAL state efa_0/1: has no carrier on efa_net", "WARNING flaps")
	s.SetLink("efa_net", 100_000)
	countHW(d, "no_completion_cmds", 1)
	s.finds(s.after(time.Second), "CRITICAL answer efa_0: has left a command unanswered", "WARNING flaps", "WARNING errors")
}

func TestALockThatHoldsADeviceUpIsNeverCritical(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newDaemonScene(t)
		s.config = `timeout = "50ms"` + "\nbackends = ['sysfs']"
		s.roce()
		s.poll()
		hang, release := polltest.Hang(t, "r0/ports/1/state")
		s.Intercept(hang)
		s.finds(s.after(10 * time.Second))
		for range 3 {
			s.finds(s.after(10*time.Second), "UNKNOWN visibility r0: its state was not read, since another program holds")
		}
		release()
		synctest.Wait()
		s.finds(s.after(10 * time.Second))
	})
}
