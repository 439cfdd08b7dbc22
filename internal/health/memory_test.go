package health_test

import (
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rdmastat/rdmastat/internal/health"
	"github.com/rdmastat/rdmastat/internal/node"
	"github.com/rdmastat/rdmastat/internal/option"
	"github.com/rdmastat/rdmastat/internal/testing/fakehost"
	"github.com/rdmastat/rdmastat/internal/testing/polltest"
)

const threeFlaps = "CRITICAL flaps ib0/1: the link went down 3 times in 24h, last between 2026-01-01 01:00:00 and 01:00:10 UTC"

// flapped returns a daemon that has seen ib0 go down three times.
func (n *rig) flapped() *process {
	d := n.daemon()
	n.count(n.ib0, "link_downed", 3)
	require.Equal(n.t, health.Critical, d.poll().Status)
	return d
}

func TestMemoryOutlivesItsProcess(t *testing.T) {
	for name, end := range map[string]func(*process){"stopped": (*process).stop, "killed": (*process).kill} {
		t.Run(name, func(t *testing.T) {
			onNode(t, func(t *testing.T, n *rig) {
				d := n.flapped()
				n.count(n.ib1, "symbol_error", 500)
				d.poll()
				for range 3 {
					end(d)
					n.pass(time.Minute)
					d = n.daemon()
					assertAlarms(t, d.last, threeFlaps, "WARNING errors ib1/1: symbol_errors +500 in ")
				}
				assertAlarms(t, d.after(23*time.Hour), threeFlaps)
				assertAlarms(t, d.after(time.Hour))
			})
		})
	}
}

func TestWhatHappenedWhileNothingRanIsFound(t *testing.T) {
	onNode(t, func(t *testing.T, n *rig) {
		n.daemon().kill()
		n.count(n.ib0, "link_downed", 4)
		n.ib1.Unregister()
		n.pass(2 * time.Hour)
		assertAlarms(t, n.daemon().last,
			"CRITICAL flaps ib0/1: the link went down 4 times in 24h, "+
				"last between 2026-01-01 01:00:00 and 03:00:00 UTC",
			"CRITICAL answer ib1: is gone; it was last seen at 2026-01-01 01:00:00 UTC, on PCI 0000:11:00.0")
	})
}

func TestARiseOverMoreThanTheMemoryHasNoTime(t *testing.T) {
	onNode(t, func(t *testing.T, n *rig) {
		n.check()
		n.count(n.ib0, "link_downed", 4)
		n.pass(25 * time.Hour)
		report := n.check()
		assertAlarms(t, report)
		assertNoted(t, report, "ib0/1: counted at an unknown time: link_downs 4")
	})
}

func TestRebootInventsNothingAndLosesNothing(t *testing.T) {
	for _, counted := range []int{0, 3, 9} {
		onNode(t, func(t *testing.T, n *rig) {
			n.flapped().stop()
			n.reboot()
			n.count(n.ib0, "link_downed", counted)
			n.count(n.ib1, "link_downed", counted)
			n.pass(15 * time.Minute)
			d := n.daemon()
			assertAlarms(t, d.last, threeFlaps)
			n.count(n.ib0, "link_downed", counted+1)
			assertAlarms(t, d.poll(), "CRITICAL flaps ib0/1: the link went down 4 times")
		})
	}
}

func TestRebootShowsALostCardAndALowerRate(t *testing.T) {
	onNode(t, func(t *testing.T, n *rig) {
		n.daemon().stop()
		n.reboot()
		n.ib0.Unregister()
		n.ib1.Rename("ib0") // the names close up
		n.ib1.Set("ports/1/rate", "200 Gb/sec (2X NDR)")
		n.pass(15 * time.Minute)
		assertAlarms(t, n.daemon().last,
			"CRITICAL answer ib0: is gone; it was last seen at 2026-01-01 01:00:00 UTC, on PCI 0000:10:00.0",
			"WARNING slowed ib0/1: runs at 200 Gb/s, and ran at 400 Gb/s")
	})
}

func TestBootGrace(t *testing.T) {
	boot := func(n *rig) *process {
		n.reboot()
		n.pass(time.Minute)
		d := n.daemon()
		n.count(n.ib0, "link_downed", 5)
		n.count(n.ib0, "symbol_error", 9000)
		return d
	}
	t.Run("what links do as they come up is not kept", func(t *testing.T) {
		onNode(t, func(t *testing.T, n *rig) {
			d := boot(n)
			assertAlarms(t, d.poll())
			assertAlarms(t, n.check())
			assertAlarms(t, d.after(8*time.Minute))
			assertAlarms(t, d.after(time.Minute))
			assertAlarms(t, n.check())
			n.count(n.ib0, "link_downed", 6)
			assertAlarms(t, d.poll(), "WARNING flaps ib0/1: the link went down between")
		})
	})
	t.Run("nor if the daemon is killed meanwhile", func(t *testing.T) {
		onNode(t, func(t *testing.T, n *rig) {
			boot(n).kill()
			n.pass(time.Hour)
			assertAlarms(t, n.daemon().last)
		})
	})
	t.Run("a link that stays down is critical at its end, and at once for a check", func(t *testing.T) {
		onNode(t, func(t *testing.T, n *rig) {
			n.reboot()
			n.ib0.Set("ports/1/state", "2: INIT")
			d := n.daemon()
			assertAlarms(t, d.poll(), "UNKNOWN state ib0/1: is INIT")
			assertAlarms(t, n.check(), "CRITICAL state ib0/1: is INIT")
			assertAlarms(t, d.after(10*time.Minute), "CRITICAL state ib0/1: is INIT")
		})
	})
	t.Run("there may be none", func(t *testing.T) {
		onNode(t, func(t *testing.T, n *rig) {
			n.cfg.BootGrace = 0
			assertAlarms(t, boot(n).poll(), "CRITICAL flaps ib0/1", "WARNING errors ib0/1")
		})
	})
}

func TestCountersThatStartAnew(t *testing.T) {
	changes := map[string]func(*rig){
		"cleared": func(n *rig) { n.count(n.ib0, "link_downed", 0) },
		"registered anew": func(n *rig) {
			n.register(n.ib0)
			n.count(n.ib0, "link_downed", 0)
		},
		"registered anew with more": func(n *rig) {
			n.register(n.ib0)
			n.count(n.ib0, "link_downed", 7)
		},
	}
	for name, change := range changes {
		t.Run(name, func(t *testing.T) {
			onNode(t, func(t *testing.T, n *rig) {
				d := n.flapped()
				change(n)
				assertAlarms(t, n.check(), threeFlaps) // its file is from before the change
				assertAlarms(t, d.poll(), threeFlaps)
				assertAlarms(t, d.poll(), threeFlaps)
			})
		})
	}
}

func TestPastFollowsARenamedDevice(t *testing.T) {
	onNode(t, func(t *testing.T, n *rig) {
		d := n.flapped()
		n.ib0.Rename("rail0")
		n.count(n.ib0, "link_downed", 4)
		const four = "/1: the link went down 4 times"
		assertAlarms(t, d.poll(), "CRITICAL flaps rail0"+four)
		assertAlarms(t, d.poll(), "CRITICAL flaps rail0"+four)

		d.stop()
		n.ib1.Rename("ib0")
		n.ib0.Rename("ib1")
		assertAlarms(t, n.daemon().poll(), "CRITICAL flaps ib1"+four)
	})
}

func TestADeviceThatWasOnlyANameIsNotMissed(t *testing.T) {
	onNode(t, func(t *testing.T, n *rig) {
		d := n.flapped()
		n.ib0.Rename("rail0")
		hang, release := polltest.Hang(t, "/rail0/")
		n.Intercept(hang)
		d.poll()
		release()
		d.poll()
		d.poll()
		assertAlarms(t, d.poll(), "CRITICAL flaps rail0/1: the link went down 3 times")
	})
}

func TestClockStepsChangeNoVerdict(t *testing.T) {
	for _, step := range []time.Duration{-72 * time.Hour, 72 * time.Hour} {
		onNode(t, func(t *testing.T, n *rig) {
			const flaps = "CRITICAL flaps ib0/1: the link went down 3 times"
			d := n.flapped()
			n.stepped += step
			at := time.Date(2026, 1, 1, 1, 0, 0, 0, time.UTC).Add(step).Format(time.DateTime)
			assertAlarms(t, d.poll(), flaps+" in 24h, last between "+at)
			d.stop()
			n.stepped += step
			d = n.daemon()
			assertAlarms(t, d.after(23*time.Hour), flaps)
			assertAlarms(t, d.after(time.Hour))
		})
	}
}

func TestABootWithAClockFromThePastKeepsTheMemory(t *testing.T) {
	onNode(t, func(t *testing.T, n *rig) {
		n.flapped().stop()
		n.reboot()
		n.stepped = -56 * 365 * 24 * time.Hour
		n.pass(time.Minute)
		d := n.daemon()
		n.stepped = 0
		assertAlarms(t, d.poll(), threeFlaps)
		assertAlarms(t, d.after(24*time.Hour))
	})
}

func TestANewCardHasNoPast(t *testing.T) {
	onNode(t, func(t *testing.T, n *rig) {
		d := n.flapped()
		n.count(n.ib1, "link_downed", 3)
		d.poll()
		d.stop()
		n.reboot()
		n.ib0.Set("node_guid", "0200:0000:0000:0aaa")
		n.pass(time.Hour)
		assertAlarms(t, n.check(), "CRITICAL flaps ib1/1")
	})
}

func TestADiskInAnotherMachineHasNoPast(t *testing.T) {
	onNode(t, func(t *testing.T, n *rig) {
		n.flapped().stop()
		n.reboot()
		n.ib0.Unregister()
		n.ib1.Unregister()
		n.pass(time.Minute)
		d := n.daemon() // before the driver is loaded
		n.Add("ib7", smallCard())
		assertAlarms(t, d.after(time.Hour))
	})
}

func TestABondThatFormsAndPartsIsNoFault(t *testing.T) {
	onNode(t, func(t *testing.T, n *rig) {
		card := smallCard()
		card.LinkLayer, card.Rate = node.Ethernet, "100 Gb/sec (4X EDR)"
		first, second := n.Add("r0", card), n.Add("r1", card)
		second.PCIPath = first.Function(1)
		n.Mkdir(second.PCIPath)
		n.Remove(second.Path("device"))
		n.Link(second.Path("device"), n.Root+second.PCIPath)
		for _, d := range []*fakehost.Device{first, second} {
			n.AddNetdev(d.PCIPath, "eth_"+d.Name, 100000)
			d.Set("ports/1/gid_attrs/ndevs/0", "eth_"+d.Name)
		}
		d := n.daemon()
		assertAlarms(t, d.poll())

		second.Unregister()
		n.AddBond("bond0", "802.3ad 4", 200000, "eth_r0", "eth_r1")
		first.Set("ports/1/gid_attrs/ndevs/0", "bond0")
		first.Set("ports/1/rate", "200 Gb/sec (4X HDR)")
		n.register(first)
		d.poll()
		assertAlarms(t, d.poll())

		for _, member := range []string{"eth_r0", "eth_r1"} {
			n.Remove("/sys/class/net/" + member + "/master")
		}
		first.Set("ports/1/gid_attrs/ndevs/0", "eth_r0")
		first.Set("ports/1/rate", card.Rate)
		n.register(first)
		assertAlarms(t, d.poll())
	})
}

func TestAMemoryShorterThanTheIntervalStillSeesRises(t *testing.T) {
	onNode(t, func(t *testing.T, n *rig) {
		n.cfg.Memory = option.Duration(time.Minute)
		d := n.daemon()
		n.count(n.ib0, "link_downed", 1)
		assertAlarms(t, d.after(5*time.Minute), "WARNING flaps ib0/1")
	})
}

func TestDevicesAreStillMissedAfterALongSuspension(t *testing.T) {
	onNode(t, func(t *testing.T, n *rig) {
		d := n.daemon()
		d.after(48 * time.Hour)
		n.count(n.ib0, "link_downed", 3)
		d.poll()
		n.ib1.Unregister()
		d.poll()
		assertAlarms(t, d.poll(), "CRITICAL flaps ib0/1", "CRITICAL answer ib1: is gone")
	})
}

func TestCheckReadsTheDaemonsFileAndLeavesItAlone(t *testing.T) {
	onNode(t, func(t *testing.T, n *rig) {
		d := n.flapped()
		before, err := os.Stat(n.cfg.StateFile)
		require.NoError(t, err)
		assertAlarms(t, n.check(), threeFlaps)

		n.count(n.ib0, "link_downed", 4) // the daemon has yet to see it
		const four = "CRITICAL flaps ib0/1: the link went down 4 times"
		assertAlarms(t, n.check(), four)
		after, err := os.Stat(n.cfg.StateFile)
		require.NoError(t, err)
		assert.True(t, os.SameFile(before, after) && before.ModTime().Equal(after.ModTime()))
		assertAlarms(t, d.poll(), four)
		assertAlarms(t, n.check(), four)
		assert.NotContains(t, d.log.String(), "state file")
	})
}

func TestChecksFromASchedulerHaveAMemory(t *testing.T) {
	onNode(t, func(t *testing.T, n *rig) {
		for flaps, want := range []health.Status{health.OK, health.Warning, health.Warning, health.Critical} {
			n.count(n.ib0, "link_downed", 100+flaps)
			n.pass(20 * time.Minute)
			assert.Equal(t, want, n.check().Status, "after %d flaps", flaps)
		}
		assertAlarms(t, n.daemon().last, "CRITICAL flaps ib0/1: the link went down 3 times")
	})
}

func TestForget(t *testing.T) {
	for glob, left := range map[string][]string{
		"ib0":          {"CRITICAL answer ib1"},
		"ib0/1":        {"CRITICAL answer ib1"},
		"0000:11:00.0": {threeFlaps},
		"*":            nil,
	} {
		onNode(t, func(t *testing.T, n *rig) {
			d := n.flapped()
			n.ib1.Unregister()
			d.poll()
			n.forget(glob)
			assertNoted(t, n.check(), glob, "was cleared")
			// A prolog may run at any time while the daemon takes the request.
			for range 4 {
				assertAlarms(t, n.check(), left...)
				d.poll()
			}
			assertAlarms(t, d.last, left...)
			assert.NoFileExists(t, n.cfg.StateFile+".forget")

			n.count(n.ib0, "link_downed", 6)
			assert.NotEmpty(t, polltest.Matching(spelled(d.poll()), "CRITICAL flaps ib0/1"), "it is obeyed only once")
		})
	}
}

func TestForgetSaysWhenItMatchesNothing(t *testing.T) {
	onNode(t, func(t *testing.T, n *rig) {
		n.flapped().stop()
		n.forget("ib00")
		report := n.check()
		assertAlarms(t, report, threeFlaps)
		assertNoted(t, report, `"ib00" matches nothing`)
	})
}

func TestForgetLasts(t *testing.T) {
	t.Run("just after the boot that follows a repair", func(t *testing.T) {
		onNode(t, func(t *testing.T, n *rig) {
			n.flapped().stop()
			n.reboot()
			n.pass(time.Minute)
			n.forget("ib0")
			assertAlarms(t, n.check())
			assert.NoFileExists(t, n.cfg.StateFile+".forget")
			n.pass(time.Hour)
			assertAlarms(t, n.check())
		})
	})
	for polls := range 3 {
		for name, end := range map[string]func(*process){"a stop": (*process).stop, "a crash": (*process).kill} {
			t.Run("across "+name, func(t *testing.T) {
				onNode(t, func(t *testing.T, n *rig) {
					d := n.flapped()
					n.forget("ib0")
					for range polls {
						d.poll()
					}
					end(d)
					assertAlarms(t, n.daemon().last)
				})
			})
		}
	}
}
