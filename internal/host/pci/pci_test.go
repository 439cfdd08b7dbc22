package pci_test

import (
	"encoding/xml"
	"flag"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rdmastat/rdmastat/internal/host/pci"
	"github.com/rdmastat/rdmastat/internal/testing/fakehost"
	"github.com/rdmastat/rdmastat/internal/testing/testenv"
	"github.com/rdmastat/rdmastat/pkg/kernel"
)

var trees = flag.String("trees", "", "a glob of copied hosts, such as those of hwloc's tests, to compare with lstopo")

// A switch with another beneath it, and a card on each.
const (
	outer = "00:01.0/01:00.0"
	inner = outer + "/02:01.0/10:00.0"
	card  = inner + "/11:00.0/12:00.0"
)

func locate(t *testing.T, host kernel.Host, address string) pci.Function {
	t.Helper()
	f, found := pci.Locate(host, pci.DevicesPath+"/"+address, address)
	require.True(t, found, address)
	return f
}

func withCard(t *testing.T, place string) (h *fakehost.Host, find func() pci.Function) {
	h = fakehost.New(t.TempDir())
	directory := h.AddFunction(place, 0x020700, 0x15b3)
	return h, func() pci.Function { return locate(t, h, path.Base(directory)) }
}

func nearest(h *fakehost.Host, f pci.Function) string {
	route, found := f.Nearest(pci.GPUs(h))
	if !found {
		return ""
	}
	return route.GPU.Address + " " + route.Distance.String()
}

func TestEachNearerGPUWins(t *testing.T) {
	h, card := withCard(t, card)
	h.AddFunction(inner+"/11:02.0/14:00.0", 0x030000, 0x1a03)
	h.Write(h.AddFunction(inner+"/11:03.0/15:00.0", 0x030000, 0x1002)+"/device", "0x515e")
	h.AddFunction(inner+"/11:04.0/16:00.0", 0x068000, 0x10de)
	assert.Empty(t, nearest(h, card()), "two BMCs and an NVSwitch")
	h.Write(h.AddGPU("80:01.0/81:00.0")+"/numa_node", 1)
	assert.Equal(t, "0000:81:00.0 SYS", nearest(h, card()))
	h.AddGPU("00:02.0/40:00.0")
	assert.Equal(t, "0000:40:00.0 PHB", nearest(h, card()))
	h.AddGPU(outer + "/02:00.0/03:00.0")
	assert.Equal(t, "0000:03:00.0 PXB", nearest(h, card()))
	h.AddFunction(inner+"/11:05.0/1f:00.0", 0x120000, 0x1002)
	assert.Equal(t, "0000:1f:00.0 PIX", nearest(h, card()))
	h.AddGPU(inner + "/11:01.0/13:00.0")
	assert.Equal(t, "0000:13:00.0 PIX", nearest(h, card()))
}

func TestBroadcomsTwoLevelsAreOneSwitch(t *testing.T) {
	h, card := withCard(t, card)
	h.AddGPU(outer + "/02:00.0/03:00.0/04:00.0/05:00.0")
	require.Equal(t, "0000:05:00.0 PXB", nearest(h, card()))
	for address, level := range map[string]string{"01:00.0": "0x0030", "10:00.0": "0x1030", "03:00.0": "0x1030"} {
		for file, value := range map[string]string{"vendor": "0x1000", "device": "0xc030", "subsystem_vendor": "0x1000", "subsystem_device": level} {
			h.Write(pci.DevicesPath+"/0000:"+address+"/"+file, value)
		}
	}
	assert.Equal(t, "0000:05:00.0 PIX", nearest(h, card()))
}

func TestAGuestsFlatTreeTellsNothing(t *testing.T) {
	for _, place := range []string{"00:05.0", "00:01.0/01:00.0"} {
		h, card := withCard(t, place)
		h.AddGPU("00:06.0")
		h.AddGPU("00:02.0/02:00.0")
		h.Write(pci.DevicesPath+"/0000:00:01.0/vendor", "0x1b36")
		h.Write("/sys/bus/pci/slots/5/address", "0000:"+path.Base(place)[:5])
		h.Mkdir("/sys/kernel/iommu_groups")
		assert.Empty(t, nearest(h, card())+card().Slot()+card().IOMMU(), place)
	}
	h, card := withCard(t, "00:01.0/01:00.0")
	h.Write(h.AddGPU("00:02.0/02:00.0")+"/numa_node", -1)
	assert.Empty(t, nearest(h, card()))
}

func TestSlotAndIOMMU(t *testing.T) {
	h, card := withCard(t, card)
	directory := pci.DevicesPath + "/0000:12:00.0"
	assert.Empty(t, card().Slot()+card().IOMMU())
	h.Write("/sys/bus/pci/slots/4/address", "0000:10:00")
	assert.Equal(t, "4", card().Slot())
	h.Write(directory+"/label", "NIC.Slot.7")
	assert.Equal(t, "NIC.Slot.7", card().Slot())
	h.Write("/sys/bus/pci/slots/7/address", "0000:12:00")
	assert.Equal(t, "7", card().Slot())

	h.Mkdir("/sys/kernel/iommu_groups/9")
	assert.Equal(t, "off", card().IOMMU())
	h.Link(directory+"/iommu_group", h.Root+"/sys/kernel/iommu_groups/9")
	assert.Empty(t, card().IOMMU(), "an old kernel has no type")
	h.Write("/sys/kernel/iommu_groups/9/type", "DMA-FQ")
	assert.Equal(t, "DMA-FQ", card().IOMMU())
}

func TestACSCountsOnlyBetweenTheTwo(t *testing.T) {
	h, card := withCard(t, card)
	h.AddGPU(inner + "/11:01.0/13:00.0")
	redirected := func() [2]bool {
		route, _ := card().Nearest(pci.GPUs(h))
		is, known := route.Redirected()
		return [2]bool{is, known}
	}
	h.SetACS(pci.DevicesPath+"/0000:00:01.0", 0x1d)
	h.SetACS(pci.DevicesPath+"/0000:11:00.0", 0x01)
	assert.Equal(t, [2]bool{false, true}, redirected(), "the root port, and source validation")
	h.SetACS(pci.DevicesPath+"/0000:11:01.0", 0x1d)
	assert.Equal(t, [2]bool{true, true}, redirected())
	require.NoError(t, os.Truncate(h.Root+pci.DevicesPath+"/0000:11:01.0/config", 64))
	assert.Equal(t, [2]bool{false, false}, redirected(), "all that a user may read")
}

// object is one of lstopo's.
type object struct {
	Type    string `xml:"type,attr"`
	Address string `xml:"pci_busid,attr"`
	Infos   []struct {
		Name  string `xml:"name,attr"`
		Value string `xml:"value,attr"`
	} `xml:"info"`
	Children []object `xml:"object"`
}

// endpoints collects the bridges above each function, and its slot.
func (o object) endpoints(above []string, bridges map[string][]string, slots map[string]string) {
	for _, info := range o.Infos {
		if info.Name == "PCISlot" {
			slots[o.Address] = info.Value
		}
	}
	if o.Type == "PCIDev" {
		bridges[o.Address] = above
	} else if o.Address != "" {
		above = append(slices.Clip(above), o.Address)
	}
	for _, child := range o.Children {
		child.endpoints(above, bridges, slots)
	}
}

// Every function stands in for a GPU. lstopo builds its tree from the bridges' bus numbers, not from sysfs's directories.
func TestSlotsAndSwitchesEqualLstopos(t *testing.T) {
	lstopo := testenv.Need(t, "lstopo-no-graphics")
	h, _ := withCard(t, card)
	for _, place := range []string{inner + "/11:01.0/13:00.0", outer + "/02:00.0/03:00.0", "00:02.0/40:00.0"} {
		h.AddGPU(place)
	}
	for bridge, buses := range map[string][2]byte{
		"00:01.0": {0x01, 0x13}, "01:00.0": {0x02, 0x13}, "02:00.0": {0x03, 0x03}, "02:01.0": {0x10, 0x13},
		"10:00.0": {0x11, 0x13}, "11:00.0": {0x12, 0x12}, "11:01.0": {0x13, 0x13}, "00:02.0": {0x40, 0x40},
	} {
		config := make([]byte, 64)
		config[0x0e], config[0x19], config[0x1a] = 1, buses[0], buses[1]
		require.NoError(t, os.WriteFile(h.Root+pci.DevicesPath+"/0000:"+bridge+"/config", config, 0o644))
	}
	h.Write("/sys/bus/pci/slots/7/address", "0000:12:00")
	h.Write("/sys/devices/system/cpu/online", 0)
	h.Write("/sys/devices/system/cpu/cpu0/topology/core_cpus", 1)
	copied, _ := filepath.Glob(*trees)

	for _, root := range append(copied, h.Root) {
		cmd := exec.Command(lstopo, "--whole-io", "--of", "xml")
		cmd.Env = append(os.Environ(), "HWLOC_FSROOT="+root, "HWLOC_COMPONENTS=linux,stop", "HWLOC_THISSYSTEM=0")
		output, err := cmd.Output()
		require.NoError(t, err, root)
		var machine object
		require.NoError(t, xml.Unmarshal(output, &machine))
		bridges, slots := map[string][]string{}, map[string]string{}
		machine.endpoints(nil, bridges, slots)
		require.NotEmpty(t, bridges, root)

		host, seen := kernel.Live(root+"/sys", ""), map[string]int{}
		for a, ours := range bridges {
			from := locate(t, host, a)
			if slots[a] != "" && len(ours) > 0 {
				assert.Equal(t, slots[a], from.Slot(), a)
				seen["slot"]++
			}
			for b, theirs := range bridges {
				route, found := from.Nearest([]pci.Function{locate(t, host, b)})
				switch switched := len(ours) > 1 && len(theirs) > 1 && ours[1] == theirs[1]; {
				case switched && slices.Equal(ours[:len(ours)-1], theirs[:len(theirs)-1]):
					assert.True(t, found && route.Distance == pci.PIX, "%s %s", a, b)
				case switched:
					assert.True(t, found && route.Distance == pci.PXB, "%s %s", a, b)
				default:
					assert.True(t, !found || route.Distance >= pci.PHB, "%s %s", a, b)
				}
				if found {
					seen[route.Distance.String()]++
				}
			}
		}
		t.Log(filepath.Base(root), len(bridges), seen)
		if root == h.Root {
			assert.Equal(t, map[string]int{"slot": 1, "PIX": 5, "PXB": 4, "PHB": 7}, seen)
		}
	}
}
