//go:build linux

package health_test

import (
	"fmt"
	"math"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rdmastat/rdmastat/internal/testing/fakehost"
)

// cable adds a 400G RoCE port, r0 on eth_r0, with a sound optic. Its alarms are at 75 C, at -13.3 and
// 5.4 dBm received, and at -11.4 and 5.0 dBm sent. It warns at 70 C.
func (s *scene) cable() *fakehost.PHY {
	const reedSolomon = 50
	s.config += "\nbackend.ethtool.modules = true"
	s.roce()
	phy := &fakehost.PHY{FEC: reedSolomon, FECCounters: []uint64{0, 0, 1}, Module: fakehost.QSFP28()}
	setPower(phy, received, 0)
	s.Write("/sys/class/net/eth_r0/speed", 400_000)
	s.Write("/sys/class/net/eth_r0/carrier_changes", 1)
	s.SetPHYs(map[string]*fakehost.PHY{"eth_r0": phy})
	return phy
}

// The places of lane 3's power in SFF-8636.
const received, sent = 38, 54

func setPower(phy *fakehost.PHY, place int, dBm float64) {
	phy.Module.SetWords(0, place, uint16(math.Round(1e4*math.Pow(10, dBm/10))))
}

func setModuleHeat(phy *fakehost.PHY, celsius float64) {
	phy.Module.SetWords(0, 22, uint16(celsius*256))
}

// correct counts a minute of a 400G link.
func correct(phy *fakehost.PHY, ber float64, lostBlocks uint64) {
	phy.FECCounters[1] += lostBlocks
	phy.FECCounters[2] += uint64(ber * 400e9 * 60)
}

// reregister gives the device a new entry in its class, as a driver's recovery does.
func (s *scene) reregister(d *fakehost.Device) {
	entry := s.Root + "/sys/class/infiniband/" + d.Name
	target, err := os.Readlink(entry)
	require.NoError(s.t, err)
	// The old one is still there while the new one is made, so their inodes differ.
	require.NoError(s.t, os.Symlink(target, entry+".new"))
	require.NoError(s.t, os.Rename(entry+".new", entry))
}

func TestBitErrorRate(t *testing.T) {
	for _, test := range []struct {
		ber  float64
		lost uint64
		want string
	}{
		{1e-5, 0, ""},
		{1.1e-5, 0, "WARNING ber r0/1: eth_r0 corrects about 1e-05 of its bits"},
		{1e-7, 1, ""},
		{1.1e-7, 0, ""},
		{1.1e-7, 1, "WARNING ber r0/1: eth_r0 corrects about 1e-07 of its bits, and loses blocks"},
		{1e-9, 5, ""},
		{1e-9, 6, "WARNING errors r0/1: eth_r0 uncorrectable_blocks +6"},
	} {
		s := newDaemonScene(t)
		phy := s.cable()
		s.finds(s.poll())
		correct(phy, test.ber, test.lost)
		s.finds(s.after(time.Minute), test.want)
	}
}

func TestOpticsNearTheirLimits(t *testing.T) {
	const lane = "WARNING optics r0/1: eth_r0 lane 3 "
	for _, test := range []struct {
		place int
		dBm   float64
		want  string
	}{
		{received, -12.2, ""},
		{received, -12.4, lane + "receives -12.4 dBm, and the module's low alarm is at -13.3"},
		{received, -29, lane + "receives -28.9 dBm"}, // the nearest that it can tell
		{received, -30, ""},
		{received, 4.3, ""},
		{received, 4.5, lane + "receives 4.5 dBm, and the module's high alarm is at 5.4"},
		{sent, -10.3, ""},
		{sent, -10.5, lane + "sends -10.5 dBm, and the module's low alarm is at -11.4"},
		{sent, 3.9, ""},
		{sent, 4.1, lane + "sends 4.1 dBm, and the module's high alarm is at 5.0"},
	} {
		s := newScene(t)
		phy := s.cable()
		setPower(phy, test.place, test.dBm)
		s.finds(s.poll(), test.want)
	}
}

func TestAValueThatHoversAtItsLimitIsOneFinding(t *testing.T) {
	s := newDaemonScene(t)
	phy := s.cable()
	setPower(phy, received, -12.4)
	s.finds(s.poll(), "WARNING optics r0/1: eth_r0")
	setPower(phy, received, -12.2)
	s.finds(s.after(14*time.Minute), "WARNING optics r0/1: until 2026-01-01 01:00:00 UTC: eth_r0 lane 3 receives -12.4 dBm")
	s.finds(s.after(time.Minute))
}

func TestHeatOfAModule(t *testing.T) {
	for celsius, want := range map[float64]string{
		69.9: "",
		70:   "WARNING heat r0/1: the module of eth_r0 is at 70 C, and its warning at 70",
		74.9: "WARNING heat r0/1",
		75:   "CRITICAL heat r0/1: the module of eth_r0 is at 75 C, and its alarm at 75",
	} {
		s := newScene(t)
		phy := s.cable()
		setModuleHeat(phy, celsius)
		s.finds(s.poll(), want)
	}
}

func TestHeatOfAChip(t *testing.T) {
	for _, test := range []struct {
		input, critical int
		want            string
	}{
		{99_900, 105_000, ""},
		{100_000, 105_000, "WARNING heat ib0: the sensor asic is at 100 C, and its alarm at 105"},
		{104_900, 105_000, "WARNING heat ib0"},
		{105_000, 105_000, "CRITICAL heat ib0: the sensor asic is at 105 C, and its alarm at 105"},
		{105_000, 0, ""},
	} {
		s := newScene(t)
		for file, value := range map[string]any{
			"temp1_label": "asic", "temp1_input": test.input, "temp1_crit": test.critical,
			"temp2_label": "Module0", "temp2_input": 40_000, "temp2_crit": 75_000, // whose limit is not the chip's
		} {
			s.ib.Set("device/hwmon/hwmon0/"+file, value)
		}
		s.finds(s.poll(), test.want)
	}
}

func TestPCIeErrors(t *testing.T) {
	for _, test := range []struct {
		corrected, nonfatal, fatal int
		want, afterQuiet           string
	}{
		{corrected: 160}, // 100 at once, and 1 a second
		{corrected: 161, want: "WARNING bus ib0: 0000:00:01.0 correctable_errors +161 in 1m"},
		{nonfatal: 1, want: "WARNING bus ib0: 0000:00:01.0 nonfatal_errors +1"},
		{fatal: 1, want: "CRITICAL bus ib0: 0000:00:01.0 fatal_errors +1", afterQuiet: "CRITICAL bus"},
	} {
		s := newDaemonScene(t)
		rootPort, _ := s.behindASwitch()
		s.SetAER(rootPort, 9000, 9, 9)
		s.finds(s.poll())
		s.SetAER(rootPort, 9000+test.corrected, 9+test.nonfatal, 9+test.fatal)
		s.finds(s.after(time.Minute), test.want)
		s.finds(s.after(15*time.Minute), test.afterQuiet)
		s.finds(s.after(45 * time.Minute))
	}
}

func TestFirmwareFaults(t *testing.T) {
	s := newDaemonScene(t)
	s.SetReporters(2, 2, s.ib)
	s.finds(s.poll())
	s.finds(s.after(time.Minute))
	s.SetReporters(3, 3, s.ib)
	s.finds(s.after(time.Minute), "WARNING firmware ib0: fw errors +1, fw_fatal errors +1")
	s.finds(s.after(15 * time.Minute))
}

func TestAFaultIsFoundThoughItsRecoveryRegistersTheDeviceAnew(t *testing.T) {
	s := newDaemonScene(t)
	s.SetAER(s.ib.PCIPath, 0, 0, 0)
	s.SetReporters(0, 0, s.ib)
	s.finds(s.poll())
	s.SetAER(s.ib.PCIPath, 0, 0, 1)
	s.SetReporters(1, 1, s.ib)
	s.reregister(s.ib)
	s.finds(s.after(time.Minute), "CRITICAL bus ib0: 0000:10:00.0 fatal_errors +1", "WARNING firmware ib0: fw errors +1, fw_fatal errors +1")
}

func TestRailsWhoseSettingsDisagree(t *testing.T) {
	for name, test := range map[string]struct {
		mtus    [3]int
		slowOne bool
		want    string
	}{
		"alike":                   {mtus: [3]int{9000, 9000, 9000}},
		"all enough for 4096":     {mtus: [3]int{9000, 4192, 9000}},
		"one a byte short":        {mtus: [3]int{9000, 4191, 9000}, want: "WARNING settings r1/1: has mtu 2048, where r0/1 has mtu 4096"},
		"the first is the odd":    {mtus: [3]int{1500, 9000, 9000}, want: "WARNING settings r0/1: has mtu 1024, where r1/1 has mtu 4096"},
		"one on a slower network": {mtus: [3]int{1500, 9000, 9000}, slowOne: true},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t)
			s.cfg.Skip = []string{"siblings"}
			for i, mtu := range test.mtus {
				d := s.Add(fmt.Sprint("r", i), fakehost.MLX5RoCE(fmt.Sprint("eth", i)))
				s.Write(fmt.Sprintf("/sys/class/net/eth%d/mtu", i), mtu)
				if test.slowOne && i == 0 {
					d.Set("ports/1/rate", "100 Gb/sec (4X EDR)")
				}
			}
			s.finds(s.poll(), test.want)
		})
	}
}

func TestSettingsAreJudgedByThePastAndThenByAVote(t *testing.T) {
	stage := func(mtus ...int) *scene {
		s := newDaemonScene(t)
		for i, mtu := range mtus {
			s.Add(fmt.Sprint("r", i), fakehost.MLX5RoCE(fmt.Sprint("eth", i)))
			s.Write(fmt.Sprintf("/sys/class/net/eth%d/mtu", i), mtu)
		}
		return s
	}
	s := stage(1500, 9000)
	s.finds(s.poll(), "WARNING settings r0/1 has mtu 1024 and r1/1 has mtu 4096, and nothing tells which is right")

	s = stage(9000, 9000, 9000)
	s.poll()
	s.Write("/sys/class/net/eth0/mtu", 1500)
	s.Write("/sys/class/net/eth1/mtu", 1500)
	s.finds(s.after(time.Minute), "WARNING settings r0/1: has mtu 1024, where r2/1 has mtu 4096; it changed", "WARNING settings r1/1")
	s.Write("/sys/class/net/eth2/mtu", 1500)
	s.finds(s.after(time.Minute), "WARNING settings r0/1: its MTU fell from 4096 to 1024", "WARNING settings r1/1", "WARNING settings r2/1")
}

func TestARailWithoutAnAddress(t *testing.T) {
	const linkLocal, routable = "fe80:0000:0000:0000:0200:00ff:fe00:0001", "0000:0000:0000:0000:0000:ffff:c612:0001"
	const none, selfAssigned = "0000:0000:0000:0000:0000:0000:0000:0000", "0000:0000:0000:0000:0000:ffff:a9fe:0102"
	for _, test := range []struct {
		gids       []string
		want, note string
	}{
		{gids: []string{linkLocal, selfAssigned}},
		{gids: []string{linkLocal, none}, want: "WARNING address r2/1: has no IP address on eth2, where r0/1 has one"},
		{gids: []string{none, none}, want: "CRITICAL address r2/1: is active and has no GID"},
		{gids: []string{linkLocal, none, routable}, note: "r2/1: has its address at GID index 2, where r0/1 has 1"},
	} {
		s := newScene(t)
		for i, gids := range [][]string{{linkLocal, routable}, {linkLocal, routable}, test.gids} {
			d := s.Add(fmt.Sprint("r", i), fakehost.MLX5RoCE(fmt.Sprint("eth", i)))
			for index, gid := range gids {
				d.Set(fmt.Sprint("ports/1/gids/", index), gid)
				d.Set(fmt.Sprint("ports/1/gid_attrs/types/", index), "RoCE v2")
				d.Set(fmt.Sprint("ports/1/gid_attrs/ndevs/", index), fmt.Sprint("eth", i))
			}
			s.Write(fmt.Sprintf("/sys/class/net/eth%d/mtu", i), 9000)
		}
		report := s.poll()
		s.finds(report, test.want)
		assert.Contains(t, notesOf(report), test.note)
	}
}

func TestARailWithoutPFC(t *testing.T) {
	const byDSCP = 5
	s := newScene(t)
	for i := range 3 {
		s.Add(fmt.Sprint("r", i), fakehost.MLX5RoCE(fmt.Sprint("eth", i)))
		s.Write(fmt.Sprintf("/sys/class/net/eth%d/mtu", i), 9000)
	}
	s.SetDCB(map[string][]byte{"eth0": fakehost.DCB(8, byDSCP), "eth1": fakehost.DCB(8, byDSCP), "eth2": fakehost.DCB(0)})
	s.finds(s.poll(), "WARNING settings r2/1: has pfc_mask 0, trust pcp, where r0/1 has pfc_mask 8, trust dscp")
	s.SetDCB(map[string][]byte{"eth0": fakehost.DCB(0), "eth1": fakehost.DCB(0), "eth2": fakehost.DCB(0)})
	s.finds(s.after(time.Minute)) // to do without is a valid choice
}

func TestAProcessNearItsMemoryLockLimit(t *testing.T) {
	for _, test := range []struct{ pinned, limit, want string }{
		{"900 kB", "1024000", ""},
		{"904 kB", "1024000", "WARNING memlock ib0: train (pid 70, user1) has pinned 90% of its memory lock limit"},
		{"904 kB", "unlimited", ""},
	} {
		s := newScene(t)
		s.AddProcess(70, "train", "/")
		s.Write("/proc/70/status", "Tgid:\t70\nUid:\t1000\t1000\t1000\t1000\nCapEff:\t0000000000000000\nVmPin:\t"+test.pinned)
		s.Write("/proc/70/limits", "Limit  Soft Limit  Hard Limit  Units\nMax locked memory  "+test.limit+"  unlimited  bytes")
		s.ib.SetObjects(fakehost.Contexts, fakehost.Context(1).With(fakehost.Thread(70)))
		s.ib.SetObjects(fakehost.MRs, fakehost.MR(1, 1, 4096).With(fakehost.Thread(70)))
		s.finds(s.judge(), test.want)
	}
}

func TestACardWithoutADriver(t *testing.T) {
	const function = "/sys/bus/pci/devices/0000:5e:00.0/"
	const unbound = "WARNING driver the mellanox card at 0000:5e:00.0 has no driver"
	stage := func(s *scene) *scene {
		s.Write(function+"class", "0x020700")
		s.Write(function+"vendor", "0x15b3")
		s.Write(function+"device", "0x1021")
		return s
	}
	s := stage(newScene(t))
	s.finds(s.poll(), unbound)

	s = stage(newScene(t))
	s.ignore("0000:5e:*")
	s.finds(s.poll())

	s = newDaemonScene(t)
	s.poll()
	s.finds(stage(s).after(time.Minute)) // as while a driver is reloaded
	s.finds(s.after(time.Second), unbound)
	s.Link(function+"driver", "../../drivers/vfio-pci")
	s.finds(s.after(time.Second))
}

func TestADeviceWithoutAUverbsEntry(t *testing.T) {
	const lacks = " uverbs ib0: has no entry in /sys/class/infiniband_verbs"
	for name, test := range map[string]struct {
		entries []string
		unused  bool
		want    string
	}{
		"all have one":              {entries: []string{"ib0", "ib1", "irdma0"}},
		"none has one":              {},
		"its sibling has one":       {entries: []string{"ib1", "irdma0"}, want: "CRITICAL" + lacks},
		"only another driver has":   {entries: []string{"irdma0"}, want: "WARNING" + lacks + "\nWARNING uverbs ib1"},
		"a device that is not used": {entries: []string{"ib1", "irdma0"}, unused: true},
	} {
		t.Run(name, func(t *testing.T) {
			s := newDaemonScene(t)
			s.Add("ib1", fakehost.MLX5())
			s.Add("irdma0", fakehost.Generic("ice"))
			if test.unused {
				disable(s.ib)
			}
			s.Write("/sys/class/infiniband_verbs/abi_version", 6)
			for i, device := range test.entries {
				s.Write(fmt.Sprintf("/sys/class/infiniband_verbs/uverbs%d/ibdev", i), device)
			}
			s.finds(s.poll()) // a new device gets its entry a moment late
			s.finds(s.after(time.Second), strings.Split(test.want, "\n")...)
		})
	}
}
