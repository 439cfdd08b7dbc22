package health_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rdmastat/rdmastat/internal/agent/config"
	"github.com/rdmastat/rdmastat/internal/health"
	"github.com/rdmastat/rdmastat/internal/node"
	"github.com/rdmastat/rdmastat/internal/testing/fakehost"
	"github.com/rdmastat/rdmastat/internal/testing/testenv"
)

// expect sets the node's groups from the text of a configuration.
func (n *rig) expect(text string) {
	cfg, err := config.Load(testenv.Save(n.t, text))
	require.NoError(n.t, err)
	n.cfg.Expect, n.cfg.Override = cfg.Health.Expect, cfg.Health.Override
}

// learn expects what the node now has.
func (n *rig) learn() string {
	p := n.launch(health.Options{Check: true, ReadOnly: true})
	p.poll()
	tables, err := p.Learn()
	require.NoError(n.t, err)
	n.expect(tables)
	return tables
}

// growToGPUHost gives the node eight 400G rails and a 200G Ethernet bond on another model, and no memory.
func (n *rig) growToGPUHost() (bond *fakehost.Device) {
	n.cfg.StateFile = ""
	for i := 2; i < 8; i++ {
		n.Add(fmt.Sprint("ib", i), smallCard())
	}
	card := smallCard()
	card.LinkLayer, card.Rate = node.Ethernet, "200 Gb/sec (2X NDR)"
	card.Files = map[string]string{"hca_type": "MT41692", "board_id": "MT_0000000884", "fw_ver": "32.38.3056"}
	return n.Add("mlx5_bond_0", card)
}

func TestLearnedGroupsOnAGPUHost(t *testing.T) {
	onNode(t, func(t *testing.T, n *rig) {
		bond := n.growToGPUHost()
		n.learn()
		assert.Equal(t, []health.Expect{{
			Name: "infiniband-400g", LinkLayer: "InfiniBand", Model: "MT4129", BoardID: "MT_0000000838",
			Ports: 8, RateGbps: 400, FWVersion: []string{"28.41.1000"},
		}, {
			Name: "ethernet-200g", LinkLayer: "Ethernet", Model: "MT41692", BoardID: "MT_0000000884",
			Ports: 1, RateGbps: 200, FWVersion: []string{"32.38.3056"},
		}}, n.cfg.Expect)
		assertAlarms(t, n.check())

		n.ib0.Set("fw_ver", "28.39.2048")
		n.ib1.Set("ports/1/rate", "200 Gb/sec (2X NDR)")
		assertAlarms(t, n.check(),
			"CRITICAL rate ib1/1: runs at 200 Gb/s, expected at least 400 Gb/s",
			"WARNING version ib0: has firmware 28.39.2048, where infiniband-400g expects 28.41.1000")
		n.ib0.Set("fw_ver", "28.41.1000")

		const seven = "CRITICAL ports infiniband-400g: 7 active ports, expected 8"
		n.ib1.Set("ports/1/state", "1: DOWN")
		n.ib1.Set("ports/1/phys_state", "3: Disabled")
		assertAlarms(t, n.check(), seven+"; ib1/1 is DOWN, Disabled")
		n.ib1.Unregister()
		assertAlarms(t, n.check(), seven)
		bond.Rename("ib1") // it does not pass for the rail whose name it takes
		assertAlarms(t, n.check(), seven)
	})
}

func TestWhatIsLearnedHoldsOnItsHost(t *testing.T) {
	for name, c := range map[string]struct {
		stage  func(*rig)
		groups []string
		match  []string // of the first
	}{
		"one model at two rates": {
			func(n *rig) { n.ib1.Set("ports/1/rate", "2.5 Gb/sec (1X SDR)") },
			[]string{"infiniband-400g", "infiniband-2.5g"}, []string{"ib0"},
		},
		"two models at one rate": {
			func(n *rig) { n.ib1.Set("hca_type", "MT4131") },
			[]string{"infiniband-400g", "infiniband-400g-2"}, nil,
		},
		"a port that is unused": {
			func(n *rig) {
				n.Add("mlx4_0", fakehost.MLX4()).Set("ports/2/state", "1: DOWN")
				n.Write("/sys/class/infiniband/mlx4_0/ports/2/phys_state", "2: Polling")
			},
			[]string{"infiniband-400g", "infiniband-56g"}, nil,
		},
		"signs of globs, TOML and variables": {
			func(n *rig) {
				n.ib0.Rename(`a[0]*"{b}\`)
				n.ib0.Set("ports/1/rate", "100 Gb/sec (4X EDR)")
				for _, d := range []*fakehost.Device{n.ib0, n.ib1} {
					d.Set("fw_ver", "4.4(1c) ${HOME} #é")
				}
			},
			[]string{"infiniband-100g", "infiniband-400g"}, []string{`a\[0\]\*"\{b\}\\`},
		},
		"a driver that names no model": {
			func(n *rig) {
				card := fakehost.Generic("efa")
				card.LinkLayer = "Unknown"
				n.Add("efa_0", card)
			},
			[]string{"unknown", "infiniband-400g"}, nil,
		},
	} {
		t.Run(name, func(t *testing.T) {
			onNode(t, func(t *testing.T, n *rig) {
				c.stage(n)
				tables := n.learn()
				var groups []string
				for _, g := range n.cfg.Expect {
					groups = append(groups, g.Name)
				}
				require.Equal(t, c.groups, groups, tables)
				assert.Equal(t, c.match, n.cfg.Expect[0].Match)
				assertAlarms(t, n.check())
			})
		})
	}
}

const expectTable = "[[inputs.rdmastat.health.expect]]\n"

func TestGlobsThatMatchNothingAreReported(t *testing.T) {
	for table, want := range map[string]string{
		"match = ['mlx5_*']\nports = 2": "CRITICAL ports group 1: 0 active ports, expected 2; nothing matches mlx5_*",
		"model = 'MT4123'\nports = 2":   "CRITICAL ports group 1: 0 active ports, expected 2; nothing matches model MT4123",
		"board_id = 'DEL*'\nrate_gbps = 400": "WARNING ports group 1: matches no port, so nothing is expected of any; " +
			"nothing matches board_id DEL*",
		"name = 'rails'\nmatch = ['ib?', 'ib9/1']\nports = 2": "note ports rails: nothing matches ib9/1",
	} {
		onNode(t, func(t *testing.T, n *rig) {
			n.expect(expectTable + table)
			assert.Contains(t, spelled(n.check()), want)
		})
	}
}

func TestTheDaemonLogsAnIdleGlobOnce(t *testing.T) {
	onNode(t, func(t *testing.T, n *rig) {
		n.expect(expectTable + "match = ['ib?', 'ib9/1']\nports = 2")
		n.cfg.Ignore = []string{"mlx4_*"}
		d := n.daemon()
		assertAlarms(t, d.poll())
		assert.Equal(t, 1, strings.Count(d.log.String(), "group 1: nothing matches ib9/1"))
		assert.Equal(t, 1, strings.Count(d.log.String(), `mlx4_*\" matches nothing`))
	})
}

func TestWrongHealthTablesAreRefused(t *testing.T) {
	const table = "[inputs.rdmastat.health]\n"
	for text, want := range map[string]string{
		table + "memory = '0s'":                             "health.memory: 0s is out of range",
		table + "skip = ['flap']":                           `health.skip: "flap" is not a check that can be skipped`,
		table + "limits = { critical_flaps = 0 }":           "health.limits.critical_flaps: 0 is out of range",
		table + "statefile = 'x'":                           `health.statefile: unknown key`,
		expectTable + "name = 'rails'":                      "the table expects nothing",
		expectTable + "fw_version = ['']":                   "fw_version: empty pattern",
		expectTable + "ports = 8\nmatch = ['mlx5_[0-7']":    "match: bad pattern",
		expectTable + "ports = 8\nlink_layer = 'infinibad'": `link_layer: unknown name "infinibad"`,
		expectTable + "rate_gbps = 400e9":                   "rate_gbps: 4e+11 is out of range",
		strings.Repeat(expectTable+"ports = 1\n", 257):      "there may be 256 of these tables",
	} {
		_, err := config.Load(testenv.Save(t, "[[inputs.rdmastat]]\n"+text))
		assert.ErrorContains(t, err, want)
	}
}
