//go:build linux

package sysfs_test

import (
	"fmt"
	"path"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rdmastat/rdmastat/internal/monitor"
	"github.com/rdmastat/rdmastat/internal/testing/fakehost"
	"github.com/rdmastat/rdmastat/internal/testing/polltest"
	"github.com/rdmastat/rdmastat/pkg/metric"
)

const rootPort, upstream = "0000:00:01.0", "0000:01:00.0"

func newPoller(t *testing.T, h *fakehost.Host) *polltest.Poller {
	return polltest.NewWith(t, monitor.Options{Host: h}, "backends = ['sysfs']")
}

// behindASwitch stages two cards that share a root port and a switch's upstream port.
func behindASwitch(t *testing.T) (h *fakehost.Host, first *fakehost.Device) {
	h = fakehost.New(t.TempDir())
	for i := 1; i >= 0; i-- {
		first = h.Add(fmt.Sprint("mlx5_", i), fakehost.MLX5())
		for _, bridge := range first.SetBridges(rootPort, upstream, fmt.Sprintf("0000:02:0%d.0", i)) {
			h.SetAER(bridge, 7, 0, 0)
		}
		h.SetAER(first.PCIPath, 30+i, 2, 1)
		first.Set("device/hwmon/hwmon0/temp1_input", 50_000)
	}
	return h, first
}

// gaps returns what doctor would say of a device, a line for each gap.
func gaps(p *polltest.Poller, device string) (lines []string) {
	s := p.Next().Frame
	_, devices := p.Explain(s)
	all := devices[device]
	for _, d := range s.Devices {
		for _, problem := range d.Problems {
			if d.Name == device {
				all = append(all, problem.Gap())
			}
		}
	}
	for _, gap := range all {
		lines = append(lines, fmt.Sprint(gap.Code, ": ", gap.What))
	}
	return lines
}

func TestPCIeErrorsOfTheCardAndEachBridge(t *testing.T) {
	h, card := behindASwitch(t)
	p := newPoller(t, h)
	poll := p.Next()
	assert.Len(t, poll.All("rdma_pcie device=mlx5_0"), 4)
	assert.Equal(t, polltest.Fields{"correctable_errors": 30, "nonfatal_errors": 2, "fatal_errors": 1},
		poll.Fields("rdma_pcie pcie_address="+path.Base(card.PCIPath)))

	h.Advance(time.Minute)
	h.SetAER("/sys/devices/pci0000:00/"+rootPort, 12, 0, 0)
	h.Calls()
	poll = p.Next()
	assert.Len(t, polltest.Matching(h.Calls(), rootPort+"/aer_dev_correctable"), 1, "a shared bridge is read once")
	for _, d := range poll.Frame.Devices {
		assert.Equal(t, 12, poll.Fields("rdma_pcie pcie_address=" + rootPort + " device=" + d.Name)["correctable_errors"])
		deltas := map[string]int64{}
		for _, detail := range d.Details {
			if v, ok := detail.Find(metric.BusErrorsCorrected); ok && v.Delta.Value != 0 {
				deltas[detail.Label] = v.Delta.Value
			}
		}
		assert.Equal(t, map[string]int64{rootPort: 5}, deltas)
	}

	p.Next()
	assert.Empty(t, polltest.Matching(h.Calls(), "aer_dev"), "not before slow_interval")
}

func TestAGarbledAERFileGivesNoCount(t *testing.T) {
	const tooLarge = "TOTAL_ERR_COR 9223372036854775808"
	for _, text := range []string{"", "RxErr 3", "TOTAL_ERR_COR", "TOTAL_ERR_COR -1", tooLarge} {
		h, card := behindASwitch(t)
		card.Set("device/aer_dev_correctable", text)
		p := newPoller(t, h)
		assert.Equal(t, polltest.Fields{"nonfatal_errors": 2, "fatal_errors": 1},
			p.Next().Fields("rdma_pcie pcie_address="+path.Base(card.PCIPath)), text)
		assert.Len(t, polltest.Matching(gaps(p, "mlx5_0"), "unreadable", "no count for TOTAL_ERR_COR"), 1, text)
	}
}

func TestSensors(t *testing.T) {
	type temperatures = map[string]polltest.Fields
	warm := polltest.Fields{"temperature_celsius": 48.5}
	for _, test := range []struct {
		name, files string
		want        temperatures
		gap         string
	}{
		{"mlx5", "1_label=asic 1_input=61125 1_crit=105000 1_highest=70000 2_label=Module0 2_input=48500 2_crit=0",
			temperatures{"asic": {"temperature_celsius": 61.125, "critical_celsius": 105.0}, "Module0": warm}, ""},
		{"no label", "1_input=48500", temperatures{"temp1": warm}, ""},
		{"frost", "1_input=-5000", temperatures{"temp1": {"temperature_celsius": -5.0}}, ""},
		{"one label twice", "1_label=a 1_input=48500 2_label=a 2_input=48500", temperatures{"a": warm, "a_2": warm}, ""},
		{"an empty cage", "1_label=Module0 1_input=0 1_crit=70000", temperatures{}, "Module0: has no temperature"},
		{"all ones", "1_input=255000", temperatures{}, `contains "255000", not a temperature`},
		{"a garbled limit", "1_input=48500 1_crit=hot", temperatures{"temp1": warm}, `contains "hot", not a temperature`},
		{"no hwmon", "", temperatures{}, "unsupported: rdma_sensor: the driver has no hwmon"},
	} {
		t.Run(test.name, func(t *testing.T) {
			h := fakehost.New(t.TempDir())
			card := h.Add("mlx5_0", fakehost.MLX5())
			for file := range strings.FieldsSeq(test.files) {
				name, value, _ := strings.Cut(file, "=")
				card.Set("device/hwmon/hwmon3/temp"+name, value)
			}
			p := newPoller(t, h)
			poll, got := p.Next(), temperatures{}
			for _, point := range poll.All("rdma_sensor") {
				got[point.Tag("sensor")] = poll.Fields("rdma_sensor sensor=" + point.Tag("sensor"))
			}
			assert.Equal(t, test.want, got)
			said := strings.Join(polltest.Matching(gaps(p, "mlx5_0"), "hwmon"), "\n")
			assert.Contains(t, said, test.gap)
			assert.Equal(t, test.gap == "", said == "", said)
		})
	}
}

func TestASensorThatKeepsFailingIsAskedRarely(t *testing.T) {
	h, _ := behindASwitch(t)
	const input = "mlx5_0/device/hwmon/hwmon0/temp1_input"
	h.Intercept(polltest.Fail(input, syscall.EIO))
	p := newPoller(t, h)
	for range 60 {
		assert.Len(t, p.Next().All("rdma_sensor"), 1)
		h.Advance(time.Minute)
	}
	assert.Less(t, len(polltest.Matching(h.Calls(), input)), 12)
}

func TestTooManySensorsAreRefused(t *testing.T) {
	h, card := behindASwitch(t)
	for i := range 128 {
		card.Set(fmt.Sprintf("device/hwmon/hwmon1/temp%d_input", i), 40_000)
	}
	assert.Len(t, polltest.Matching(gaps(newPoller(t, h), "mlx5_0"), "more than 128 sensors"), 1)
	assert.Empty(t, polltest.Matching(h.Calls(), "mlx5_0/", "_input"))
}

func TestWhichDeviceOfACardReports(t *testing.T) {
	h, card := behindASwitch(t)
	card.AddSMI("smi0", 4)
	h.Add("rxe0", fakehost.Card{LinkLayer: "Ethernet"})
	virtual := fakehost.MLX5()
	virtual.PCIDevice = 0x101e
	for _, name := range []string{"vf", "guest"} {
		d := h.Add(name, virtual)
		d.Set("device/hwmon/hwmon0/temp1_input", 50_000)
		if name == "vf" {
			h.Link(d.PCIPath+"/physfn", h.Root+card.PCIPath)
		}
	}
	p := newPoller(t, h)
	poll := p.Next()
	assert.Len(t, poll.All("rdma_sensor device=guest"), 1, "it is all that a guest has of the card")
	for device, why := range map[string]string{
		"vf":   "harmless: rdma_pcie and rdma_sensor: see " + path.Base(card.PCIPath),
		"smi0": "harmless: rdma_pcie and rdma_sensor: see ",
		"rxe0": "absent: rdma_pcie and rdma_sensor: the device has no PCI function",
	} {
		assert.Empty(t, append(poll.All("rdma_sensor device="+device), poll.All("rdma_pcie device="+device)...))
		assert.Len(t, polltest.Matching(gaps(p, device), why), 1, device)
	}
	assert.Len(t, polltest.Matching(gaps(p, "guest"), "unsupported: rdma_pcie of 0000:"), 1)
	assert.Empty(t, polltest.Matching(gaps(p, "mlx5_0"), "rdma_pcie"))
}

func TestAHungBridgeCostsOnlyPCIeErrors(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h, _ := behindASwitch(t)
		hang, _ := polltest.Hang(t, rootPort+"/aer_dev")
		h.Intercept(hang)
		p := newPoller(t, h)
		for range 3 {
			poll := p.Next()
			assert.Len(t, poll.All("rdma_sensor"), 2)
			assert.Len(t, poll.All("rdma_pcie"), 3, "the card that did not get there first lacks only that bridge")
			for _, d := range poll.Frame.Devices {
				require.True(t, d.Answered)
				assert.Len(t, d.PCIePath, 2)
			}
			h.Advance(time.Minute)
		}
		assert.Len(t, polltest.Matching(h.Calls(), rootPort+"/aer_dev"), 1, "one call is in flight")
	})
}

func TestASensorWithoutDataIsNoFault(t *testing.T) {
	h, _ := behindASwitch(t)
	h.Intercept(polltest.Fail("temp1_input", syscall.ENODATA))
	poll := newPoller(t, h).Next()
	assert.Empty(t, poll.All("rdma_sensor"))
	assert.Equal(t, 0, poll.Fields("rdma_collector")["unreadable"])
}
