package synthetic

import (
	"context"
	"fmt"
	"net/netip"
	"path"
	"strings"

	"github.com/rdmastat/rdmastat/internal/testing/fakehost"
)

// stageCard gives a card a sound bus and its temperature, in thousandths of a degree.
func stageCard(h *fakehost.Host, d *fakehost.Device, temperature int) {
	bus := strings.Split(path.Base(d.PCIPath), ":")[1]
	h.SetAER(d.SetBridges("0000:00:" + bus + ".0")[0], 0, 0, 0)
	h.SetAER(d.PCIPath, 0, 0, 0)
	for file, value := range map[string]any{"label": "asic", "input": temperature, "crit": 105_000} {
		d.Set("device/hwmon/hwmon0/temp1_"+file, value)
	}
}

// stageEthernet sets both ports up alike. It returns the PHY of the one that has a cable.
func stageEthernet(h *fakehost.Host, cabled, spare *fakehost.Device) *fakehost.PHY {
	const fecOff, fecRS, noCable = 49, 50, 4
	settings := map[string][]byte{}
	for _, d := range []*fakehost.Device{cabled, spare} {
		h.Write("/sys/class/net/"+d.Netdev+"/mtu", 9000)
		settings[d.Netdev] = fakehost.DCB(1<<3, fakehost.ByDSCP)
	}
	h.SetDCB(settings)

	h.Write("/sys/class/net/"+cabled.Netdev+"/speed", 400_000)
	h.Write("/sys/class/net/"+cabled.Netdev+"/carrier_changes", 1)
	for i, address := range []string{"fe80::200:0:1:5", "::ffff:c000:221"} {
		for version, name := range []string{"IB/RoCE v1", "RoCE v2"} {
			if index := 2*i + version; index > 0 {
				cabled.Set(fmt.Sprint("ports/1/gids/", index), netip.MustParseAddr(address).StringExpanded())
				cabled.Set(fmt.Sprint("ports/1/gid_attrs/types/", index), name)
			}
		}
	}

	phy := &fakehost.PHY{FEC: fecRS, Module: weakOptic()}
	h.SetPHYs(map[string]*fakehost.PHY{
		cabled.Netdev: phy,
		spare.Netdev:  {Down: true, Reason: []uint8{noCable}, FEC: fecOff, Module: fakehost.EEPROM{}},
	})
	return phy
}

// weakOptic has all four lanes lit. The third receives -9.6 dBm, where its limit is -8.9.
func weakOptic() fakehost.EEPROM {
	m := fakehost.OSFP()
	m.At(0x10, 130)[0] = 0
	m.SetWords(0x11, 154, 15849, 16218, 14125, 17783)
	m.SetWords(0x11, 186, 12589, 11482, 1096, 10000)
	return m
}

// pin has a staged process pin some bytes, of the 64 GiB that it may.
func pin(h *fakehost.Host, pid uint32, bytes uint64) {
	folder := fmt.Sprint("/proc/", pid)
	status, _ := h.ReadFile(folder + "/status")
	h.Write(folder+"/status", fmt.Sprintf("%sVmPin:\t%d kB", status, bytes>>10))
	h.Write(folder+"/limits", fmt.Sprintf("Limit Soft Hard Units\nMax locked memory %d %[1]d bytes", uint64(64<<30)))
}

// FindProgram implements [kernel.Host].
func (host) FindProgram(string) error { return nil }

// Run answers as ibv_devinfo does.
func (h host) Run(_ context.Context, _ string, args ...string) ([]byte, error) {
	device := strings.TrimPrefix(args[len(args)-1], "--ib-dev=")
	guid, err := h.ReadFile("/sys/class/infiniband/" + device + "/node_guid")
	maxima := "max_qp: 131072\nmax_cq: 16777216\nmax_mr: 16777216\nmax_pd: 8388608\nmax_srq: 8388608\n"
	if device == "usnic_0" {
		maxima = "max_qp: 96\nmax_cq: 96\nmax_mr: 1048576\nmax_pd: 1000000\nmax_srq: 0\n"
	}
	return fmt.Appendf(nil, "node_guid: %s%s", guid, maxima), err
}
