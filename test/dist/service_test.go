//go:build linux

package dist

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/rdmastat/rdmastat/internal/testing/testenv"
	"github.com/rdmastat/rdmastat/internal/testing/testenv/guest"
	"github.com/rdmastat/rdmastat/internal/testing/testenv/vm"
)

// packageVariable names the unpacked package, for the test's second run inside the VM.
const packageVariable = "RDMASTAT_UNPACKED_PACKAGE"

const config = "/etc/rdmastat/rdmastat.toml"

// TestService runs the package's unit under a real systemd on a real kernel.
func TestService(t *testing.T) {
	if root := os.Getenv(packageVariable); root != "" {
		serviceInGuest(t, root)
		return
	}
	testenv.Need(t, "systemctl")
	machine, err := vm.New(vm.Newest)
	if err != nil {
		testenv.Skip(t, "%v", err)
	}
	self, err := os.Executable()
	require.NoError(t, err)
	t.Setenv(packageVariable, unpack(t))

	var out strings.Builder
	status, err := machine.Run(t.Context(), &out, self, "-test.run=^TestService$", "-test.v", "-test.timeout=10m")
	require.NoError(t, err, out.String())
	require.Zero(t, status, out.String())
	t.Log(&out)
	require.Contains(t, out.String(), "--- PASS: TestService/removal")
}

func serviceInGuest(t *testing.T, root string) {
	// A veth has ethtool statistics, which a dummy netdev lacks.
	guest.Shell(t, "ip link add net0 up type veth peer name peer0; ip link set peer0 up; rdma link add rxe0 type rxe netdev net0")
	guest.Shell(t, "echo 1 >/proc/sys/kernel/dmesg_restrict")
	s := bootSystemd(t, root)
	// There is no journal.
	require.NoError(t, os.MkdirAll(s.path("/run/systemd/system/rdmastat.service.d"), 0o755))
	s.write(t, "/run/systemd/system/rdmastat.service.d/log.conf", "[Service]\nStandardError=append:"+serviceLog+"\n")
	defer func() { t.Log(testenv.Read(t, s.path(serviceLog))) }()
	s.hold(t, "-name", "trainer", "-qps", "5")

	t.Run("upgrade from a dynamic user", func(t *testing.T) { upgradeFromDynamicUser(t, s, root) })

	t.Run("sees everything but debugfs, without privilege", func(t *testing.T) {
		s.script(t, root+"/DEBIAN/postinst", "configure")
		assert.Equal(t, "inactive", s.property(t, "ActiveState"))
		s.systemctl(t, "enable", "--now", "rdmastat")
		page := awaitMetric(t, "19879", `rdma_owner_qp\{comm="trainer",device="rxe0",.*\} 5`)
		for backend, status := range map[string]string{"nldev": "ok", "sysfs": "ok", "ethtool": "ok", "kmsg": "ok", "usnic": "denied"} {
			assert.Regexp(t, fmt.Sprintf(`rdma_collector_info\{backend="%s",.*status="%s"\} 1`, backend, status), page)
		}
		status := testenv.Read(t, s.path("/proc/"+s.property(t, "MainPID")+"/status"))
		assert.Regexp(t, `\nUid:\t[1-9]`, status)
		assert.Contains(t, status, "\nCapBnd:\t0000000400002000\n", "CAP_SYSLOG and CAP_NET_RAW")
		s.assertCapabilities(t, 0)
		assert.Contains(t, status, "\nSeccomp:\t2\n")
	})

	t.Run("every user gets the service's verdict", func(t *testing.T) { sharedMemory(t, s) })
	t.Run("an outage and a restart lose nothing", func(t *testing.T) { outage(t, s) })

	t.Run("reloads", func(t *testing.T) {
		pid := s.property(t, "MainPID")
		s.edit(t, config, `"127.0.0.1:19879"`, `"127.0.0.1:9880"`)
		s.systemctl(t, "reload", "rdmastat")
		awaitMetric(t, "9880", `rdma_device_up\{device="rxe0",.*\} 1`)
		assert.Equal(t, pid, s.property(t, "MainPID"))
	})

	t.Run("upgrade with a spool, a token and the drop-ins", func(t *testing.T) {
		s.edit(t, config, `(?m)^ *# `, "")
		s.edit(t, config, `https://influxdb.example.com`, "http://127.0.0.1") // where nothing listens
		s.edit(t, "/etc/default/rdmastat", "#INFLUX_TOKEN=", "INFLUX_TOKEN=x")
		s.edit(t, config, `\z`, "[inputs.rdmastat.backend.ethtool]\nmodules = true\n")
		require.NoError(t, os.CopyFS(s.path("/etc/systemd/system/rdmastat.service.d"), os.DirFS(root+"/usr/share/rdmastat/systemd")))

		s.script(t, root+"/DEBIAN/prerm", "upgrade")
		s.script(t, root+"/DEBIAN/postinst", "configure")
		page := awaitMetric(t, "9880", `rdma_usnic_flows\{driver_version="1.0.3",.*\} 0`)
		assert.Regexp(t, `rdma_collector_info\{backend="ethtool",.*status="ok"\} 1`, page)
		spools, _ := filepath.Glob(s.path("/var/lib/rdmastat/influxdb_v2*"))
		assert.NotEmpty(t, spools)
		s.assertCapabilities(t, 1<<unix.CAP_NET_ADMIN)
	})

	t.Run("the verbs backend needs its drop-in", func(t *testing.T) {
		run(t, "cp", "-RL", "/etc/libibverbs.d", s.path("/etc"))
		run(t, "cp", "/usr/bin/ibv_devinfo", s.path("/usr/bin"))
		s.edit(t, config, `(?m)^\[\[inputs.rdmastat]]`, "$0\nbackends = ['verbs']")
		s.systemctl(t, "reload", "rdmastat")
		awaitMetric(t, "9880", `rdma_limits_qp\{device="rxe0",.*\} [1-9].*`)

		require.NoError(t, os.Remove(s.path("/etc/systemd/system/rdmastat.service.d/verbs.conf")))
		s.systemctl(t, "daemon-reload")
		s.systemctl(t, "restart", "rdmastat")
		awaitMetric(t, "9880", `rdma_collector_unreadable\{backend="verbs",.*\} 1`)
	})

	t.Run("secrets", func(t *testing.T) { secrets(t, s) })
	t.Run("restarts", func(t *testing.T) { restarts(t, s) })

	t.Run("a reload can turn on the kernel's log without the capability", func(t *testing.T) {
		const rest = "[agent]\ninterval = '1s'\n[[outputs.prometheus]]\nlisten = '127.0.0.1:9880'\n"
		s.write(t, config, "[[inputs.rdmastat]]\nbackends = ['sysfs']\n"+rest)
		s.systemctl(t, "restart", "rdmastat")
		card := guest.AddCard(t, guest.MLX5("ib0", guest.InfiniBand))
		awaitMetric(t, "9880", `rdma_device_up\{device="ib0",.*\} 1`)
		for i, backends := range []string{"['kmsg']", "['kmsg', 'sysfs']"} {
			s.write(t, config, "[[inputs.rdmastat]]\nbackends = "+backends+"\n"+rest)
			s.systemctl(t, "reload", "rdmastat")
			card.Log(t, "Port module event: module 0, Cable unplugged", 1)
			awaitMetric(t, "9880", fmt.Sprint(`rdma_kernel_log_messages_total\{device="ib0",.*reason="cable_unplugged".*\} `, i+1))
		}
	})

	t.Run("removal", func(t *testing.T) {
		s.script(t, root+"/DEBIAN/prerm", "remove")
		assert.Equal(t, "inactive", s.property(t, "ActiveState"))
		assert.Equal(t, "disabled", s.property(t, "UnitFileState"))
		s.script(t, root+"/DEBIAN/postrm", "remove")
		assert.FileExists(t, s.path(healthFile))

		s.script(t, root+"/DEBIAN/postrm", "purge")
		left, _ := filepath.Glob(s.path("/var/lib/*"))
		assert.Equal(t, []string{s.path("/var/lib/private")}, left)
	})
}

// systemd is the pid of a systemd that has namespaces and a root of its own.
type systemd string

func bootSystemd(t *testing.T, root string) systemd {
	cmd := exec.Command("sh", "testdata/boot.sh", root)
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWPID, Unshareflags: syscall.CLONE_NEWNS}
	require.NoError(t, cmd.Start())
	t.Cleanup(func() {
		_ = cmd.Process.Kill() // with all in its namespace
		_ = cmd.Wait()
	})
	s := systemd(strconv.Itoa(cmd.Process.Pid))
	guest.Await(t, "systemd", func() bool {
		_, err := os.Stat(s.path("/run/systemd/private"))
		return err == nil
	})
	return s
}

func (s systemd) path(path string) string { return "/proc/" + string(s) + "/root" + path }

func (s systemd) inside(t *testing.T, args ...string) string {
	t.Helper()
	return output(t, s.command(args...))
}

func (s systemd) command(args ...string) *exec.Cmd {
	return exec.Command("nsenter", append([]string{"--target", string(s), "--pid", "--mount"}, args...)...)
}

// try is for a command that may fail. It returns both of its streams.
func (s systemd) try(args ...string) (status int, out string) {
	cmd := s.command(args...)
	text, _ := cmd.CombinedOutput()
	return cmd.ProcessState.ExitCode(), string(text)
}

func (s systemd) systemctl(t *testing.T, args ...string) string {
	t.Helper()
	return s.inside(t, append([]string{"systemctl"}, args...)...)
}

func (s systemd) property(t *testing.T, name string) string {
	t.Helper()
	return strings.TrimSpace(s.systemctl(t, "show", "--value", "--property", name, "rdmastat"))
}

// assertCapabilities looks at each thread of the service, since each has its own.
func (s systemd) assertCapabilities(t *testing.T, mask uint64) {
	t.Helper()
	threads, _ := filepath.Glob(s.path("/proc/" + s.property(t, "MainPID") + "/task/*/status"))
	require.Greater(t, len(threads), 1)
	for _, path := range threads {
		for _, set := range []string{"Inh", "Prm", "Eff", "Amb"} {
			assert.Contains(t, testenv.Read(t, path), fmt.Sprintf("\nCap%s:\t%016x\n", set, mask))
		}
	}
}

// script runs one of the package's scripts as dpkg would.
func (s systemd) script(t *testing.T, path, action string) {
	t.Helper()
	s.inside(t, "sh", "-c", testenv.Read(t, path), path, action)
}

func (s systemd) edit(t *testing.T, path, pattern, replacement string) {
	t.Helper()
	text := testenv.Read(t, s.path(path))
	require.Regexp(t, pattern, text)
	require.NoError(t, os.WriteFile(s.path(path), []byte(regexp.MustCompile(pattern).ReplaceAllString(text, replacement)), 0))
}

// hold starts another user's process with RDMA resources, among systemd's processes.
func (s systemd) hold(t *testing.T, args ...string) {
	cmd := exec.Command("nsenter", append([]string{"--target", string(s), "--pid", "--setuid", "1234", "--setgid", "1234", "hold"}, args...)...)
	cmd.Stderr = os.Stderr
	stdout, err := cmd.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	line, _ := bufio.NewReader(stdout).ReadString('\n')
	require.Equal(t, "ready\n", line)
}

func awaitMetric(t *testing.T, port, pattern string) (page string) {
	t.Helper()
	want := regexp.MustCompile("(?m)^" + pattern + "$")
	defer func() {
		if !want.MatchString(page) {
			t.Log(page)
		}
	}()
	guest.Await(t, pattern, func() bool {
		response, err := http.Get("http://127.0.0.1:" + port + "/metrics")
		if err != nil {
			return false
		}
		defer response.Body.Close()
		body, _ := io.ReadAll(response.Body)
		page = string(body)
		return want.MatchString(page)
	})
	return page
}
