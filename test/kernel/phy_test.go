//go:build linux

package kernel_test

import (
	"encoding/json"
	"fmt"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/rdmastat/rdmastat/internal/monitor"
	"github.com/rdmastat/rdmastat/internal/option"
	"github.com/rdmastat/rdmastat/internal/polling"
	"github.com/rdmastat/rdmastat/internal/testing/fakehost"
	"github.com/rdmastat/rdmastat/internal/testing/testenv/guest"
	"github.com/rdmastat/rdmastat/internal/testing/testenv/vm"
	"github.com/rdmastat/rdmastat/pkg/kernel"
)

// onlyEthtool turns on all of that backend, with slow readings at each poll.
func onlyEthtool(cfg *monitor.Config) {
	cfg.Backends, cfg.SlowInterval = []string{"ethtool"}, option.Duration(time.Second)
	cfg.Backend = map[string]map[string]any{"ethtool": {"modules": true, "infiniband": true}}
}

// hurried is the live host with a clock that gains a minute at each poll.
type hurried struct {
	kernel.Host
	polling.Framer
	minutes atomic.Int64
}

func newHurried() *hurried {
	h := &hurried{Host: kernel.Live("/sys", "/proc")}
	h.Framer = polling.FramerOf(h.Host)
	return h
}

func (h *hurried) Uptime() time.Duration { return time.Duration(h.minutes.Load()) * time.Minute }

func (h *hurried) BeginPoll() (time.Time, time.Duration, error) {
	h.minutes.Add(1)
	return h.Now(), h.Uptime(), nil
}

func ethtoolSays(t *testing.T, args ...string) string {
	t.Helper()
	out, err := exec.Command("ethtool", args...).Output()
	require.NoError(t, err)
	return string(out)
}

func TestFECAndTheLinkEqualEthtools(t *testing.T) {
	netdev := guest.AddCard(t, guest.MLX5("roce0", guest.RoCE)).Netdev(1)
	netdev.SetFEC(t, unix.ETHTOOL_FEC_RS)
	netdev.Statistics.Set(t, "rx_crc_errors_phy", 9)
	for name, value := range map[string]uint64{"corrected_bits": 1 << 40, "corrected_blocks": 1000, "uncorrectable_blocks": 3} {
		netdev.SetPHYCounter(t, name, value)
	}
	p := newPoller(t, monitor.Options{Host: newHurried()}, onlyEthtool)

	var shown []struct {
		Active     []string
		Statistics map[string]struct{ Total int64 }
	}
	require.NoError(t, json.Unmarshal([]byte(ethtoolSays(t, "--json", "-I", "--show-fec", netdev.Name)), &shown))
	want := fields{"crc_errors": int64(9)}
	for name, counter := range shown[0].Statistics {
		want[name] = counter.Total
	}
	require.Len(t, want, 4)
	all := p.poll(t)
	assert.Equal(t, want, all.one(t, "rdma_phy", "port=1", "netdev="+netdev.Name).Fields)
	assert.Equal(t, fields{"fec": strings.ToLower(shown[0].Active[0])}, all.one(t, "rdma_link").Fields)

	netdev.SetPHYCounter(t, "corrected_bits", 1<<40+6000) // of a minute at 100 Gb/s
	assert.Equal(t, 1e-9, p.poll(t).one(t, "rdma_link").Fields["raw_ber"])
	netdev.SetCarrier(t, false)
	netdev.SetCarrier(t, true)
	assert.NotContains(t, p.poll(t).one(t, "rdma_link").Fields, "raw_ber", "across a flap")

	netdev.SetCarrier(t, false)
	for _, reason := range [][2]int{{0, 1}, {2, 5}, {3, 1}, {4, 0}, {9, 0}} {
		netdev.SetDownReason(t, reason[0], reason[1])
		ours, _ := p.poll(t).one(t, "rdma_link").Fields["down_reason"].(string)
		assert.Contains(t, strings.ToLower(ethtoolSays(t, netdev.Name)), strings.ToLower("Link detected: no ("+ours+")"))
	}
}

func TestLinkDownsComeFromNetlinkAndIPoIBIsRead(t *testing.T) {
	guest.OnlyOn(t, vm.Newest)
	guest.AddCard(t, guest.CardOptions{Name: "roce0", Link: guest.RoCE, Driver: "ice"}).Netdev(1).SetPHYCounter(t, "link_downs", 4)
	options := guest.MLX5("ib0", guest.InfiniBand)
	options.IPoIB, options.Statistics = true, []string{"rx_corrected_bits_phy"}
	guest.AddCard(t, options).Netdev(1).Statistics.Set(t, "rx_corrected_bits_phy", 77)

	all := newPoller(t, monitor.Options{}, onlyEthtool).poll(t)

	assert.Equal(t, fields{"link_downs": int64(4)}, all.one(t, "rdma_phy", "device=roce0").Fields)
	assert.Equal(t, fields{"corrected_bits": int64(77)}, all.one(t, "rdma_phy", "device=ib0", "netdev=ib0n1").Fields)
}

// moduleDump is what ethtool -m prints.
type moduleDump string

func (d moduleDump) text(t *testing.T, label string) string {
	t.Helper()
	match := regexp.MustCompile(`(?m)^\s*(?:` + label + `) *: (.*?) *$`).FindStringSubmatch(string(d))
	require.NotNil(t, match, "%s in\n%s", label, d)
	return match[1]
}

func (d moduleDump) number(t *testing.T, label, unit string) float64 {
	t.Helper()
	before, _, _ := strings.Cut(d.text(t, label), " "+unit)
	value, err := strconv.ParseFloat(before[strings.LastIndex(before, " ")+1:], 64)
	require.NoError(t, err)
	return value
}

func TestModulesEqualEthtoolsAndKeepTheirFlags(t *testing.T) {
	netdev := guest.AddCard(t, guest.MLX5("roce0", guest.RoCE)).Netdev(1)
	p := newPoller(t, monitor.Options{Host: newHurried()}, onlyEthtool)
	for _, tc := range []struct {
		module fakehost.EEPROM
		dark   []string
		sfp    bool
	}{
		{fakehost.QSFP28(), []string{"rx4"}, false}, {fakehost.OSFP(), []string{"rx2", "tx2"}, false},
		{fakehost.SFP28(), nil, true}, {fakehost.ExternalSFP28(), nil, true},
	} {
		netdev.Plug(t, tc.module)
		flagsRead := func() (n int) {
			for i, read := range netdev.ModuleReads(t) {
				if read == 1 && tc.module.Latched(i) {
					n++
				}
			}
			return n
		}
		all := p.poll(t)
		assert.Zero(t, flagsRead())
		dump := moduleDump(ethtoolSays(t, "-m", netdev.Name))
		assert.NotZero(t, flagsRead(), "ethtool does read them")

		assert.Equal(t, fields{
			"manufacturer": dump.text(t, "Vendor name"), "part": dump.text(t, "Vendor PN"), "serial": dump.text(t, "Vendor SN"),
			"temperature_celsius":         dump.number(t, "Module temperature", "degrees C"),
			"temperature_warning_celsius": dump.number(t, "Module temperature high warning threshold", "degrees C"),
			"temperature_alarm_celsius":   dump.number(t, "Module temperature high alarm threshold", "degrees C"),
			"rx_power_low_dbm":            dump.number(t, "Laser rx power low alarm threshold", "dBm"),
			"rx_power_high_dbm":           dump.number(t, "Laser rx power high alarm threshold", "dBm"),
			"tx_power_low_dbm":            dump.number(t, "Laser output power low alarm threshold", "dBm"),
			"tx_power_high_dbm":           dump.number(t, "Laser output power high alarm threshold", "dBm"),
		}, all.one(t, "rdma_module", "lane=").Fields)

		if tc.sfp {
			assert.Equal(t, fields{
				"rx_dark": int64(0), "rx_power_dbm": dump.number(t, "Receiver signal average optical power", "dBm"),
				"tx_dark": int64(0), "tx_power_dbm": dump.number(t, "Laser output power", "dBm"),
			}, all.one(t, "rdma_module", "lane=1").Fields)
			continue
		}
		lanes := all.where("rdma_module").values("lane")
		require.Equal(t, []string{"1", "2", "3", "4"}, lanes)
		for _, lane := range lanes {
			want := fields{}
			for direction, label := range map[string]string{"rx": "(?:Rcvr|Receiver) signal", "tx": "Transmit avg"} {
				want[direction+"_dark"] = int64(1)
				if !slices.Contains(tc.dark, direction+lane) {
					want[direction+"_dark"] = int64(0)
					want[direction+"_power_dbm"] = dump.number(t, fmt.Sprintf(`%s.*\(Channel %s\)`, label, lane), "dBm")
				}
			}
			assert.Equal(t, want, all.one(t, "rdma_module", "lane="+lane).Fields)
		}
	}
}

func TestOnlyModulesNeedTheCapabilityAndAllReplay(t *testing.T) {
	guest.OnlyOn(t, vm.Newest)
	netdev := guest.AddCard(t, guest.MLX5("roce0", guest.RoCE)).Netdev(1)
	netdev.SetFEC(t, unix.ETHTOOL_FEC_BASER)
	netdev.Plug(t, fakehost.OSFP())
	const settings = `backends = ["ethtool"]` + ethtoolTable + "modules = true"
	config := configFile(t, settings)

	denied, log := rdmastat(t, asNobody, "-once", "-config", config)
	assert.Equal(t, "denied", denied.status(t, "ethtool"))
	assert.Equal(t, 1, strings.Count(log, "modules.conf"), log)
	assert.Equal(t, "baser", denied.one(t, "rdma_link").Fields["fec"])
	assert.Empty(t, denied.where("rdma_module"))

	live := once(t, settings, append(slices.Clone(asNobody), "--inh-caps=+net_admin", "--ambient-caps=+net_admin")...)
	require.Len(t, live.where("rdma_module"), 5)

	file := filepath.Join(t.TempDir(), "host.rec")
	rdmastat(t, nil, "record", "-config", config, "-o", file, "-count", "1")
	netdev.Plug(t, fakehost.QSFP28())
	replayed, _ := rdmastat(t, nil, "-config", config, "-replay", file)
	assert.Equal(t, live.timeless(), replayed.timeless())
}

// The kernel holds RTNL meanwhile, so the netdevs' statistics go too.
func TestAHungModuleOrFECCostsNoCounterAndNoState(t *testing.T) {
	guest.OnlyOn(t, vm.Newest)
	sick, assertHealthy := sickBesideHealthy(t, guest.RoCE)
	sick.Netdev(1).SetFEC(t, unix.ETHTOOL_FEC_RS)
	sick.Netdev(1).Plug(t, fakehost.OSFP())
	p := newPoller(t, monitor.Options{Host: newHurried()}, onlyEthtool, shortTimeout, func(cfg *monitor.Config) {
		cfg.Backends = []string{"nldev", "sysfs", "ethtool"}
	})
	for _, call := range []guest.Call{guest.FECCall, guest.ModuleCall} {
		guest.Await(t, "the module", func() bool { return len(p.pollSick(t).where("rdma_module")) == 5 })
		before := sick.Calls(t, call)
		release := sick.Hang(t, call)
		guest.Await(t, "the call to hang", func() bool {
			p.pollSick(t)
			return sick.Calls(t, call) > before
		})
		for range 2 {
			all := p.pollSick(t)
			assertHealthy(all)
			assert.True(t, all.isUp(t, "sick"), call)
			assert.Equal(t, "ACTIVE", all.one(t, "rdma_port", "device=sick").Fields["state"])
			assert.Len(t, all.where("rdma_hw_counters", "device=sick"), 1)
		}
		assert.Equal(t, 1, sick.Calls(t, call)-before, "one call is in flight")
		release()
	}
}
