package health_test

import (
	"strings"
	"testing"
	"time"

	"github.com/BurntSushi/toml"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rdmastat/rdmastat/internal/health"
)

// These are an operator's means of control: overrides, announced work, and the log.

const overrideTable = "[[inputs.rdmastat.health.override]]\n"

func TestOverrides(t *testing.T) {
	const errors0, errors1 = "errors ib0/1: symbol_errors +50", "errors ib1/1: symbol_errors +50"
	for table, want := range map[string][]string{
		"match = ['ib1/1']\nchecks = ['errors']\nstatus = 'CRITICAL'":               {"CRITICAL " + errors1, "WARNING " + errors0},
		"match = ['0000:10:00.0']\nstatus = 'off'":                                  {"WARNING " + errors1},
		"checks = ['errors']\nstatus = 'off'":                                       nil,
		"checks = ['flaps']\nstatus = 'off'":                                        {"WARNING " + errors0, "WARNING " + errors1},
		"match = ['ib0']\nbit_error_burst = 60":                                     {"WARNING " + errors1},
		"status = 'off'\nuntil = 2026-01-01T01:00:05Z":                              {"WARNING " + errors0, "WARNING " + errors1},
		"status = 'off'\nuntil = 2026-01-01T02:00:00Z":                              nil,
		"status = 'off'\n" + overrideTable + "match = ['ib1']\nstatus = 'critical'": {"CRITICAL " + errors1},
	} {
		onNode(t, func(t *testing.T, n *rig) {
			n.expect(overrideTable + table)
			d := n.daemon()
			n.count(n.ib0, "symbol_error", 50)
			n.count(n.ib1, "symbol_error", 50)
			assertAlarms(t, d.poll(), want...)
			assertAlarms(t, n.check(), want...)
		})
	}
}

func TestBadOverrides(t *testing.T) {
	for table, want := range map[string]string{
		"match = ['ib0']":                         "status: the table changes nothing",
		"status = 'fatal'":                        `status: write "CRITICAL", "WARNING" or "off"`,
		"status = 'off'\nmatch = []":              "match: the list is empty",
		"status = 'off'\nmatch = 'ib0'":           "match: found a string",
		"status = 'off'\nchecks = ['flap']":       `did you mean "flaps"`,
		"status = 'off'\nchecks = ['visibility']": "stays UNKNOWN",
		"status = 'CRITICAL'\nchecks = ['qps']":   "only faults of a link or the host can be CRITICAL",
		"status = 'off'\nuntil = 'tomorrow'":      "until: found a string; write a date",
		"critical_flap = 5":                       `critical_flap: unknown key; did you mean "critical_flaps"`,
		"critical_flaps = 0":                      "critical_flaps: 0 is out of range",
	} {
		var written map[string]any
		require.NoError(t, toml.Unmarshal([]byte(table), &written))
		cfg := health.DefaultConfig()
		cfg.Override = []health.Table{written}
		assert.ErrorContains(t, cfg.Check(), want, table)
	}
}

func TestAnOverrideCannotDrainForAPeersFault(t *testing.T) {
	s := newDaemonScene(t)
	s.cfg.Override = []health.Table{{"status": "CRITICAL"}}
	s.poll()
	countHW(s.ib, "req_cqe_error", 5000)
	s.finds(s.after(time.Second), "WARNING errors ib0/1: completion_errors +5000")
}

func TestARaisedLimitClearsTheFindingAtOnce(t *testing.T) {
	onNode(t, func(t *testing.T, n *rig) {
		d := n.flapped()
		n.count(n.ib1, "symbol_error", 9000)
		assertAlarms(t, d.poll(), threeFlaps, "CRITICAL errors ib1/1")
		d.stop()
		n.cfg.Limits = health.Table{"bit_error_burst": 1000}
		assertAlarms(t, n.check(), threeFlaps, "WARNING errors ib1/1")
		n.cfg.Limits = health.Table{"bit_error_burst": 10000, "critical_flaps": 4, "flap_quiet": "1s"}
		assertAlarms(t, n.daemon().last)
	})
}

func TestAPortThatIsExcusedDoesNotMakeItsGroupFallShort(t *testing.T) {
	for name, excuse := range map[string]func(*rig){
		"ignored":    func(n *rig) { n.cfg.Ignore = []string{"ib1/1"} },
		"overridden": func(n *rig) { n.cfg.Override = []health.Table{{"match": []string{"ib1"}, "status": "off"}} },
	} {
		t.Run(name, func(t *testing.T) {
			onNode(t, func(t *testing.T, n *rig) {
				n.cfg.Expect = []health.Expect{{LinkLayer: "InfiniBand", Ports: 2}}
				excuse(n)
				unplug(n.ib1)
				assertAlarms(t, n.check())
				unplug(n.ib0)
				assertAlarms(t, n.check(), "CRITICAL state ib0/1", "CRITICAL ports group 1: 0 active ports, expected 1")
			})
		})
	}
}

func TestAnnouncedWork(t *testing.T) {
	onNode(t, func(t *testing.T, n *rig) {
		d := n.daemon()
		n.announceWork("ib0", 2*time.Hour)
		n.count(n.ib0, "link_downed", 4) // before the daemon has heard of it
		d.poll()
		unplug(n.ib0)
		assertAlarms(t, d.poll(), "CRITICAL state ib0/1")

		plug(n.ib0)
		n.count(n.ib0, "link_downed", 6)
		n.count(n.ib0, "symbol_error", 9000)
		n.count(n.ib1, "link_downed", 1)
		assertAlarms(t, d.poll(), "WARNING flaps ib1/1")
		report := n.check()
		assertAlarms(t, report, "WARNING flaps ib1/1")
		assertNoted(t, report, `"ib0" are not held against it until 2026-01-01 03:00:00 UTC`)

		d.stop()
		d = n.daemon()
		n.count(n.ib0, "link_downed", 9)
		assertAlarms(t, d.after(2*time.Hour))
		n.count(n.ib0, "link_downed", 10)
		assertAlarms(t, d.poll(), "WARNING flaps ib0/1: the link went down between")
	})
}

func TestTheLogHasEachFindingsBeginningAndEnd(t *testing.T) {
	onNode(t, func(t *testing.T, n *rig) {
		d := n.daemon()
		unplug(n.ib1)
		d.poll()
		d.poll()
		plug(n.ib1)
		d.poll()
		d.poll()
		lines := strings.Split(strings.TrimSpace(d.log.String()), "\n")
		require.Len(t, lines, 2)
		assert.Contains(t, lines[0], `level=WARN msg="health: CRITICAL state: ib1/1: is DOWN, Polling`)
		assert.Contains(t, lines[0], "check the cable")
		assert.Contains(t, lines[1], `level=INFO msg="health: cleared after 20s: state: ib1/1`)

		unplug(n.ib1)
		d.poll()
		n.ib1.Unregister()
		d.poll()
		d.poll()
		assert.Contains(t, d.log.String(), "health: gone with its device after 20s: state: ib1/1")
	})
}
