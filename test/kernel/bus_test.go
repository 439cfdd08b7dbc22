//go:build linux

package kernel_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rdmastat/rdmastat/internal/monitor"
	"github.com/rdmastat/rdmastat/internal/node"
	"github.com/rdmastat/rdmastat/internal/option"
	"github.com/rdmastat/rdmastat/internal/testing/testenv/guest"
	"github.com/rdmastat/rdmastat/internal/testing/testenv/vm"
)

// monitoredCard has the sensors and reporters of an mlx5 whose cage is empty.
func monitoredCard(t *testing.T, name string) *guest.Card {
	t.Helper()
	options := guest.MLX5(name, guest.InfiniBand)
	options.Sensors, options.Reporters = []string{"asic", "Module0"}, []string{"fw", "fw_fatal", "tx"}
	card := guest.AddCard(t, options)
	card.SetSensor(t, "asic", 61_125, 105_000)
	return card
}

// devlinkHealth returns the counts of a card's reporters, as devlink prints them.
func devlinkHealth(t *testing.T, card *guest.Card) map[string]fields {
	t.Helper()
	var printed struct {
		Health map[string][]struct {
			Reporter       string
			Error, Recover int64
		}
	}
	require.NoError(t, json.Unmarshal([]byte(guest.Run(t, "devlink -j health show")), &printed))
	counts := map[string]fields{}
	for _, r := range printed.Health["pci/"+card.PCI] {
		counts[r.Reporter] = fields{"errors": r.Error, "recoveries": r.Recover}
	}
	return counts
}

func TestTheBusTheSensorsAndTheFirmware(t *testing.T) {
	card := monitoredCard(t, "ib0")
	virtual := guest.MLX5("vf0", guest.InfiniBand)
	virtual.PCI, virtual.Sensors, virtual.Reporters = card.AddVFs(t, 1)[0], []string{"asic"}, []string{"fw"}
	guest.AddCard(t, virtual).SetSensor(t, "asic", 61_125, 105_000)

	for _, reporter := range []string{"fw", "fw", "tx", "fw_fatal"} {
		card.ReportFault(t, reporter)
	}
	card.Fail(t, syscall.EIO, guest.RecoverCall)
	card.ReportFault(t, "fw_fatal")
	health := devlinkHealth(t, card)
	require.Equal(t, fields{"errors": int64(2), "recoveries": int64(1)}, health["fw_fatal"])
	card.InjectBusError(t)
	card.InjectBusError(t)

	live := once(t, "", asNobody...)

	assert.Equal(t, []string{"fw", "fw_fatal"}, live.where("rdma_firmware").values("reporter"))
	for _, reporter := range []string{"fw", "fw_fatal"} {
		assert.Equal(t, health[reporter], live.one(t, "rdma_firmware", "reporter="+reporter).Fields)
	}
	sensor := live.one(t, "rdma_sensor")
	assert.Equal(t, []string{"ib0", "asic"}, []string{sensor.Tags["device"], sensor.Tags["sensor"]})
	assert.Equal(t, fields{"temperature_celsius": 61.125, "critical_celsius": 105.0}, sensor.Fields)
	bus := live.one(t, "rdma_pcie")
	assert.Equal(t, card.RootPort(t), bus.Tags["pcie_address"])
	assert.Equal(t, fields{"correctable_errors": int64(0), "nonfatal_errors": int64(2), "fatal_errors": int64(0)},
		bus.Fields)

	file := filepath.Join(t.TempDir(), "host.rec")
	rdmastat(t, nil, "record", "-config", configFile(t, ""), "-o", file, "-count", "1")
	card.ReportFault(t, "fw")
	card.SetSensor(t, "asic", 70_000, 0)
	replayed, _ := rdmastat(t, nil, "-config", configFile(t, ""), "-replay", file)
	for _, name := range []string{"rdma_firmware", "rdma_sensor", "rdma_pcie"} {
		assert.Equal(t, live.where(name).timeless(), replayed.where(name).timeless())
	}
}

func TestPCIeZerosNeedTheKernelsAERService(t *testing.T) {
	const driver = "/sys/bus/pci_express/drivers/aer/"
	service := []byte(guest.AddCard(t, guest.MLX5("ib0", guest.InfiniBand)).RootPort(t) + ":pcie002")
	assert.Equal(t, int64(0), once(t, "", asNobody...).one(t, "rdma_pcie").Fields["fatal_errors"])

	require.NoError(t, os.WriteFile(driver+"unbind", service, 0))
	t.Cleanup(func() { assert.NoError(t, os.WriteFile(driver+"bind", service, 0)) })
	for _, p := range once(t, "", asNobody...).where("rdma_pcie") {
		assert.NotContains(t, p.Fields, "fatal_errors")
	}
}

// It runs on both kernels, since they lock a card's devlink in different ways.
func TestAHungSensorAndRecoveryCostOnlyTheirValues(t *testing.T) {
	sick := monitoredCard(t, "sick")
	monitoredCard(t, "well")
	p := newPoller(t, monitor.Options{}, shortTimeout, func(cfg *monitor.Config) {
		cfg.SlowInterval = option.Duration(time.Second)
	})
	poll := func() points {
		result, err := p.collector.Poll(t.Context(), guest.Patience)
		require.NoError(t, err)
		return p.present(t, result)
	}
	isWhole := func() bool {
		all := poll()
		return len(all.where("rdma_sensor")) == 2 && len(all.where("rdma_firmware")) == 4
	}
	guest.Await(t, "all readings", isWhole)
	before := sick.Calls(t, guest.SensorCall)
	release := sick.Hang(t, guest.SensorCall, guest.RecoverCall)
	sick.ReportFault(t, "fw_fatal")
	time.Sleep(time.Second) // until the readings are due

	for range 3 {
		all := poll()
		assert.EqualValues(t, 2, all.where("rdma_device").sum("up"))
		assert.Len(t, all.where("rdma_counters"), 2)
		assert.Len(t, all.where("rdma_pcie"), 2)
		assert.Equal(t, []string{"well"}, all.where("rdma_sensor").values("device"))
		assert.Equal(t, []string{"well"}, all.where("rdma_firmware").values("device"))
	}
	assert.Equal(t, 1, sick.Calls(t, guest.SensorCall)-before, "one call is in flight")

	release()
	guest.Await(t, "all readings again", isWhole)
}

func TestUnboundCardsAndUverbsEntries(t *testing.T) {
	guest.OnlyOn(t, vm.Newest)
	status := func() *node.Frame {
		p := newPoller(t, monitor.Options{NoSurveys: true})
		result, err := p.collector.Poll(t.Context(), guest.Patience)
		require.NoError(t, err)
		return result
	}
	mount := func(source, target, kind string, flags uintptr) {
		require.NoError(t, syscall.Mount(source, target, kind, flags, ""))
		t.Cleanup(func() { assert.NoError(t, syscall.Unmount(target, 0)) })
	}
	require.Empty(t, status().Unbound)

	// QEMU has no InfiniBand card, so the first spare one is given that class.
	const address = "0000:01:00.0"
	class := filepath.Join(t.TempDir(), "class")
	require.NoError(t, os.WriteFile(class, []byte("0x020700\n"), 0o644))
	mount(class, "/sys/bus/pci/devices/"+address+"/class", "", syscall.MS_BIND)
	assert.Equal(t, []node.UnboundCard{{PCIAddress: address, Vendor: "unknown"}}, status().Unbound)

	require.Equal(t, address, guest.AddCard(t, guest.MLX5("ib0", guest.InfiniBand)).PCI)
	bound := status()
	assert.Empty(t, bound.Unbound)
	assert.Equal(t, node.Optional[bool]{Value: true, Known: true}, bound.Devices[0].Uverbs)

	require.Equal(t, "ib0", strings.TrimSpace(guest.Shell(t, "cat /sys/class/infiniband_verbs/*/ibdev")))
	mount("none", "/sys/class/infiniband_verbs", "tmpfs", 0)
	assert.False(t, status().Devices[0].Uverbs.Known)
}
