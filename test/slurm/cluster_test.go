//go:build linux

package slurm_test

import (
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/rdmastat/rdmastat/internal/testing/testenv"
	"github.com/rdmastat/rdmastat/internal/testing/testenv/guest"
)

const (
	node = "gpu01"
	user = 1234

	scripts   = "/usr/local/share/rdmastat/slurm/"
	slurmConf = "/etc/slurm/slurm.conf"
	config    = "/etc/rdmastat/rdmastat.toml"
	starts    = "/run/rdmastat-jobs/"
	reports   = "/var/log/rdmastat-jobs/"
	syslog    = "/var/log/syslog"

	slurmTree = "/usr/local/slurm/"
	libraries = slurmTree + "lib/x86_64-linux-gnu:" + slurmTree + "lib/x86_64-linux-gnu/slurm-wlm"
)

func unpackedSlurm() string { return filepath.Join(testenv.CacheDir(), "slurm") }

// startCluster returns once the node takes jobs.
func startCluster(t *testing.T) {
	guest.Run(t, "sh testdata/install.sh "+testenv.Root(t)+" "+unpackedSlurm())
	t.Setenv("PATH", os.Getenv("PATH")+":/usr/local/bin:"+slurmTree+"bin:"+slurmTree+"sbin")
	t.Setenv("LD_LIBRARY_PATH", libraries)
	unlimited := unix.Rlimit{Cur: unix.RLIM_INFINITY, Max: unix.RLIM_INFINITY}
	require.NoError(t, unix.Setrlimit(unix.RLIMIT_MEMLOCK, &unlimited))
	configure(t, "")
	startSyslog(t)
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(guest.Shell(t, "tail -n 25 /var/log/*-output.log /run/*/slurm-*.out "+syslog+" || true"))
		}
	})

	start(t, "munged", "--foreground", "--force", "--seed-file=/run/munge/seed")
	await(t, "munged", func() bool { return exists("/run/munge/munge.socket.2") })
	start(t, "slurmctld", "-D")
	awaitText(t, "/var/log/slurmctld.log", "Running as primary controller")
	start(t, "slurmd", "-D", "-N", node, "-d", "/usr/local/bin/slurmstepd")
	// A job that a failed test has left would keep its device from going.
	t.Cleanup(func() { write(t, "/sys/fs/cgroup/system.slice/cgroup.kill", "1") })
	awaitNode(t, "idle none")
}

// configure writes the site's settings for the scripts.
func configure(t *testing.T, more string) {
	write(t, "/etc/rdmastat/slurm.sh", "PATH=$PATH:"+slurmTree+"bin\nexport LD_LIBRARY_PATH="+libraries+"\n"+more)
}

func configureFor(t *testing.T, more string) {
	configure(t, more)
	t.Cleanup(func() { configure(t, "") })
}

func startSyslog(t *testing.T) {
	socket, err := net.ListenPacket("unixgram", "/dev/log")
	require.NoError(t, err)
	file, err := os.Create(syslog)
	require.NoError(t, err)
	t.Cleanup(func() { socket.Close() })
	go func() {
		defer file.Close()
		for message := make([]byte, 4096); ; {
			n, _, err := socket.ReadFrom(message)
			if err != nil {
				return
			}
			_, _ = file.WriteString(string(message[:n]) + "\n") // a test would miss the line
		}
	}()
}

// start runs a daemon until the test ends.
func start(t *testing.T, program string, args ...string) {
	log, err := os.Create("/var/log/" + program + "-output.log")
	require.NoError(t, err)
	defer log.Close()
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = "/", log, log
	require.NoError(t, cmd.Start())
	t.Cleanup(func() {
		_ = cmd.Process.Kill() // it may have failed
		_ = cmd.Wait()
	})
}

func run(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	out, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s\n%s", cmd, out)
	return strings.TrimSpace(string(out))
}

// script has the environment that slurmd gives it.
func script(name string, env ...string) *exec.Cmd {
	cmd := exec.Command(scripts + name)
	cmd.Env = append([]string{"SLURMD_NODENAME=" + node}, env...)
	return cmd
}

// healthCheck runs one now, and returns the node's state and reason after it.
func healthCheck(t *testing.T) string {
	t.Helper()
	run(t, script("healthcheck"))
	return awaitNode(t, "")
}

func updateNode(t *testing.T, changes ...string) {
	t.Helper()
	run(t, exec.Command("scontrol", append([]string{"update", "NodeName=" + node}, changes...)...))
}

// awaitNode returns the state and the reason. A resumed node has a star until it has registered.
func awaitNode(t *testing.T, prefix string) (shown string) {
	t.Helper()
	await(t, "the node to be "+prefix, func() bool {
		shown = run(t, exec.Command("sinfo", "--noheader", "--format=%T %E"))
		return strings.HasPrefix(shown, prefix) && !strings.Contains(shown, "* ")
	})
	return shown
}

// submit returns the id of a batch job of the user's.
func submit(t *testing.T, dir, commands string) string {
	t.Helper()
	cmd := exec.Command("sbatch", "--parsable", "--wrap", commands)
	cmd.Dir = dir
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: user, Gid: user}}
	return run(t, cmd)
}

// workDir makes a working directory of the user's that asks for reports.
func workDir(t *testing.T, path string) string {
	for _, dir := range []string{path, path + "/rdmastat-reports"} {
		require.NoError(t, os.Mkdir(dir, 0o700))
		require.NoError(t, os.Chown(dir, user, user))
	}
	return path
}

// await asks seldom, since asking takes the guest's one CPU from what it waits for.
func await(t *testing.T, what string, done func() bool) {
	t.Helper()
	guest.Await(t, what, func() bool {
		if done() {
			return true
		}
		time.Sleep(400 * time.Millisecond)
		return false
	})
}

func awaitText(t *testing.T, path, text string) {
	t.Helper()
	guest.Await(t, text+" in "+path, func() bool {
		content, _ := os.ReadFile(path)
		return strings.Contains(string(content), text)
	})
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

func write(t *testing.T, path, text string) {
	t.Helper()
	require.NoError(t, os.WriteFile(path, []byte(text), 0o644))
}

func glob(t *testing.T, pattern string) []string {
	t.Helper()
	paths, err := filepath.Glob(pattern)
	require.NoError(t, err)
	return paths
}
