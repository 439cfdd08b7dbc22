//go:build linux

package kmsg_test

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rdmastat/rdmastat/internal/host/recording"
	"github.com/rdmastat/rdmastat/internal/monitor"
	"github.com/rdmastat/rdmastat/internal/node"
	"github.com/rdmastat/rdmastat/internal/testing/fakehost"
	"github.com/rdmastat/rdmastat/internal/testing/polltest"
)

const (
	only      = "backends = ['kmsg']\n"
	address   = "0000:10:00.0" // of the first card
	hung      = "poll_health:801:(pid 0): device's health compromised - reached miss count"
	unplugged = "Port module event: module 0, Cable unplugged"
)

func newCard(t *testing.T) (*fakehost.Host, *fakehost.Device) {
	host := fakehost.New(t.TempDir())
	return host, host.Add("mlx5_0", fakehost.MLX5())
}

func brief(p polltest.Poll) (lines []string) {
	for _, l := range p.Frame.KernelLog.Lines {
		lines = append(lines, fmt.Sprintf("%d %s %s %s x%d", l.Sequence, l.Device, l.PCIAddress, l.Reason, l.Count))
	}
	return lines
}

// fatal has a reason, or "", for each device.
func fatal(p polltest.Poll) (reasons []string) {
	for _, d := range p.Frame.Devices {
		reasons = append(reasons, "")
		if len(d.FatalLines) > 0 {
			reasons[len(reasons)-1] = d.FatalLines[0].Reason
		}
	}
	return reasons
}

func TestEachDriversLines(t *testing.T) {
	// The lines of a driver follow each other, with the reason of each and the fatal one that then stands.
	for driver, steps := range map[string][][3]string{
		"mlx5_core": {
			{"mlx5_cmd_out_err:815:(pid 9): ACCESS_REG(0x805) op_mod(0x1) failed, status bad operation(0x2), syndrome (0x305684), err(-22)"},
			{"PCI Link up"},
			{"eth0: Link down", "link_down"},
			{"Port module event[error]: module 0, Cable error, High Temperature", "cable_error"},
			{"mlx5_pcie_event:301:(pid 9): Detected insufficient power on the PCIe slot (27W).", "slot_power"},
			{"print_health_info:431:(pid 0): Health issue observed, firmware internal error, severity(3) ERROR:", "firmware_error"},
			{"wait_func:1186:(pid 9): ACCESS_REG(0x805) timeout. Will cause a leak of a command resource", "command_timeout", "command_timeout"},
			{"mlx5_cmd_comp_handler:1706:(pid 0): Command completion arrived after timeout (entry idx = 0).", "recovered"},
			{"poll_health:785:(pid 0): Fatal error 1 detected", "card_failed", "card_failed"},
			{"eth0: Link up", "link_up", "card_failed"},
			{"mlx5_cmd_comp_handler:1706:(pid 0): Command completion arrived after timeout (entry idx = 1).", "recovered", "card_failed"},
			{"AER: device recovery successful", "recovered", "card_failed"},
			{"firmware version: 28.41.1000", "driver_started"},
			{"mlx5_health_try_recover:343:(pid 9): health recovery failed", "recovery_failed", "recovery_failed"},
			{hung, "firmware_hung", "recovery_failed"},
			{"health recovery succeeded", "recovered"},
			{"PCIe Bus Error: severity=Corrected, type=Physical Layer, (Receiver ID)", "pcie_corrected"},
			{"PCIe Bus Error: severity=Uncorrectable (Non-Fatal), type=Transaction Layer, (Requester ID)", "pcie_uncorrected"},
			{"AMD-Vi: Event logged [IO_PAGE_FAULT domain=0x0012 address=0x0 flags=0x0000]", "iommu_fault"},
			{"eth0: NETDEV WATCHDOG: CPU: 3: transmit queue 2 timed out 15360 ms", "tx_timeout"},
		},
		"bnxt_en": {
			{"bnxt_re_is_fw_stalled: FW STALL Detected. cmdq[0xe]=0x3 waited (40011 > 40000) msec active 1", "firmware_hung", "firmware_hung"},
			{"eth0: Detected firmware fatal condition, initiating reset", "firmware_reset"},
			{"eth0: Firmware reset aborted", "recovery_failed", "recovery_failed"},
		},
		"ice": {
			{"irdma0: HMC Error", "firmware_error"},
			{"Rebuild failed, unload and reload driver", "recovery_failed", "recovery_failed"},
			{"DDP package already present on device: ICE OS Default Package version 1.3.36.0", "driver_started"},
		},
		"efa": {
			{"efa_0: Failed to process command REG_MR (opcode 7) err -22"},
			{"efa_0: Admin queue is closed", "card_failed", "card_failed"},
			{"efa_0: IB device registered", "driver_started"},
		},
		"ionic": {
			{"FW Down: Stopping LIFs", "card_failed", "card_failed"},
			{"FW heartbeat restored at 7", "recovered", "card_failed"},
			{"FW Up: restarting LIFs", "", "card_failed"},
			{"FW Up: LIFs restarted", "recovered"},
		},
		"hfi1": {
			{"hfi1_0: 8051: Link width downgrade", "link_degraded"},
			{"hfi1_0: Aborted freeze recovery. Please REBOOT system", "recovery_failed", "recovery_failed"},
		},
		"cxgb4": {{"Fatal error 1 detected"}},
	} {
		host := fakehost.New(t.TempDir())
		card := host.Add("card", fakehost.Generic(driver))
		p := polltest.New(t, host, only)
		for i, step := range steps {
			card.Log(step[0])
			poll := p.Next()
			var want []string
			if step[1] != "" {
				want = []string{fmt.Sprintf("%d card %s %s x1", i, address, step[1])}
			}
			assert.Equal(t, want, brief(poll), step[0])
			assert.Equal(t, []string{step[2]}, fatal(poll), step[0])
		}
	}
}

func TestALineIsTiedToItsCard(t *testing.T) {
	host, _ := newCard(t)
	second := host.Add("mlx5_1", fakehost.MLX5())
	second.Log(hung)
	host.Log("", "mlx5_core "+address+": "+hung)
	host.Log("", "audit: name=NVRM: Xid (PCI:0000:05:00): 79")
	host.Log("", "NVRM: Xid (PCI:0000:05:00): 79, pid=1, name=python, GPU has fallen off the bus.")
	host.Log("", "DMAR: [DMA Read NO_PASID] Request device [10:00.0] fault addr 0x0 [fault reason 0x06] PTE Read access is not set")
	host.Log("+infiniband:mlx5_0", "infiniband mlx5_0: dump_cqe:277:(pid 0): WC error: 12, Message: transport retry counter exceeded")
	host.Log("+pci:0000:77:00.0", "nvme 0000:77:00.0: PCIe Bus Error: severity=Correctable, type=Physical Layer, (Receiver ID)")
	host.Log("+pci:0000:78:00.0", "mlx5_core 0000:78:00.0: "+hung)
	logged := host.Now()
	host.Advance(time.Hour)

	poll := polltest.New(t, host, only).Next()
	assert.Equal(t, []string{
		"0 mlx5_1 0000:11:00.0 firmware_hung x1", "3  0000:05:00.0 gpu_xid x1", "4 mlx5_0 0000:10:00.0 iommu_fault x1",
		"5 mlx5_0 0000:10:00.0 qp_error x1", "7  0000:78:00.0 firmware_hung x1",
	}, brief(poll))
	assert.Empty(t, poll.Frame.Devices[0].FatalLines)
	assert.Equal(t, []node.KernelLine{{
		Time: logged, Since: logged, Device: "mlx5_1", PCIAddress: "0000:11:00.0", Reason: "firmware_hung", Fatal: true, Count: 1,
		Text: "mlx5_core 0000:11:00.0: " + hung,
	}}, poll.Frame.Devices[1].FatalLines)
	assert.Len(t, poll.All("rdma_kernel_log"), 4)
	assert.Equal(t, polltest.Fields{"messages": 1}, poll.Fields("rdma_kernel_log device=mlx5_1 driver=mlx5 reason=firmware_hung"))
}

func TestABridgeSpeaksForTheCardsBelowIt(t *testing.T) {
	host, card := newCard(t)
	host.Add("mlx5_1", fakehost.MLX5())
	const bridge = "0000:00:01.0"
	card.SetBridges(bridge)
	p := polltest.New(t, host, only)
	onBridge := func(text string) polltest.Poll {
		host.Log("+pci:"+bridge, "pcieport "+bridge+": "+text)
		return p.Next()
	}
	assert.Equal(t, []string{"", ""}, fatal(onBridge("AER: device recovery failed")))

	poll := onBridge("DPC: containment event, status:0x1f01: unmasked uncorrectable error detected")
	assert.Equal(t, []string{"1 mlx5_0 " + bridge + " pcie_fatal x1"}, brief(poll))
	assert.Equal(t, []string{"pcie_fatal", ""}, fatal(poll))
	card.Log("firmware version: 28.41.1000")
	assert.Equal(t, []string{"", ""}, fatal(p.Next()))
	assert.Equal(t, []string{"pcie_fatal", ""}, fatal(onBridge("DPC: containment event, status:0x1f01")), "a second time")
	onBridge("AER: device recovery successful")

	card.Log("AER: PCIe Bus Error: severity=Uncorrectable (Fatal), type=Inaccessible, (Unregistered Agent ID)")
	assert.Equal(t, []string{"pcie_fatal", ""}, fatal(p.Next()))
	assert.Equal(t, []string{"", ""}, fatal(onBridge("AER: device recovery successful")))

	card.Unregister()
	assert.Equal(t, []string{"7 mlx5_0 " + bridge + " pcie_removed x1"}, brief(onBridge("pciehp: Slot(3): Link Down")))
}

func TestABondSpeaksForTheFunctionOfEachMember(t *testing.T) {
	host := fakehost.New(t.TempDir())
	bond := host.Add("mlx5_bond_0", fakehost.MLX5RoCE("eth0"))
	host.AddNetdev(bond.Function(1), "eth1", 200_000)
	host.AddBond("bond0", "802.3ad 4", 400_000, "eth0", "eth1")
	bond.Set("ports/1/gid_attrs/ndevs/0", "bond0")
	const second = "0000:10:00.1"
	host.Log("+pci:"+second, "mlx5_core "+second+": "+unplugged)
	host.Log("+pci:"+second, "mlx5_core "+second+": "+hung)
	poll := polltest.New(t, host, only).Next()
	assert.Equal(t, []string{
		"0 mlx5_bond_0 " + second + " cable_unplugged x1", "1 mlx5_bond_0 " + second + " firmware_hung x1",
	}, brief(poll))
	assert.Equal(t, []string{"firmware_hung"}, fatal(poll))
}

func TestAFatalLineStandsUntilTheDeviceRegistersAnew(t *testing.T) {
	host, card := newCard(t)
	card.Log(hung)
	p := polltest.New(t, host, only)
	p.Next()

	host.Log("", "unread")
	host.OverwriteLog()
	card.Rename("ibp16s0")
	host.Advance(48 * time.Hour)
	poll := p.Next()
	assert.Equal(t, node.KernelLog{Seen: true, From: 1, Next: 2, Lost: 1}, poll.Frame.KernelLog)
	assert.Equal(t, "ibp16s0", poll.Frame.Devices[0].FatalLines[0].Device)

	require.NoError(t, p.Close())
	card.Log(unplugged)
	p = polltest.New(t, host, only+"rates = true")
	poll = p.Next()
	assert.Equal(t, []string{"2 ibp16s0 " + address + " cable_unplugged x1"}, brief(poll), "a reload goes on")
	assert.Equal(t, 1, poll.Fields("rdma_kernel_log reason=firmware_hung")["messages"])
	assert.Equal(t, 1, poll.Fields("rdma_collector")["lost_lines"])

	host.Intercept(polltest.Fail("log", syscall.EIO))
	poll = p.Next()
	assert.True(t, poll.Failed())
	assert.Equal(t, []string{"firmware_hung"}, fatal(poll))

	host.Intercept(nil)
	card.Unregister()
	card.Register()
	assert.Equal(t, []string{""}, fatal(p.Next()))
}

func TestAFloodIsSummed(t *testing.T) {
	host, card := newCard(t)
	for range 20 {
		card.Log(unplugged)
	}
	p := polltest.New(t, host, only)
	lines := brief(p.Next())
	require.Len(t, lines, 8)
	assert.Equal(t, "13 mlx5_0 "+address+" cable_unplugged x13", lines[1], "at a start, the latest stay apart")

	began := host.Now()
	for i := range 100_000 {
		if card.Log(unplugged); i == 50_000 {
			card.Log(hung)
			host.Advance(time.Second)
		}
	}
	// A busy machine takes more than one poll.
	var flood []node.KernelLine
	poll, polls := polltest.Poll{}, 0
	for ; polls == 0 || poll.Frame.KernelLog.Next < 100_021; polls++ {
		poll = p.Next()
		flood = append(flood, poll.Frame.KernelLog.Lines...)
	}
	assert.LessOrEqual(t, len(flood), 2*polls+1)
	assert.Equal(t, began, flood[1].Since)
	assert.Equal(t, host.Now(), flood[len(flood)-1].Time)
	assert.Equal(t, []string{"firmware_hung"}, fatal(poll))
	assert.Equal(t, 100_020, poll.Fields("rdma_kernel_log reason=cable_unplugged")["messages"])
}

func TestALateReadingLosesNoLine(t *testing.T) {
	host, card := newCard(t)
	card.Log(unplugged)
	intercept, release := polltest.Hang(t, "log")
	host.Intercept(intercept)
	p := polltest.New(t, host, only+"timeout = '200ms'")
	assert.False(t, p.Next().Frame.KernelLog.Seen)
	release()
	poll := p.Next()
	for deadline := time.Now().Add(10 * time.Second); !poll.Frame.KernelLog.Seen && time.Now().Before(deadline); {
		poll = p.Next()
	}
	assert.Equal(t, 1, poll.Fields("rdma_kernel_log")["messages"])
}

func TestDeniedIsQuietAndExplained(t *testing.T) {
	host, _ := newCard(t)
	host.Intercept(polltest.Fail("log", syscall.EPERM))
	p := polltest.New(t, host, only)
	poll := p.Next()
	assert.Equal(t, "denied", poll.Fields("rdma_collector")["status"])
	assert.False(t, poll.Failed() || poll.Frame.KernelLog.Seen)
	assert.Empty(t, p.Log())
	require.Len(t, poll.Problems, 1)
	assert.Equal(t, node.CodeDenied, poll.Problems[0].Code)
	assert.Contains(t, poll.Problems[0].Remedy, "CAP_SYSLOG")
}

func TestOtherHostsDoNotGetThisKernelsLog(t *testing.T) {
	host, _ := newCard(t)
	for config, why := range map[string]string{
		"host_sys = '" + host.Root + "/sys'":                          "host_sys",
		"replay = '../../../internal/host/recording/testdata/v1.rec'": "the recording lacks",
	} {
		poll := polltest.NewWith(t, monitor.Options{}, only+config).Next()
		assert.Equal(t, "absent", poll.Fields("rdma_collector")["status"])
		assert.Zero(t, poll.Frame.KernelLog)
		assert.Contains(t, fmt.Sprint(poll.Problems), why)
	}
}

func TestARecordingReplaysTheLinesAndHoldsNoOthers(t *testing.T) {
	host, card := newCard(t)
	host.Log("", "lost")
	host.OverwriteLog()
	host.Log("", "audit: a secret")
	card.Log(hung)
	for range 20_000 {
		card.Log(unplugged)
	}
	card.Log("health recovery succeeded")

	var file bytes.Buffer
	recorder := recording.NewRecorder(host, &file)
	live := polltest.New(t, recorder, only)
	polls := []polltest.Poll{live.Next()}
	for polls[len(polls)-1].Frame.KernelLog.Next < 20_004 {
		polls = append(polls, live.Next())
	}
	require.NoError(t, recorder.Close())
	require.Greater(t, len(polls), 1, "a poll of a recording holds only so many")
	assert.Equal(t, []string{""}, fatal(polls[0]), "its recovery is yet to be read")

	player, err := recording.Read(bytes.NewReader(file.Bytes()))
	require.NoError(t, err)
	replay := polltest.New(t, player, only)
	for _, want := range polls {
		got := replay.Next()
		assert.Equal(t, want.Frame.KernelLog, got.Frame.KernelLog)
		assert.Equal(t, want.All("rdma_kernel_log"), got.All("rdma_kernel_log"))
	}
	unpacked, err := gzip.NewReader(&file)
	require.NoError(t, err)
	text, err := io.ReadAll(unpacked)
	require.NoError(t, err)
	assert.False(t, bytes.Contains(text, []byte("secret")))
}
