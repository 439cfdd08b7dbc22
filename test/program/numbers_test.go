//go:build linux

package program

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rdmastat/rdmastat/internal/testing/fakehost"
	"github.com/rdmastat/rdmastat/test/internal/rig"
)

// stagedHost returns an empty host that has been up for a day, and the input that reads it.
func stagedHost(t *testing.T) (h *fakehost.Host, input string) {
	h = fakehost.New(t.TempDir())
	h.Write("/proc/sys/kernel/random/boot_id", "00000000-0000-4000-8000-000000000001")
	h.Write("/proc/uptime", "86400.00 0.00")
	return h, fmt.Sprintf("[[inputs.rdmastat]]\nbackends = ['sysfs']\nhost_sys = %q\nhost_proc = %q\n",
		h.Root+"/sys", h.Root+"/proc")
}

// devicesWith names the devices that have a field in any of the points.
func devicesWith(points []rig.Point, field string) (devices []string) {
	for _, p := range points {
		if p.Fields[field] != nil {
			devices = append(devices, p.Tags["device"])
		}
	}
	slices.Sort(devices)
	return slices.Compact(devices)
}

func TestEFAHasARateOnlyIfItsDriverKnowsOne(t *testing.T) {
	h, input := stagedHost(t)
	card := fakehost.Generic("efa", "rx_bytes", "tx_bytes")
	card.LinkLayer, card.Rate = "Unknown", "100 Gb/sec (4X EDR)" // of any card, on Linux 6.12
	efa := h.Add("efa_0", card)
	rate := func() any {
		return rig.Parse(t, rig.Run(t, 0, input, "-once").Stdout(), "rdma_port")[0].Fields["rate_bits_per_second"]
	}

	assert.Nil(t, rate())
	learned := checkOnce(t, 0, input, "-learn")
	assert.NotContains(t, learned, "rate_gbps")
	checkOnce(t, 0, input+learned)
	assert.Contains(t, checkOnce(t, 3, input, "-min-rate", "400"), "its rate cannot be read")
	assert.Contains(t, rig.Run(t, 0, input, "doctor", "-v").Stdout(), "the driver says 100 Gb/s")

	efa.Set("ports/1/rate", "400 Gb/sec (8X HDR)")
	assert.Equal(t, int64(400e9), rate())
	checkOnce(t, 0, input+learned, "-min-rate", "400")
}

func TestACappedRateDoesNotStandInForANetdevInAnotherNamespace(t *testing.T) {
	h, input := stagedHost(t)
	for name, card := range map[string]fakehost.Card{
		"capped": {Bound: "bnxt_en", Rate: "100 Gb/sec (4X EDR)"},
		"lanes":  {Bound: "bnxt_en", Rate: "200 Gb/sec (4X HDR)"},
		"mlx5":   {Bound: "mlx5_core", Rate: "100 Gb/sec (4X EDR)"},
	} {
		card.LinkLayer = "Ethernet"
		card.Netdev = "net1"
		h.Remove(h.Add(name, card).PCIPath + "/net/net1")
	}
	ports := rig.Parse(t, rig.Run(t, 0, input, "-once").Stdout(), "rdma_port")
	assert.Equal(t, []string{"lanes", "mlx5"}, devicesWith(ports, "rate_bits_per_second"))
}

func TestAFunctionThatSharesItsLinkHasNoUtilization(t *testing.T) {
	h, input := stagedHost(t)
	h.Add("alone", fakehost.MLX5())
	h.Link(h.Add("sriov", fakehost.MLX5()).PCIPath+"/virtfn0", "../0000:11:00.1")
	h.AddSwitchdev("switchdev", "pf0vf0", "p0")
	all := []string{"alone", "sriov", "switchdev"}
	p := rig.Command(t, fast+strings.Replace(input, "'sysfs'", "'sysfs', 'burst'", 1)+"rates = true\n").Start()
	for _, device := range all {
		p.AwaitOutput("rdma_rates,device=" + device)
		p.AwaitOutput("rdma_burst,device=" + device)
	}
	p.Stop(syscall.SIGTERM)

	points := rig.Parse(t, p.Stdout())
	assert.Equal(t, all, devicesWith(points, "rate_bits_per_second"))
	assert.Equal(t, all, devicesWith(points, "tx_bytes_per_second"))
	assert.Equal(t, all, devicesWith(points, "tx_peak_bytes_per_second"))
	for _, share := range []string{"rx_utilization", "tx_utilization", "rx_busy", "tx_busy"} {
		assert.Equal(t, []string{"alone"}, devicesWith(points, share), share)
	}
}

func TestPCIeErrorsThatFirmwareHandlesHaveNoZeros(t *testing.T) {
	h, input := stagedHost(t)
	input += fmt.Sprintf("health.state_file = %q\n", filepath.Join(t.TempDir(), "health"))
	native, firmware := h.Add("native", fakehost.MLX5()), h.Add("firmware", fakehost.MLX5())
	native.SetBridges("0000:00:01.0")
	h.SetFirmwareFirst(firmware.SetBridges("0000:00:02.0")[0])
	h.SetAER(native.PCIPath, 0, 0, 0)
	h.SetAER(firmware.PCIPath, 0, 0, 0)
	errors := func() []rig.Point { return rig.Parse(t, rig.Run(t, 0, input, "-once").Stdout(), "rdma_pcie") }

	require.Len(t, errors(), 1)
	assert.Equal(t, []string{"native"}, devicesWith(errors(), "fatal_errors"))
	assert.Contains(t, rig.Run(t, 0, input, "doctor", "-v").Stdout(), "rdma_pcie counts of 0")
	checkOnce(t, 0, input)

	// The kernel can still hear of one, as through Downstream Port Containment.
	h.SetAER(firmware.PCIPath, 0, 0, 1)
	assert.Contains(t, checkOnce(t, 2, input), "fatal_errors +1")
	assert.Equal(t, []string{"firmware", "native"}, devicesWith(errors(), "fatal_errors"))
	assert.Equal(t, []string{"native"}, devicesWith(errors(), "correctable_errors"))
}

func TestOneReadingOfZeroCountsNothingAndAClearLosesNothing(t *testing.T) {
	h, input := stagedHost(t)
	input += fmt.Sprintf("state_directory = %q\n", t.TempDir())
	card := h.Add("mlx5_0", fakehost.MLX5())
	uptime := 86400
	check := func(status, linkDowns int) string {
		uptime += 10
		h.Write("/proc/uptime", fmt.Sprintf("%d.00 0.00", uptime))
		card.Set("ports/1/counters/link_downed", linkDowns)
		return checkOnce(t, status, input)
	}
	for _, linkDowns := range []int{9, 0, 9} {
		check(0, linkDowns)
	}
	assert.Contains(t, check(2, 5), "went down 5 times")
}
