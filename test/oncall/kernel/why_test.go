//go:build linux

package kernel_test

import (
	"encoding/json"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rdmastat/rdmastat/internal/incident"
	"github.com/rdmastat/rdmastat/internal/testing/testenv"
	"github.com/rdmastat/rdmastat/internal/testing/testenv/guest"
	"github.com/rdmastat/rdmastat/test/internal/rig"
)

// startSSH runs Debian's sshd on loopback, with a port for each of the nodes a and b, and none for c.
// It returns a directory with rdmastat, and an ssh that knows those nodes.
func startSSH(t *testing.T, states string) string {
	dir := t.TempDir()
	for name, content := range map[string]string{
		"passwd": "root:x:0:0::/:/bin/sh\nsshd:x:999:999::/run/sshd:/bin/false\n",
		"ssh":    "#!/bin/sh\nexec " + testenv.Need(t, "ssh") + " -F " + dir + "/ssh_config \"$@\"\n",
		"banner": "Authorized use only. {\n",
		"ssh_config": "Host a\nPort 2201\nHost b\nPort 2202\nHost c\nPort 2203\nHost *\nHostName 127.0.0.1\n" +
			"KexAlgorithms curve25519-sha256\nStrictHostKeyChecking no\nUserKnownHostsFile " + dir + "/known\nIdentityFile " + dir + "/key\n",
		"sshd_config": fmt.Sprintf("ListenAddress 127.0.0.1:2201\nListenAddress 127.0.0.1:2202\nHostKey %[1]s/key\n"+
			"AuthorizedKeysFile %[1]s/key.pub\nBanner %[1]s/banner\nStrictModes no\nPidFile none\n"+
			"Match LocalPort 2201\nSetEnv PATH=%[1]s STATE_DIRECTORY=%[2]s/a\n"+
			"Match LocalPort 2202\nSetEnv PATH=%[1]s STATE_DIRECTORY=%[2]s/b\n", dir, states),
	} {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o700))
	}
	require.NoError(t, os.Symlink(testenv.Binary(t), dir+"/rdmastat"))
	guest.Shell(t, "mkdir -p /run/sshd; ssh-keygen -q -t ed25519 -N '' -f "+dir+"/key")
	background(t, exec.Command("unshare", "--mount", "sh", "-ec", `mount --bind $1/passwd /etc/passwd; exec $0 -D -e -f $1/sshd_config`,
		filepath.Join(testenv.CacheDir(), "openssh-server/usr/sbin/sshd"), dir))
	guest.Await(t, "sshd", func() bool {
		connection, err := net.Dial("tcp", "127.0.0.1:2202")
		return err == nil && connection.Close() == nil
	})
	return dir
}

func awaitTraffic(t *testing.T) {
	const received = "/sys/class/infiniband/rb/ports/1/hw_counters/rcvd_pkts"
	before := guest.ReadInt(t, received)
	guest.Await(t, "traffic", func() bool { return guest.ReadInt(t, received) > before+100 })
}

// startPerftest connects without the CM, so that neither side is told what becomes of the other.
func startPerftest(t *testing.T) (killServer, killClient func()) {
	perftest := func(args ...string) *exec.Cmd {
		return exec.Command("ib_write_bw", append([]string{"-x", "1", "-F", "-s", "4096", "-t", "4", "--run_infinitely"}, args...)...)
	}
	killServer = background(t, perftest("-d", "rb"))
	guest.Await(t, "the server", func() bool { return strings.Contains(guest.Run(t, "ss -ltn"), ":18515") })
	client := perftest("-d", "ra", guest.FarAddress)
	killClient = background(t, client)
	awaitTraffic(t)
	// It polls without a pause, on the guest's one CPU.
	require.NoError(t, syscall.Setpriority(syscall.PRIO_PROCESS, client.Process.Pid, 8))
	return killServer, killClient
}

func background(t *testing.T, cmd *exec.Cmd) (kill func()) {
	cmd.Stderr = t.Output()
	require.NoError(t, cmd.Start())
	kill = func() {
		_ = cmd.Process.Kill() // it may have ended
		_ = cmd.Wait()
	}
	t.Cleanup(kill)
	return kill
}

func TestWhyOnTwoNodes(t *testing.T) {
	cable, states := guest.RXEPair(t), t.TempDir()
	bin := startSSH(t, states)
	killServer, killClient := startPerftest(t)
	var daemons []*rig.Process
	for _, name := range []string{"a", "b"} {
		daemons = append(daemons, rig.Command(t, fmt.Sprintf(`
			[agent]
			interval = "500ms"
			hostname = %q
			[[inputs.rdmastat]]
			host_sys = "/sys"
			timeout = "1m"
			slow_interval = "1s"
			backends = ["nldev", "sysfs", "kmsg"]
			device_include = ["r%[1]s"]
			state_directory = "%s/%[1]s"`, name, states)).Start())
	}
	polls := func(n int) {
		for _, daemon := range daemons {
			daemon.AwaitMore(n, "rdma_device,")
			n = 1
		}
	}
	// why runs a command line, in which $0 and $1 are the window from a time until now.
	why := func(status int, since time.Time, line string) func() incident.Report {
		until := time.Now()
		return func() (r incident.Report) {
			cmd := exec.Command("sh", "-c", line, since.Format(time.RFC3339Nano), until.Format(time.RFC3339Nano))
			cmd.Env, cmd.Stderr = append(os.Environ(), "PATH="+bin+":"+os.Getenv("PATH")), t.Output()
			out, _ := cmd.Output()
			require.NoError(t, json.Unmarshal(out, &r))
			require.Equal(t, status, cmd.ProcessState.ExitCode(), "%s", out)
			t.Log(r.Summary)
			return r
		}
	}
	names := func(parties []incident.Party) (all []string) {
		for _, p := range parties {
			all = append(all, p.Name())
		}
		return all
	}
	const direct = `rdmastat why -json -hosts a,b -since $0 -until $1 -run "env STATE_DIRECTORY=%s/{}"`

	working := func() (since time.Time) {
		awaitTraffic(t)
		polls(2)
		since = time.Now()
		polls(3)
		return since
	}

	// Those of the poll in which the traffic stopped do not count.
	awaitRetries := func() {
		const retries = "/sys/class/infiniband/ra/ports/1/hw_counters/completer_retry_err"
		polls(2)
		before := guest.ReadInt(t, retries)
		guest.Await(t, "retries", func() bool { return guest.ReadInt(t, retries) > before+10 })
		polls(2)
	}

	since := working()
	healthy := why(0, since, fmt.Sprintf(direct, states))
	killServer()
	awaitRetries()
	killed := why(0, since, fmt.Sprintf(direct, states))
	killClient()

	startPerftest(t)
	since = working()
	cable.Lose(t)
	awaitRetries()
	loss := why(1, since, "rdmastat why -json -hosts a,b -since $0 -until $1")
	cable.Mend(t)

	since = working()
	cable.Flap(t, func() { polls(3) })
	polls(2)
	flap := why(1, since, "clush -w a,b,c rdmastat history -json -since $0 -until $1 2>&1 | rdmastat why -json -")
	for _, daemon := range daemons {
		daemon.Stop(os.Interrupt)
	}

	assert.Equal(t, 2, healthy().Nodes)

	r := loss()
	assert.Equal(t, incident.Link, r.Answer)
	assert.Equal(t, []string{"a ra/1", "b rb/1"}, names(r.Suspects))
	assert.Contains(t, strings.Join(r.Suspects[0].Evidence, "\n"), "completer_retry_err")

	r = flap()
	assert.Equal(t, incident.Link, r.Answer)
	assert.ElementsMatch(t, []string{"a ra/1", "b rb/1"}, names(r.Suspects))
	assert.Contains(t, r.Summary, "the link went down")
	assert.Equal(t, []string{"c"}, r.Missing)
	assert.Contains(t, r.Unseen, "c: ssh: connect to host 127.0.0.1 port 2203: Connection refused")

	r = killed()
	assert.Contains(t, r.Summary, "A process left b")
	assert.Equal(t, []string{"a ra/1"}, names(r.Victims))
}
