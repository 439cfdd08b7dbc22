//go:build linux

package kernel_test

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/rdmastat/rdmastat/internal/node"
	"github.com/rdmastat/rdmastat/internal/testing/testenv"
	"github.com/rdmastat/rdmastat/internal/testing/testenv/guest"
	"github.com/rdmastat/rdmastat/test/internal/rig"
)

// startSwitch runs Debian's lldpd as leaf07, on the netdevs swp*. It wants a user that the guest lacks.
func startSwitch(t *testing.T) {
	cmd := exec.Command("unshare", "--mount", "sh", "-ec", `
		echo _lldpd:x:999:999::/run/lldpd:/bin/false >passwd && mount --bind passwd /etc/passwd
		echo _lldpd:x:999: >group && mount --bind group /etc/group
		printf 'configure %s\n' 'system hostname leaf07' 'lldp portidsubtype ifname' 'lldp tx-interval 1' >lldpd.conf
		export LD_LIBRARY_PATH=$0/usr/lib/x86_64-linux-gnu
		exec $0/usr/sbin/lldpd -d -k -I 'swp*' -L $0/usr/sbin/lldpcli -O $PWD/lldpd.conf -u /run/lldpd.socket`,
		filepath.Join(testenv.CacheDir(), "lldpd"))
	cmd.Dir, cmd.Stderr, cmd.SysProcAttr = t.TempDir(), t.Output(), &syscall.SysProcAttr{Setpgid: true}
	require.NoError(t, cmd.Start())
	t.Cleanup(func() {
		_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL)
		_ = cmd.Wait()
	})
}

func TestAFindingNamesTheSwitchPortAfterTheLinkAndTheDaemonHaveGone(t *testing.T) {
	const service = 998
	state := t.TempDir()
	require.NoError(t, os.Chmod(filepath.Dir(state), 0o755))
	require.NoError(t, os.Chown(state, service, service))
	config := filepath.Join(state, "rdmastat.toml")
	require.NoError(t, os.WriteFile(config, fmt.Appendf(nil, `
		[agent]
		interval = "500ms"
		[[inputs.rdmastat]]
		host_sys = "/sys"
		timeout = "1m"
		state_directory = %q
		health.boot_grace = "0s"
		device = [{ match = ["plain/1"], static_tags = { cable = "c17" } }]`, state), 0o644))
	start := func() *rig.Process {
		daemon := rig.Command(t, "", "-config", config)
		daemon.Cmd.Dir, daemon.Cmd.SysProcAttr = "/", &syscall.SysProcAttr{
			Credential: &syscall.Credential{Uid: service, Gid: service}, AmbientCaps: []uintptr{unix.CAP_NET_RAW},
		}
		daemon.Start().AwaitOutput("rdma_collector")
		return daemon
	}
	guest.RXE(t, 1)
	daemon := start()
	assert.Contains(t, guest.ReadText(t, fmt.Sprintf("/proc/%d/status", daemon.Cmd.Process.Pid)), "CapPrm:\t0000000000000000")

	// All of these come after the capability has gone.
	guest.Shell(t, `for i in 1 2 3; do ip link add eth$i up type veth peer swp$i; ip link set swp$i up; done`)
	guest.Bond(t, "both", "active-backup", "eth2", "eth3")
	guest.Shell(t, "rdma link add plain type rxe netdev eth1; rdma link add bonded type rxe netdev both")
	startSwitch(t)
	for _, port := range []string{"swp1", "swp2", "swp3"} {
		daemon.AwaitOutput(`switch_port="` + port)
	}
	assert.Regexp(t, `rdma_topology,device=bonded,.*netdev=eth3,.* switch="leaf07",.*switch_port="swp3"`, daemon.Stdout())
	assert.Regexp(t, `(?m)^\d+ +eth3 .* 0180c200000e$`, guest.ReadText(t, "/proc/net/dev_mcast"))

	guest.Shell(t, "ip link set swp1 down; ip link set swp3 down")
	awaitFinding(t, daemon, "device=plain", "cable=c17")
	require.Zero(t, daemon.Stop(syscall.SIGTERM))
	start()

	var verdict struct{ Findings []node.Finding }
	out := asNobody(t, 2, "check", "-window", "0", "-json", "-config", config)
	require.NoError(t, json.Unmarshal([]byte(out), &verdict))
	ends := map[string]string{}
	for _, f := range verdict.Findings {
		if f.Status != node.OK && f.Where != nil {
			ends[f.Device] = fmt.Sprintln(f.Where.Switch, f.Where.SwitchPort, f.Where.Tags)
		}
	}
	assert.Equal(t, map[string]string{"plain": "leaf07 swp1 map[cable:c17]\n", "bonded": "leaf07 swp3 map[]\n"}, ends, out)
	doctor := asNobody(t, 0, "doctor", "-v", "-config", config)
	assert.Contains(t, doctor, "heard on net0")
	assert.NotContains(t, doctor, "heard on eth")
}
