//go:build linux

package kernel_test

import (
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rdmastat/rdmastat/internal/testing/testenv"
	"github.com/rdmastat/rdmastat/internal/testing/testenv/guest"
	"github.com/rdmastat/rdmastat/test/internal/rig"
)

// startWatching returns a daemon that has polled, and its configuration.
func startWatching(t *testing.T, more string) (*rig.Process, string) {
	config := healthConfig(t) + more
	daemon := rig.Command(t, config).Start()
	daemon.AwaitOutput("rdma_health")
	return daemon, config
}

func awaitLogged(t *testing.T, daemon *rig.Process, text string, times int) {
	t.Helper()
	rig.Await(t, text, func() bool { return strings.Count(daemon.Stderr(), text) >= times })
}

func TestThreeIfdownsDrainNothing(t *testing.T) {
	guest.RXE(t, 1)
	netdevs := map[string]string{"rxe0": "net0", "roce0": guest.AddCard(t, guest.MLX5("roce0", guest.RoCE)).Netdev(1).Name}
	daemon, config := startWatching(t, "")
	for round := 1; round <= 3; round++ {
		for device, netdev := range netdevs {
			guest.Run(t, "ip link set down dev "+netdev)
			awaitLogged(t, daemon, "WARNING state: "+device+"/1: is DOWN, Disabled, since its netdev", round)
			guest.Run(t, "ip link set up dev "+netdev)
			awaitLogged(t, daemon, "s: state: "+device, round)
		}
	}
	assert.NotContains(t, check(t, 0, config), "the link went down")
	assert.NotContains(t, daemon.Stderr(), "CRITICAL")
}

func TestAPulledModuleStaysCriticalAndAnnouncedWorkLeavesNoFlaps(t *testing.T) {
	const down, active, disabled, linkUp = 1, 4, 3, 5
	guest.AddCard(t, guest.MLX5("rail0", guest.InfiniBand))
	port := guest.AddCard(t, guest.MLX5("rail1", guest.InfiniBand)).Port(1)
	daemon, config := startWatching(t, "")
	check(t, 0, config, "-maintenance", "rail1", "-for", "1h")

	port.SetState(t, down, disabled)
	port.Counters.Set(t, "link_downed", 5)
	port.Counters.Set(t, "symbol_error", 24000)
	awaitFinding(t, daemon, "blame=link,check=state,device=rail1", "status=2i")
	assert.Regexp(t, `CRITICAL +state +rail1/1: is DOWN, Disabled`, check(t, 2, config))

	port.SetState(t, active, linkUp)
	awaitLogged(t, daemon, "s: state: rail1", 1)
	check(t, 0, config, "-maintenance", "rail1", "-for", "0")

	polls := strings.Count(daemon.Stdout(), "rdma_health,host")
	rig.Await(t, "the daemon to hear of it", func() bool { return strings.Count(daemon.Stdout(), "rdma_health,host") > polls+12 })
	port.Counters.Set(t, "symbol_error", 48000)
	awaitFinding(t, daemon, "blame=link,check=errors,device=rail1", "status=2i", "symbol_errors +24000")
}

func TestARailThatLosesItsAddress(t *testing.T) {
	guest.RXE(t, 2)
	guest.Ping(t, 1, 10)
	daemon, config := startWatching(t, "")
	daemon.AwaitOutput(`gids="address"`)
	guest.Run(t, "ip address flush dev net1 scope global")
	awaitFinding(t, daemon, "blame=host,check=address,device=rxe1", "has no IP address on net1, and had one until")
	guest.Run(t, "ip address add 169.254.1.2/16 dev net1")
	awaitLogged(t, daemon, "s: address: rxe1", 1)
	check(t, 0, config)
}

func TestACardInAPodHasMoved(t *testing.T) {
	setMode := func(mode string) {
		guest.Await(t, mode, func() bool { return exec.Command("rdma", "system", "set", "netns", mode).Run() == nil })
	}
	setMode("exclusive")
	t.Cleanup(func() { setMode("shared") })
	guest.AddCard(t, guest.MLX5("rail0", guest.InfiniBand))
	card := guest.AddCard(t, guest.MLX5("rail1", guest.InfiniBand))
	// QEMU's own class would make it no card of ours.
	class := testenv.Save(t, "0x020700\n")
	require.NoError(t, syscall.Mount(class, "/sys/bus/pci/devices/"+card.PCI+"/class", "", syscall.MS_BIND, ""))
	t.Cleanup(func() { _ = syscall.Unmount("/sys/bus/pci/devices/"+card.PCI+"/class", syscall.MNT_DETACH) })
	config := healthConfig(t)
	check(t, 0, config)

	guest.Shell(t, "ip netns add pod; rdma dev set rail1 netns pod")
	assert.Contains(t, check(t, 0, config), "rail1: has moved to a guest or a pod")
	guest.Run(t, "ip netns delete pod")
	guest.Await(t, "the card", func() bool { return slices.Contains(guest.Devices(t), "rail1") })
	check(t, 0, config)
}

func TestACardThatWaitsForRTNLIsAskedAgain(t *testing.T) {
	card := guest.AddCard(t, guest.MLX5("roce0", guest.RoCE))
	const config = "[[inputs.rdmastat]]\nhost_sys = '/sys'\ntimeout = '2s'\n"
	holdRTNL := func() (release func()) {
		before := card.Calls(t, guest.SpeedCall)
		answer := card.Hang(t, guest.SpeedCall)
		var reader sync.WaitGroup
		reader.Go(func() { _, _ = os.ReadFile("/sys/class/net/" + card.Netdev(1).Name + "/speed") }) // it holds the lock meanwhile
		guest.Await(t, "RTNL to be held", func() bool { return card.Calls(t, guest.SpeedCall) > before })
		return func() {
			answer()
			reader.Wait()
		}
	}
	release := holdRTNL()
	assert.Regexp(t, `UNKNOWN +visibility +roce0: .*RTNL`, check(t, 3, config))
	release()

	defer time.AfterFunc(4*time.Second, holdRTNL()).Stop()
	check(t, 0, config)
}
