//go:build linux

package dist

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rdmastat/rdmastat/internal/testing/testenv"
)

// host is a root folder with the tools that the package's scripts use, and no systemd.
type host string

func newHost(t *testing.T) host {
	if os.Geteuid() != 0 {
		testenv.Skip(t, "only root can run a package's scripts in a root of their own")
	}
	root := t.TempDir()
	run(t, "sh", "-ec", `cd "$0"
		tools="/bin/sh /bin/mv /bin/rm"
		cp -L --parents $tools $(ldd $tools | grep -o '/[^ :]* ' | sort -u) .
		mkdir -p dev var/lib/dpkg var/tmp
		touch dev/null`, root)
	return host(root)
}

func (h host) path(path string) string { return string(h) + path }

func (h host) listens(t *testing.T) []string {
	return matches(`(?m)^ *listen = "(.*)"`, testenv.Read(t, h.path(config)))
}

// manager is dpkg or rpm.
type manager struct {
	format, pattern string
	command         func(root string) []string
	install, remove []string
}

var (
	dpkg = manager{
		format: "deb", pattern: "*_" + runtime.GOARCH + ".deb",
		command: func(root string) []string {
			return []string{"dpkg", "--root", root, "--log", root + "/log", "--force-unsafe-io"}
		},
		install: []string{"--install"}, remove: []string{"--remove"},
	}
	rpm = manager{
		format: "rpm", pattern: "*." + map[string]string{"amd64": "x86_64", "arm64": "aarch64"}[runtime.GOARCH] + ".rpm",
		command: func(root string) []string {
			return []string{"rpm", "--root", root, "--dbpath", "/var/lib/rpm", "--nodeps"}
		},
		install: []string{"--upgrade", "--replacepkgs"}, remove: []string{"--erase"},
	}
)

func (m manager) run(t *testing.T, h host, action []string, args ...string) {
	t.Helper()
	words := slices.Concat(m.command(string(h)), action, args)
	out, err := exec.Command(testenv.Need(t, words[0]), words[1:]...).CombinedOutput()
	require.NoError(t, err, "%s", out)
	require.NotContains(t, string(out), "scriptlet failed") // a mere warning to rpm
}

// earlier returns release 823abb5's package, without its program.
func (m manager) earlier(t *testing.T) string {
	nfpm := run(t, "make", "-s", "-C", testenv.Root(t), "--no-print-directory", "--eval", "nfpm: ; @echo $(nfpm)", "nfpm")
	path := filepath.Join(t.TempDir(), "earlier."+m.format)
	cmd := exec.Command(strings.TrimSpace(nfpm), "package", "--target", path)
	cmd.Dir, cmd.Env = "testdata/823abb5", []string{"ARCH=" + runtime.GOARCH}
	output(t, cmd)
	return path
}

func TestPackageManagers(t *testing.T) {
	for _, m := range []manager{dpkg, rpm} {
		current := made(t, m.pattern)
		earlier := m.earlier(t)

		t.Run(m.format+" new, and removed", func(t *testing.T) {
			t.Parallel()
			h := newHost(t)
			m.run(t, h, m.install, current)
			assert.Equal(t, []string{"127.0.0.1:19879"}, h.listens(t))

			// So it is where only root's check has run.
			const state = "/var/lib/rdmastat"
			require.NoError(t, os.MkdirAll(h.path(state+"/influxdb.spool"), 0o700))
			m.run(t, h, m.remove, "rdmastat")
			assert.NoFileExists(t, h.path("/usr/bin/rdmastat"))
			assert.DirExists(t, h.path(state+"/influxdb.spool"))
			if m.format == "deb" {
				m.run(t, h, []string{"--purge"}, "rdmastat")
				assert.NoDirExists(t, h.path(state))
				assert.NoDirExists(t, h.path("/etc/rdmastat"))
				assert.NoFileExists(t, h.path(variables))
			}
		})

		t.Run(m.format+" upgraded, never edited", func(t *testing.T) {
			t.Parallel()
			h := newHost(t)
			m.run(t, h, m.install, earlier)
			require.NoError(t, os.MkdirAll(h.path("/var/lib/private/rdmastat/influxdb.spool"), 0o700))
			require.NoError(t, os.Symlink("private/rdmastat", h.path("/var/lib/rdmastat")))
			for range 2 {
				m.run(t, h, m.install, current)
				assert.Equal(t, []string{"127.0.0.1:19879"}, h.listens(t))
				assert.DirExists(t, h.path("/var/lib/rdmastat/influxdb.spool"))
				assert.NoDirExists(t, h.path("/var/lib/private/rdmastat"))
			}
		})

		t.Run(m.format+" upgraded, edited", func(t *testing.T) {
			t.Parallel()
			h := newHost(t)
			m.run(t, h, m.install, earlier)
			const edited = "[[outputs.prometheus]]\nlisten = ':9879'\n[[outputs.prometheus]]\nlisten = \":19879\"\n"
			require.NoError(t, os.WriteFile(h.path(config), []byte(edited), 0o644))
			install := m.install
			if m.format == "deb" {
				install = []string{"--force-confold", "--install"} // the answer that dpkg proposes
			}
			m.run(t, h, install, current)
			assert.Equal(t, edited, testenv.Read(t, h.path(config)))
		})
	}
}
