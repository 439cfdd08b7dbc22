//go:build linux

package health_test

import (
	"testing"
	"time"
)

const (
	hungLine    = "poll_health:801:(pid 0): device's health compromised - reached miss count"
	hungFinding = "CRITICAL kernel ib0: has not recovered since the kernel logged, at 2026-01-01 01:00:"
)

func TestAFatalLineHoldsUntilThereIsEvidence(t *testing.T) {
	for name, mend := range map[string]func(*rig){
		"a recovery": func(n *rig) { n.ib0.Log("health recovery succeeded") },
		"a reload":   func(n *rig) { n.register(n.ib0) },
		"a reboot":   func(n *rig) { n.reboot() },
		"-forget":    func(n *rig) { n.forget("ib0") },
	} {
		t.Run(name, func(t *testing.T) {
			onNode(t, func(t *testing.T, n *rig) {
				n.backends = "['sysfs', 'kmsg']"
				daemon := n.daemon()
				n.ib1.Log("Port module event: module 0, Cable unplugged")
				n.ib0.Log(hungLine)
				assertAlarms(t, daemon.poll(), hungFinding)
				assertAlarms(t, daemon.after(48*time.Hour), hungFinding)
				daemon.stop()

				n.backends = "['sysfs']" // as for a user who may not read the log
				assertAlarms(t, n.check(), hungFinding)

				n.backends = "['sysfs', 'kmsg']"
				n.OverwriteLog()
				daemon = n.daemon()
				assertAlarms(t, daemon.poll(), hungFinding)
				daemon.stop()

				n.pass(time.Minute)
				mend(n)
				n.pass(time.Minute)
				assertAlarms(t, n.check())
			})
		})
	}
}

func TestForgettingAFatalLineDoesNotHideTheNext(t *testing.T) {
	onNode(t, func(t *testing.T, n *rig) {
		n.backends = "['sysfs', 'kmsg']"
		n.ib0.Log(hungLine)
		assertAlarms(t, n.check(), hungFinding)
		n.forget("ib0")
		assertAlarms(t, n.check())
		assertAlarms(t, n.check())
		n.pass(time.Hour)
		n.ib0.Log("poll_health:785:(pid 0): Fatal error 1 detected")
		assertAlarms(t, n.check(),
			"CRITICAL kernel ib0: has not recovered since the kernel logged, at 2026-01-01 02:00:06 UTC: Fatal error 1 detected")
	})
}

func TestALineFromBeforeANewRegistrationDoesNotComeBack(t *testing.T) {
	onNode(t, func(t *testing.T, n *rig) {
		n.backends = "['sysfs', 'kmsg']"
		daemon := n.daemon()
		n.ib0.Log(hungLine)
		assertAlarms(t, daemon.after(time.Second), hungFinding)
		n.register(n.ib0)
		assertAlarms(t, daemon.after(time.Minute))
		daemon.stop()

		assertAlarms(t, n.check()) // each process reads the whole log
		n.pass(time.Second)
		n.ib0.Log(hungLine)
		assertAlarms(t, n.check(), "CRITICAL kernel ib0")
	})
}
