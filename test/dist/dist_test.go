//go:build linux

// Package dist tests what users install: the packages, their service, and "go install".
package dist

import (
	"bytes"
	"debug/elf"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rdmastat/rdmastat/internal/testing/testenv"
)

// output runs a command that must succeed, outside the checkout unless it says otherwise.
func output(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	if cmd.Dir == "" {
		cmd.Dir = "/"
	}
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	require.NoError(t, err, "%s\n%s%s", cmd, out, &stderr)
	return string(out)
}

func run(t *testing.T, program string, args ...string) string {
	t.Helper()
	return output(t, exec.Command(program, args...))
}

var makeDist = sync.OnceValues(func() (string, error) {
	root, err := testenv.FindRoot()
	if err != nil {
		return "", err
	}
	const dir = "build/test/dist"
	if out, err := exec.Command("make", "-C", root, "dist", "DIST_DIR="+dir).CombinedOutput(); err != nil {
		return "", fmt.Errorf("make dist: %w\n%s", err, out)
	}
	return filepath.Join(root, dir), nil
})

// made returns the one file of "make dist" that a pattern matches.
func made(t *testing.T, pattern string) string {
	t.Helper()
	testenv.Need(t, "make")
	dir, err := makeDist()
	require.NoError(t, err)
	files, _ := filepath.Glob(filepath.Join(dir, pattern))
	require.Len(t, files, 1, pattern)
	return files[0]
}

// unpack returns a folder with the files of this machine's .deb, and its scripts under DEBIAN.
func unpack(t *testing.T) string {
	t.Helper()
	dir := filepath.Join(t.TempDir(), "root")
	run(t, testenv.Need(t, "dpkg-deb"), "--raw-extract", made(t, "*_"+runtime.GOARCH+".deb"), dir)
	return dir
}

func TestProgramsAreStatic(t *testing.T) {
	for arch, machine := range map[string]elf.Machine{"amd64": elf.EM_X86_64, "arm64": elf.EM_AARCH64} {
		program, err := elf.Open(made(t, "rdmastat-linux-"+arch))
		require.NoError(t, err)
		assert.Equal(t, machine, program.Machine)
		for _, segment := range program.Progs {
			assert.NotContains(t, []elf.ProgType{elf.PT_INTERP, elf.PT_DYNAMIC}, segment.Type, arch)
		}
		require.NoError(t, program.Close())
	}
	sums := exec.Command("sha256sum", "--check", "SHA256SUMS")
	sums.Dir = filepath.Dir(made(t, "SHA256SUMS"))
	assert.Equal(t, 6, strings.Count(output(t, sums), "\n"))
}

// packaged is what both kinds of package must hold.
var packaged = map[string]string{
	"/usr/bin/rdmastat":                         "-rwxr-xr-x",
	"/etc/rdmastat/rdmastat.toml":               "-rw-r--r--",
	"/etc/default/rdmastat":                     "-rw-------",
	"/usr/lib/systemd/system/rdmastat.service":  "-rw-r--r--",
	"/usr/lib/sysusers.d/rdmastat.conf":         "-rw-r--r--",
	"/usr/share/man/man1/rdmastat.1.gz":         "-rw-r--r--",
	"/usr/share/rdmastat/grafana/rdmastat.json": "-rw-r--r--",
	"/usr/share/rdmastat/prometheus/alerts.yml": "-rw-r--r--",
	"/usr/share/rdmastat/slurm/prolog":          "-rwxr-xr-x",
	"/usr/share/rdmastat/systemd/modules.conf":  "-rw-r--r--",
	"/usr/share/rdmastat/systemd/usnic.conf":    "-rw-r--r--",
	"/usr/share/rdmastat/systemd/verbs.conf":    "-rw-r--r--",
	"/usr/share/rdmastat/telegraf/execd.conf":   "-rw-r--r--",

	"/usr/share/rdmastat/influxdb/alerts.influxql":    "-rw-r--r--",
	"/usr/share/rdmastat/grafana/rdmastat-fleet.json": "-rw-r--r--",
	"/usr/share/rdmastat/production.toml":             "-rw-r--r--",
	"/usr/share/bash-completion/completions/rdmastat": "-rw-r--r--",
}

var configFiles = []string{"/etc/default/rdmastat", "/etc/rdmastat/rdmastat.toml"}

func TestDeb(t *testing.T) {
	dpkg := testenv.Need(t, "dpkg-deb")
	for _, arch := range []string{"amd64", "arm64"} {
		deb := made(t, "*_"+arch+".deb")
		assert.Equal(t, arch+"\n", run(t, dpkg, "--field", deb, "Architecture"))
		assert.ElementsMatch(t, configFiles, strings.Fields(run(t, dpkg, "--info", deb, "conffiles")))
		contents := run(t, dpkg, "--contents", deb)
		for path, mode := range packaged {
			assert.Regexp(t, `(?m)^`+mode+` root/root .* \.`+regexp.QuoteMeta(path)+`$`, contents)
		}
		assert.Contains(t, contents, "./usr/share/zsh/vendor-completions/_rdmastat\n")
		dir := t.TempDir()
		run(t, dpkg, "--extract", deb, dir)
		assert.Equal(t, checksum(t, made(t, "rdmastat-linux-"+arch)), checksum(t, dir+"/usr/bin/rdmastat"))
	}
}

func TestRPM(t *testing.T) {
	rpm := testenv.Need(t, "rpm")
	for arch, rpmArch := range map[string]string{"amd64": "x86_64", "arm64": "aarch64"} {
		query := func(args ...string) string {
			return run(t, rpm, append([]string{"--dbpath", t.TempDir(), "--query", "--package", made(t, "*."+rpmArch+".rpm")}, args...)...)
		}
		assert.Equal(t, rpmArch, query("--queryformat", "%{ARCH}"))
		assert.ElementsMatch(t, configFiles, strings.Fields(query("--configfiles")))
		contents := query("--queryformat", `[%{FILENAMES} %{FILEMODES:perms} %{FILEUSERNAME} %{FILEDIGESTS}\n]`)
		for path, mode := range packaged {
			assert.Contains(t, contents, path+" "+mode+" root ")
		}
		assert.Contains(t, contents, "/usr/share/zsh/site-functions/_rdmastat -rw-r--r-- root ")
		assert.Contains(t, contents, "/usr/bin/rdmastat -rwxr-xr-x root "+checksum(t, made(t, "rdmastat-linux-"+arch)))
	}
}

func checksum(t *testing.T, path string) string {
	t.Helper()
	return strings.Fields(run(t, "sha256sum", path))[0]
}

func TestDebRunsOutsideTheCheckout(t *testing.T) {
	root := unpack(t)
	program := root + "/usr/bin/rdmastat"
	demo := exec.Command(program, "-demo", "-once", "-config", root+"/etc/rdmastat/rdmastat.toml")
	demo.Env = []string{}
	assert.Contains(t, output(t, demo), "rdma_port,device=rxe0,")

	// The two are spelled alike but for the marks between their parts.
	parts := regexp.MustCompile(`[0-9a-z]+`)
	stated := regexp.MustCompile(`(?m)^Version: (.+)$`).FindStringSubmatch(testenv.Read(t, root+"/DEBIAN/control"))[1]
	printed := strings.Replace(run(t, program, "-version"), "(devel)", "v0.0.0-devel", 1)
	assert.Equal(t, parts.FindAllString("rdmastat v"+stated, -1), parts.FindAllString(printed, -1))
}

func TestSystemdAcceptsTheUnit(t *testing.T) {
	analyze, root := testenv.Need(t, "systemd-analyze"), unpack(t)
	// systemd-analyze looks for the program on this machine.
	unit := strings.ReplaceAll(testenv.Read(t, root+"/usr/lib/systemd/system/rdmastat.service"), "=/usr/bin/", "="+root+"/usr/bin/")
	// Most faults are only warnings to it, so it must also be silent.
	complaints := func(text string) string {
		path := filepath.Join(t.TempDir(), "rdmastat.service")
		require.NoError(t, os.WriteFile(path, []byte(text), 0o644))
		out, err := exec.Command(analyze, "verify", "--man=no", path).CombinedOutput()
		require.NoError(t, err, "%s", out)
		return strings.Join(regexp.MustCompile(`.*rdmastat.*`).FindAllString(string(out), -1), "\n")
	}
	assert.Empty(t, complaints(unit))
	assert.Empty(t, complaints(unit+testenv.Read(t, root+"/usr/share/rdmastat/systemd/usnic.conf")))
	assert.Contains(t, complaints(unit+"[Service]\nProtectNothing=yes\n"), "ProtectNothing")
}

// The directives were looked up in the parser of RHEL 8's systemd 239. Look up a new one before adding it.
func TestUnitSuitsSystemd239(t *testing.T) {
	known := strings.Fields(`After AmbientCapabilities BindPaths BindReadOnlyPaths CapabilityBoundingSet Description
		DeviceAllow Documentation Environment EnvironmentFile ExecReload ExecStart LockPersonality
		MemoryDenyWriteExecute NoNewPrivileges PrivateDevices PrivateNetwork PrivateTmp PrivateUsers ProtectControlGroups
		ProtectHome ProtectKernelModules ProtectKernelTunables ProtectSystem ReadOnlyPaths RemoveIPC Restart
		RestartPreventExitStatus RestartSec RestrictAddressFamilies RestrictNamespaces RestrictRealtime
		StartLimitBurst StartLimitIntervalSec StateDirectory SupplementaryGroups SystemCallArchitectures
		SystemCallErrorNumber SystemCallFilter TemporaryFileSystem Type UMask User WantedBy`)
	dispensable := []string{"PrivateIPC", "ProtectClock", "ProtectKernelLogs", "ProtectProc", "RestrictSUIDSGID"}

	dropIns, _ := filepath.Glob(testenv.Root(t) + "/configs/systemd/*.conf")
	require.NotEmpty(t, dropIns)
	for _, path := range append(dropIns, testenv.Root(t)+"/packaging/rdmastat.service") {
		assert.Subset(t, append(known, dispensable...), matches(`(?m)^(\w+)=`, testenv.Read(t, path)), path)
	}
}
