//go:build linux

package guest

import (
	"bufio"
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

// Identity is what a process runs as.
type Identity struct {
	// Cgroup is a path in the v2 hierarchy, which is made if need be.
	Cgroup string
	UID    uint32
}

// Process is a running program, which is killed when the test ends.
type Process struct {
	PID int
	cmd *exec.Cmd
}

// Kill ends the process, and returns once the kernel has destroyed its resources.
func (p *Process) Kill() {
	_ = p.cmd.Process.Kill() // it may have ended already
	_ = p.cmd.Wait()
}

func start(t testing.TB, cmd *exec.Cmd, as Identity) *Process {
	t.Helper()
	cmd.Dir = "/"
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: as.UID, Gid: as.UID}}
	if as.Cgroup != "" {
		path := filepath.Join("/sys/fs/cgroup", as.Cgroup)
		require.NoError(t, os.MkdirAll(path, 0o755))
		dir, err := os.Open(path)
		require.NoError(t, err)
		defer dir.Close()
		cmd.SysProcAttr.UseCgroupFD, cmd.SysProcAttr.CgroupFD = true, int(dir.Fd())
	}
	require.NoError(t, cmd.Start())
	p := &Process{PID: cmd.Process.Pid, cmd: cmd}
	t.Cleanup(p.Kill)
	return p
}

// Thread says which of a process's threads creates its resources.
type Thread string

// The threads. A second thread is named "worker".
const (
	MainThread  Thread = "main"
	LiveThread  Thread = "live"  // a second thread, which stays
	EndedThread Thread = "ended" // a second thread, which then ends
	// MixedThreads has the main thread open the context and PD, and an ended one create the rest.
	MixedThreads Thread = "mixed"
)

// Load is a process that holds one context, one PD, one CQ, and what is asked for here.
type Load struct {
	Identity
	Device string // rxe0 if empty
	Also   string // a second device, on which it holds only a context and a PD
	Name   string // hold if empty
	Thread Thread // MainThread if empty

	QPs       int // RC, in RESET and so without a port
	FailedQPs int // RC, in ERR
	UDQPs     int // UD, in RTS
	SRQs      int // the QPs in RESET use them in turn
	MRs       int
	MRBytes   int // of each MR; 4096 if zero

	// Flows makes a usNIC queue pair in RTS for each "udp:ADDRESS:PORT" or "custom:PORT".
	Flows []string
}

// Hold starts a load, and returns once all its resources exist.
func Hold(t testing.TB, load Load) *Process {
	t.Helper()
	cmd := command(t, "hold",
		"-device", cmp.Or(load.Device, "rxe0"),
		"-also", load.Also,
		"-name", cmp.Or(load.Name, "hold"),
		"-thread", string(cmp.Or(load.Thread, MainThread)),
		"-qps", strconv.Itoa(load.QPs),
		"-failed-qps", strconv.Itoa(load.FailedQPs),
		"-ud-qps", strconv.Itoa(load.UDQPs),
		"-srqs", strconv.Itoa(load.SRQs),
		"-flows", strings.Join(load.Flows, ","),
		"-mrs", strconv.Itoa(load.MRs),
		"-mr-bytes", strconv.Itoa(cmp.Or(load.MRBytes, 4096)))
	cmd.Stderr = os.Stderr
	stdout, err := cmd.StdoutPipe()
	require.NoError(t, err)
	p := start(t, cmd, load.Identity)
	line, _ := bufio.NewReader(stdout).ReadString('\n')
	require.Equal(t, "ready\n", line, "%s", cmd)
	return p
}

// PingPort is the port on which rping listens.
const PingPort = 7174

// Pair is an rping server and the client that is connected to it.
type Pair struct {
	Server, Client *Process
}

// Ping sends rounds of rping traffic within rxe<i>, and returns when all of it has arrived.
func Ping(t testing.TB, i, rounds int) {
	t.Helper()
	server := listen(t, i, Identity{})
	Run(t, fmt.Sprintf("timeout %.0f rping -c -a %s -C %d", Patience.Seconds(), Address(i), rounds))
	server.Kill()
}

// StartPing starts rping traffic within rxe<i>, and returns once it flows.
func StartPing(t testing.TB, i int, as Identity) Pair {
	t.Helper()
	server := listen(t, i, as)
	client := start(t, command(t, "rping", "-c", "-a", Address(i)), as)
	sends := fmt.Sprintf("/sys/class/infiniband/rxe%d/ports/1/hw_counters/rdma_sends", i)
	before := ReadInt(t, sends)
	Await(t, "rping's traffic", func() bool { return ReadInt(t, sends) > before+20 })
	return Pair{server, client}
}

func listen(t testing.TB, i int, as Identity) *Process {
	t.Helper()
	server := start(t, command(t, "rping", "-s", "-a", Address(i), "-p", strconv.Itoa(PingPort)), as)
	Await(t, "rping to listen", func() bool {
		return strings.Contains(Run(t, fmt.Sprintf("rdma resource show cm_id link rxe%d/1", i)), "state LISTEN")
	})
	return server
}

// NamePod gives a pod its names the way that the kubelet does, with a folder for its logs.
func NamePod(t testing.TB, namespace, name, uid string) {
	t.Helper()
	Kernel(t)
	dir := fmt.Sprintf("/var/log/pods/%s_%s_%s", namespace, name, uid)
	require.NoError(t, os.MkdirAll(dir, 0o755))
	t.Cleanup(func() { os.Remove(dir) })
}
