//go:build linux

package kernel_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rdmastat/rdmastat/internal/testing/testenv/guest"
	"github.com/rdmastat/rdmastat/test/internal/rig"
)

// The guest has always just booted.
func healthConfig(t *testing.T) string {
	return fmt.Sprintf(`
[agent]
interval = "300ms"
[[inputs.rdmastat]]
host_sys = "/sys"
slow_interval = "1s"
[inputs.rdmastat.health]
boot_grace = "0s"
state_file = %q
`, filepath.Join(t.TempDir(), "health"))
}

func check(t *testing.T, status int, config string, args ...string) string {
	t.Helper()
	return rig.Run(t, status, config, append([]string{"check", "-window", "0"}, args...)...).Stdout()
}

// awaitFinding waits for a point of rdma_finding that has all the parts.
func awaitFinding(t *testing.T, daemon *rig.Process, parts ...string) {
	t.Helper()
	rig.Await(t, fmt.Sprint("a finding with ", parts), func() bool {
	lines:
		for line := range strings.Lines(daemon.Stdout()) {
			for _, part := range append(parts, "rdma_finding,") {
				if !strings.Contains(line, part) {
					continue lines
				}
			}
			return true
		}
		return false
	})
}

func TestTheDaemonRemembersForCheck(t *testing.T) {
	const ndr, fourLanes, twoLanes = 128, 2, 16
	options := guest.MLX5("rail0", guest.InfiniBand)
	options.Sensors, options.Reporters = []string{"asic"}, []string{"fw_fatal"}
	rails := []*guest.Card{guest.AddCard(t, options), guest.AddCard(t, guest.MLX5("rail1", guest.InfiniBand))}
	roce := guest.AddCard(t, guest.MLX5("roce0", guest.RoCE)).Netdev(1)
	for _, rail := range rails {
		rail.Port(1).SetRate(t, fourLanes, ndr)
	}
	rails[0].SetSensor(t, "asic", 60_000, 105_000)
	rails[1].Port(1).Counters.Set(t, "link_downed", 200)
	config := healthConfig(t)
	daemon := rig.Command(t, config).Start()
	daemon.AwaitOutput("rdma_firmware")
	assert.Contains(t, check(t, 0, config), "rail1/1: counted at an unknown time: link_downs 200")

	for range 3 {
		roce.SetCarrier(t, false)
		roce.SetCarrier(t, true)
	}
	for _, rail := range rails {
		rail.Port(1).SetRate(t, twoLanes, ndr)
	}
	rails[0].SetSensor(t, "asic", 101_000, 105_000)
	rails[0].ReportFault(t, "fw_fatal")
	rails[0].InjectBusError(t)
	awaitFinding(t, daemon, "check=flaps,device=roce0", "status=2i", "3 times")
	awaitFinding(t, daemon, "check=slowed,device=rail1", "runs at 200 Gb/s, and ran at 400 Gb/s")
	awaitFinding(t, daemon, "check=heat,device=rail0", "status=1i", "asic is at 101")
	awaitFinding(t, daemon, "check=firmware,device=rail0", "fw_fatal errors +1")
	awaitFinding(t, daemon, "check=bus,device=rail0", "nonfatal_errors +1")
	daemon.Stop(syscall.SIGKILL)

	// Nobody watches these two flaps, nor the rename.
	for range 2 {
		roce.SetCarrier(t, false)
		roce.SetCarrier(t, true)
	}
	guest.Run(t, "rdma dev set roce0 name storage")
	guest.Await(t, "the link", func() bool {
		return guest.ReadText(t, "/sys/class/infiniband/storage/ports/1/state") == "4: ACTIVE"
	})
	firstLine, _, _ := strings.Cut(check(t, 2, config), "\n")
	assert.Regexp(t, `^RDMA CRITICAL: .*; storage/1: the link went down 5 times in 24h, last (at|between) `, firstLine)

	rails[1].Remove(t)
	assert.Regexp(t, `CRITICAL +answer +rail1: is gone`, check(t, 2, config, "-forget", "storage"))
	rails[0].SetSensor(t, "asic", 60_000, 105_000)
	check(t, 0, config, "-forget", "rail*")
}

func TestAKilledPeerIsNoFaultOfTheHost(t *testing.T) {
	guest.RXE(t, 1)
	config := healthConfig(t)
	check(t, 0, config)

	write := func(args ...string) *exec.Cmd {
		// Connected without the CM, the survivor is not told, and retries.
		common := []string{"-d", "rxe0", "-x", "1", "-F", "-s", "4096", "-t", "4", "--run_infinitely"}
		cmd := exec.Command("ib_write_bw", append(common, args...)...)
		cmd.Stderr = os.Stderr
		require.NoError(t, cmd.Start())
		t.Cleanup(func() {
			_ = cmd.Process.Kill() // it may have ended
			_ = cmd.Wait()
		})
		return cmd
	}
	counter := func(name string) int64 {
		return guest.ReadInt(t, "/sys/class/infiniband/rxe0/ports/1/hw_counters/"+name)
	}
	server := write()
	guest.Await(t, "the server", func() bool { return strings.Contains(guest.Run(t, "ss -ltn"), ":18515") })
	write(guest.Address(0))
	guest.Await(t, "traffic", func() bool { return counter("sent_pkts") > 200 })
	require.NoError(t, server.Process.Kill())
	guest.Await(t, "retries", func() bool { return counter("completer_retry_err") > 0 })

	check(t, 0, config, "-window", "2s")

	// rxe takes perftest's 7 retries for no limit, so they go on.
	strict := check(t, 1, config+"limits.failures = 0", "-window", "2s", "-json")
	assert.Regexp(t, `"message":"completer_retry_err \+[^"]*","blame":"elsewhere"`, strict)
}

func TestPortsWithoutAnAddressOrACable(t *testing.T) {
	vic := guest.USNIC(t, 1)[0]
	guest.AddCard(t, guest.CardOptions{Name: "iwarp0", Link: guest.IWARP})
	assert.Regexp(t, `WARNING +state +iwarp0/1: is INIT: .* no IPv4 address`, asNobody(t, 1, "check", "-window", "0"))

	guest.Hold(t, guest.Load{Device: vic.Device, Flows: []string{"custom:7"}})
	guest.Netdev{Name: vic.Netdev}.SetCarrier(t, false)
	guest.Await(t, "the link", func() bool {
		return guest.ReadText(t, "/sys/class/infiniband/usnic_0/ports/1/state") == "1: DOWN"
	})
	assert.Regexp(t, `CRITICAL +state +usnic_0/1: is DOWN, Disabled, and was in use`,
		asNobody(t, 2, "check", "-window", "0"))
}
