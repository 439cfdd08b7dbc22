//go:build linux

package dist

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rdmastat/rdmastat/internal/cli/envfile"
	"github.com/rdmastat/rdmastat/internal/testing/testenv"
	"github.com/rdmastat/rdmastat/internal/testing/testenv/guest"
	"github.com/rdmastat/rdmastat/internal/testing/testenv/servers"
)

// These are parts of TestService, and run in the guest.

const (
	healthFile = "/var/lib/rdmastat/health.json.gz"
	variables  = "/etc/default/rdmastat"
	serviceLog = "/run/rdmastat.log"
	dropIn     = "/etc/systemd/system/rdmastat.service.d/test.conf"
)

func (s systemd) write(t *testing.T, path, text string) {
	t.Helper()
	require.NoError(t, os.WriteFile(s.path(path), []byte(text), 0o644))
}

// owner returns -1 for a file that is missing.
func (s systemd) owner(path string) int {
	var stat syscall.Stat_t
	if syscall.Stat(s.path(path), &stat) != nil {
		return -1
	}
	return int(stat.Uid)
}

// check is root's, with the umask of a hardened host. Its status is the verdict's.
func (s systemd) check(t *testing.T, flags string) string {
	t.Helper()
	_, out := s.try("sh", "-c", "umask 077; exec rdmastat check -window 0 "+flags)
	require.Regexp(t, `^RDMA (OK|WARNING|CRITICAL): `, out)
	assert.NotContains(t, out, "health.json.gz")
	return out
}

// asUser runs a command as a user who has no home and none of the service's rights.
func (s systemd) asUser(args ...string) (status int, out string) {
	return s.try(append([]string{"--setuid", "1234", "--setgid", "1234"}, args...)...)
}

func upgradeFromDynamicUser(t *testing.T, s systemd, root string) {
	const earlier = "/run/systemd/system/rdmastat.service.d/earlier.conf"
	s.write(t, earlier, "[Service]\nUser=\nDynamicUser=yes\nSupplementaryGroups=\n")
	s.systemctl(t, "daemon-reload")
	s.systemctl(t, "start", "rdmastat")
	guest.Await(t, "the service to save", func() bool { return s.owner("/var/lib/private/rdmastat/health.json.gz") > 0 })
	s.write(t, "/var/lib/private/rdmastat/kept", "")

	require.NoError(t, os.Remove(s.path(earlier)))
	s.script(t, root+"/DEBIAN/postinst", "configure")
	awaitMetric(t, "19879", `rdma_device_up\{device="rxe0",.*\} 1`)
	assert.Contains(t, testenv.Read(t, s.path("/etc/passwd")), fmt.Sprintf("rdmastat:x:%d:", s.owner("/var/lib/rdmastat/kept")))
	_, out := s.asUser("rdmastat", "check", "-window", "0")
	assert.Regexp(t, `^RDMA OK: `, out)
	assert.NotContains(t, out, "there is no record")
	s.systemctl(t, "stop", "rdmastat")
}

// outage holds what a real InfluxDB has stored against the polls that the service has logged.
func outage(t *testing.T, s systemd) {
	packaged := testenv.Read(t, s.path(config))
	defer s.write(t, config, packaged)
	db := servers.StartInfluxDB(t)
	s.edit(t, config, `"1s"`, "$0\nflush_interval = '1s'")
	s.edit(t, config, `\z`, fmt.Sprintf(`
		[[outputs.influxdb]]
		urls = [%q]
		database = "rdma"
		[[outputs.file]]
		files = ["/var/lib/rdmastat/polls"]
		namepass = ["rdma_hw_counters"]`, db.URL))
	polls := func() int {
		content, _ := os.ReadFile(s.path("/var/lib/rdmastat/polls"))
		return strings.Count(string(content), "\n")
	}
	stored := func() int {
		rows, _ := db.TryQuery("rdma", "SELECT sent_pkts FROM rdma_hw_counters")
		return len(rows)
	}
	restartAndPoll := func() {
		s.systemctl(t, "restart", "rdmastat")
		before := polls()
		guest.Await(t, "three polls", func() bool { return polls() >= before+3 })
	}

	restartAndPoll()
	guest.Await(t, "the first points", func() bool { return stored() > 0 })
	db.Stop()
	restartAndPoll()
	restartAndPoll()
	db.Start()
	s.systemctl(t, "restart", "rdmastat")
	before := polls()
	guest.Await(t, "the backlog", func() bool { return stored() >= before })
	s.systemctl(t, "stop", "rdmastat")
	assert.Equal(t, polls(), stored())

	s.write(t, config, packaged)
	s.systemctl(t, "start", "rdmastat")
	awaitMetric(t, "19879", `rdma_device_up\{device="rxe0",.*\} 1`)
}

func sharedMemory(t *testing.T, s systemd) {
	s.edit(t, config, `"10s"`, `"1s"`)
	awaitSaved := func() {
		guest.Await(t, "the service to save", func() bool {
			return s.owner(healthFile) > 0 && s.owner(healthFile+".forget") < 0
		})
	}

	// Only the service has seen these two devices.
	guest.Shell(t, `for i in 1 2; do
		ip link add net$i up type dummy; rdma link add gone$i type rxe netdev net$i; done`)
	s.systemctl(t, "reload", "rdmastat")
	awaitMetric(t, "19879", `rdma_device_up\{device="gone2",.*\} 1`)
	s.systemctl(t, "stop", "rdmastat")
	awaitSaved()
	guest.Shell(t, "rdma link del gone1; rdma link del gone2")

	// A first check from a scheduler would make the lock, too.
	require.NoError(t, os.Remove(s.path(healthFile+".lock")))
	out := s.check(t, "-forget gone1")
	assert.NotContains(t, out, "gone1: is gone")
	assert.Contains(t, out, "gone2: is gone")
	require.Zero(t, s.owner(healthFile))

	// A trial on a copied tree neither misses the host's cards nor adds its own.
	before := testenv.Read(t, s.path(healthFile))
	_, out = s.try("sh", "-c", "HOST_SYS=/tmp exec rdmastat check -window 0")
	assert.Contains(t, out, "no RDMA device is visible")
	assert.NotContains(t, out, "gone2")
	assert.Equal(t, before, testenv.Read(t, s.path(healthFile)))

	s.systemctl(t, "start", "rdmastat")
	page := awaitMetric(t, "19879", `rdma_finding_status\{.*gone2.*\} [23]`)
	assert.NotContains(t, page, "gone1")
	status, out := s.asUser("rdmastat", "check", "-window", "0")
	assert.Equal(t, 2, status)
	assert.Contains(t, out, "gone2: is gone")
	assert.NotContains(t, out, "health.json.gz")
	_, out = s.asUser("rdmastat", "top", "-count", "1")
	assert.Contains(t, out, "CRITICAL")
	assert.NotContains(t, s.check(t, "-forget gone2"), "is gone")
	awaitSaved()
	assert.NotContains(t, awaitMetric(t, "19879", `rdma_device_up\{device="rxe0",.*\} 1`), "gone2")
}

// database stands in for InfluxDB, and notes the token of each write.
type database struct {
	*httptest.Server
	tokens sync.Map
}

func newDatabase(t *testing.T) *database {
	db := &database{}
	db.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/api/v2/write" {
			db.tokens.Store(strings.TrimPrefix(r.Header.Get("Authorization"), "Token "), true)
		}
		w.WriteHeader(http.StatusNoContent)
	}))
	t.Cleanup(db.Close)
	return db
}

func (db *database) got(token string) bool {
	_, ok := db.tokens.Load(token)
	return ok
}

func (db *database) output(alias, secret string) string {
	return fmt.Sprintf("[[outputs.influxdb_v2]]\nurls = [%q]\nbucket = 'rdma'\nalias = %q\n%s\n", db.URL, alias, secret)
}

func (s systemd) failToReload(t *testing.T, reason string) {
	t.Helper()
	status, _ := s.try("systemctl", "reload", "rdmastat")
	assert.NotZero(t, status)
	assert.Regexp(t, reason, testenv.Read(t, s.path(serviceLog)))
}

func secrets(t *testing.T, s systemd) {
	db := newDatabase(t)
	base := "[agent]\nflush_interval = '200ms'\n" + db.output("variable", `token = "${TOKEN}"`)
	spellings := testenv.Read(t, testenv.Root(t)+"/internal/cli/envfile/testdata/spellings.env")
	s.write(t, variables, spellings+"TOKEN='from $the file'\n")
	s.write(t, config, base)
	s.failToReload(t, "TOKEN is not set.*\n.*new variables only at a restart")

	s.write(t, "/etc/rdmastat/credential", "loaded")
	s.write(t, dropIn, "[Service]\nLoadCredential=token:/etc/rdmastat/credential\n")
	s.systemctl(t, "daemon-reload")
	s.systemctl(t, "restart", "rdmastat")
	pid := s.property(t, "MainPID")

	// What doctor reads from the file is what systemd does.
	read, err := envfile.Read(s.path(variables))
	require.NoError(t, err)
	var environ []string
	for name, value := range read {
		environ = append(environ, name+"="+value)
	}
	assert.Subset(t, strings.Split(testenv.Read(t, s.path("/proc/"+pid+"/environ")), "\x00"), environ)
	guest.Await(t, "the variable's token", func() bool { return db.got("from $the file") })

	_, out := s.try("rdmastat", "doctor")
	assert.Regexp(t, `variables are in /etc/default/rdmastat; taken from there: .*TOKEN`, out)
	assert.Contains(t, out, "outputs.influxdb_v2::variable: ok")
	assert.NotContains(t, out, "$the file")
	status, out := s.asUser("rdmastat", "doctor")
	assert.Zero(t, status)
	assert.Contains(t, out, "variables are in /etc/default/rdmastat, which this user cannot read")
	assert.Contains(t, out, "the outputs were not tried")
	status, out = s.asUser("rdmastat", "check", "-window", "0")
	assert.Zero(t, status, out)

	const token = "/etc/rdmastat/token"
	require.NoError(t, os.WriteFile(s.path(token), []byte("grouped\n"), 0o640))
	s.write(t, config, base+db.output("group", "token_file = '"+token+"'")+
		db.output("credential", `token_file = "${CREDENTIALS_DIRECTORY}/token"`))
	s.failToReload(t, `\(number 2\).token_file: permission denied`)

	group := regexp.MustCompile(`rdmastat-secrets:x:(\d+):`).FindStringSubmatch(testenv.Read(t, s.path("/etc/group")))
	gid, err := strconv.Atoi(group[1])
	require.NoError(t, err)
	require.NoError(t, os.Chown(s.path(token), 0, gid))
	s.systemctl(t, "reload", "rdmastat")
	guest.Await(t, "the files' tokens", func() bool { return db.got("grouped") && db.got("loaded") })
	assert.Equal(t, pid, s.property(t, "MainPID"))
}

func restarts(t *testing.T, s systemd) {
	s.write(t, dropIn, "[Service]\nRestartSec=100ms\n")
	s.systemctl(t, "daemon-reload")
	s.write(t, config, "[agent]\nintervall = '1s'\n")
	s.systemctl(t, "restart", "rdmastat")
	guest.Await(t, "the failure", func() bool { return s.property(t, "ActiveState") == "failed" })
	assert.Equal(t, "0", s.property(t, "NRestarts"))

	// A port that is taken gives the same status as a crash.
	taken, err := net.Listen("tcp", "127.0.0.1:9880")
	require.NoError(t, err)
	s.write(t, config, "[[outputs.prometheus]]\nlisten = '127.0.0.1:9880'\n")
	s.systemctl(t, "start", "rdmastat")
	guest.Await(t, "another try", func() bool { return s.property(t, "NRestarts") != "0" })
	require.NoError(t, taken.Close())
	awaitMetric(t, "9880", `rdma_device_up\{device="rxe0",.*\} 1`)
}
