//go:build linux

// Package slurm_test runs the files of configs/slurm, unchanged, under Debian's Slurm in the test VM.
package slurm_test

import (
	"fmt"
	"log"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rdmastat/rdmastat/internal/testing/fakehost"
	"github.com/rdmastat/rdmastat/internal/testing/testenv"
	"github.com/rdmastat/rdmastat/internal/testing/testenv/guest"
	"github.com/rdmastat/rdmastat/internal/testing/testenv/servers"
	"github.com/rdmastat/rdmastat/internal/testing/testenv/vm"
)

func TestMain(m *testing.M) {
	if !exists(unpackedSlurm()) {
		if err := testenv.NoteSkip("test/slurm", `Slurm is missing; on Debian, "make setup" gets it`); err != nil {
			log.Fatal(err)
		}
		return
	}
	vm.Main(m, vm.Newest)
}

// TestSlurm has one cluster for all its parts, each of which leaves the node fit and idle.
func TestSlurm(t *testing.T) {
	guest.RXE(t, 1)
	card := guest.AddCard(t, guest.CardOptions{Name: "ib0", Link: guest.InfiniBand})
	startCluster(t)
	writeConfig(t)
	part := func(name string, test func(*testing.T)) {
		if !t.Run(name, test) {
			t.FailNow()
		}
	}

	part("a report goes only where the user may write", reportStaysWithTheUser)
	part("a user's copy names no other user", copyNamesNoOthers)
	part("broken settings fail no job", brokenSettings)
	part("a job runs without rdmastat", jobWithoutRdmastat)
	part("the prolog leaves the finding as the reason", prologTurnsAJobAway)
	part("only what DRAIN_ON names drains", verdicts)
	part("another's drain stays", foreignDrains)
	part("what Slurm appends to our reason keeps it ours", appendedReasons)
	part("a node without its RDMA stack drains", missingStack)
	part("no queue pair is dumped", func(t *testing.T) { noDumps(t, card) })
	part("a hung card drains", func(t *testing.T) { hungCard(t, card) })

	// What runs in the background comes last, since it slows all else.
	db := servers.StartInfluxDB(t)
	db.Query("", "CREATE DATABASE rdma_owners")
	t.Setenv("INFLUX_URL", db.URL)
	start(t, "rdmastat", "-config", config)
	part("a job gets its traffic and its report", func(t *testing.T) { jobWithTraffic(t, db) })
	db.Stop()
	part("why finds that job, and reads what srun prints", whyOfTheLastJob)
	part("flaps drain until they are forgotten", func(t *testing.T) { flaps(t, card) })
}

// writeConfig installs configs/slurm.toml, at a quicker pace and with the state in /run.
func writeConfig(t *testing.T) {
	write(t, config, strings.NewReplacer(
		`collection_jitter = "2s"`, `interval = "2s"`,
		`flush_jitter = "10s"`, `flush_interval = "2s"`,
		"[[inputs.rdmastat]]", "[[inputs.rdmastat]]\nstate_directory = '/run/rdmastat'\nhealth.boot_grace = '0s'",
	).Replace(testenv.Read(t, testenv.Root(t)+"/configs/slurm.toml")))
}

func owner(t *testing.T, path string) string {
	t.Helper()
	info, err := os.Stat(path)
	require.NoError(t, err)
	return fmt.Sprintf("%d %v", info.Sys().(*syscall.Stat_t).Uid, info.Mode())
}

func jobWithTraffic(t *testing.T, db *servers.InfluxDB) {
	require.NoError(t, os.MkdirAll(reports, 0o700))
	for name, days := range map[string]int{"old.txt": 8, "recent.txt": 6} {
		write(t, reports+name, "")
		require.NoError(t, os.Chtimes(reports+name, time.Time{}, time.Now().AddDate(0, 0, -days)))
	}
	const sent = "/sys/class/infiniband/rxe0/ports/1/hw_counters/sent_pkts"
	before := guest.ReadInt(t, sent)
	dir := workDir(t, `/run/it's "$(here)"`)
	job := submit(t, dir, fmt.Sprintf("rping -s -a %s & until rping -c -a %[1]s; do sleep 0.2; done", guest.Address(0)))

	await(t, "the job's traffic in rdma_usage", func() bool {
		return len(db.Query("rdma_owners", "SELECT tx_packets FROM rdma_usage WHERE tx_packets > 0 AND "+
			"device = 'rxe0' AND username = 'ada' AND job_id = '"+job+"'")) > 0
	})
	assert.Equal(t, "0 -rw-------", owner(t, starts+job))
	guest.Run(t, "scancel "+job)
	awaitNode(t, "idle none")

	kept, copies := glob(t, reports+job+"."+node+".*.txt"), glob(t, dir+"/rdmastat-reports/*")
	require.Len(t, kept, 1)
	require.Len(t, copies, 1)
	report := testenv.Read(t, kept[0])
	assert.Contains(t, report, "job "+job+",")
	assert.Regexp(t, fmt.Sprintf(`rxe0/1 +alone .*\n +tx +\S+ +%d `, guest.ReadInt(t, sent)-before), report)
	assert.Regexp(t, `ib0/1 +not seen `, report)
	assert.Equal(t, report, testenv.Read(t, copies[0]))
	assert.Equal(t, "0 -rw-------", owner(t, kept[0]))
	assert.Equal(t, "1234 -rw-------", owner(t, copies[0]))
	assert.Empty(t, glob(t, starts+"*"))
	assert.NoFileExists(t, reports+"old.txt")
	assert.FileExists(t, reports+"recent.txt")
}

func reportStaysWithTheUser(t *testing.T) {
	// The folder is a link to one that anybody may write, but that is not the user's.
	guest.Shell(t, "mkdir -m 777 /run/linked /run/others; ln -s /run/others /run/linked/rdmastat-reports")
	run(t, script("prolog", "SLURM_JOB_ID=900"))
	run(t, script("epilog", "SLURM_JOB_ID=900", "SLURM_JOB_UID=1234", "SLURM_JOB_GID=1234",
		"SLURM_JOB_WORK_DIR=/run/linked"))
	assert.Len(t, glob(t, reports+"900.*"), 1)
	assert.Empty(t, glob(t, "/run/others/*"))

	write(t, starts+"901", "damaged")
	run(t, script("epilog", "SLURM_JOB_ID=901"))
	awaitText(t, syslog, "epilog of job 901: ")
	assert.Empty(t, glob(t, starts+"*"))
}

func copyNamesNoOthers(t *testing.T) {
	neighbour := guest.Identity{UID: 1, Cgroup: "system.slice/slurmstepd.scope/job_77077/step_0"}
	guest.Hold(t, guest.Load{Identity: neighbour, Name: "secret: used by"})
	dir := workDir(t, "/run/private")
	run(t, script("prolog", "SLURM_JOB_ID=903"))
	run(t, script("epilog", "SLURM_JOB_ID=903", "SLURM_JOB_UID=1234", "SLURM_JOB_GID=1234", "SLURM_JOB_WORK_DIR="+dir))

	kept, copies := glob(t, reports+"903.*"), glob(t, dir+"/rdmastat-reports/*")
	require.Len(t, kept, 1)
	require.Len(t, copies, 1)
	assert.Contains(t, testenv.Read(t, kept[0]), "secret: used by (daemon, job 77077)")
	assert.Contains(t, testenv.Read(t, copies[0]), "\nrxe0: used by others\n")
	assert.NotRegexp(t, "secret|daemon|77077", testenv.Read(t, copies[0]))
}

func brokenSettings(t *testing.T) {
	configureFor(t, "DRAIN_ON='CRITICAL")
	for _, name := range []string{"prolog", "epilog"} {
		assert.Contains(t, run(t, script(name, "SLURM_JOB_ID=902")), "slurm.sh")
	}
}

func jobWithoutRdmastat(t *testing.T) {
	const program = "/usr/local/bin/rdmastat"
	require.NoError(t, os.Rename(program, program+".away"))
	defer func() { require.NoError(t, os.Rename(program+".away", program)) }()
	// A machine that has rdmastat installed would show it to the guest.
	if exists("/usr/bin/rdmastat") {
		guest.Run(t, "mount --bind /dev/null /usr/bin/rdmastat")
	}
	dir := workDir(t, "/run/without")
	job := submit(t, dir, "echo ran")
	awaitText(t, dir+"/slurm-"+job+".out", "ran")
	awaitNode(t, "idle none")
	awaitText(t, syslog, "prolog of job "+job+": RDMA UNKNOWN: no verdict")
}

// expectMissing has check find too few ports in a group, whose name is then in the finding.
func expectMissing(t *testing.T, group string) {
	const text = "[[inputs.rdmastat]]\n[[inputs.rdmastat.health.expect]]\nname = %q\nmatch = ['*']\nports = 9"
	configureFor(t, "CONFIG="+testenv.Save(t, fmt.Sprintf(text, group)))
}

func prologTurnsAJobAway(t *testing.T) {
	expectMissing(t, "a' State=DOWN $(touch /run/ran) `touch /run/ran` %s é")
	dir := workDir(t, "/run/refused")
	job := submit(t, dir, "touch started")
	shown := awaitNode(t, "drained")
	assert.Regexp(t, `^drained ports: [ -~]+ - rdmastat #[0-9a-f]{8}$`, shown)
	assert.Contains(t, shown, "a' State=DOWN $(touch /run/ran) `touch /run/ran` %s ??")
	assert.NoFileExists(t, "/run/ran")
	assert.NoFileExists(t, dir+"/started")
	waiting := guest.Run(t, "scontrol show job "+job)
	assert.Contains(t, waiting, "JobState=PENDING")
	assert.NotContains(t, waiting, "Priority=0", "the job is held")
	guest.Run(t, "scancel "+job)

	pretend(t, fit, 0, "")
	assert.Equal(t, "idle none", healthCheck(t))
}

// pretend puts a stand-in in the place of rdmastat, which is quick and gives any verdict.
func pretend(t *testing.T, line string, status int, settings string) {
	configureFor(t, fmt.Sprintf("rdmastat() { printf '%%s\\n' '%s'; return %d; }\n%s", line, status, settings))
}

const (
	fit      = "RDMA OK: guest: 2 active ports"
	bare     = "RDMA OK: guest: 0 active ports"
	degraded = "RDMA WARNING: guest: 2 active ports, 1 warning; ib0/1: is slow\nWARNING  siblings   ib0/1: is slow"
	unfit    = "RDMA CRITICAL: guest: 1 active port, 1 critical; ib0/1: is down\nCRITICAL state      ib0/1: is down"
	unknown  = "RDMA UNKNOWN: guest: 2 active ports, 1 unknown; it is \"odd\"\nUNKNOWN  visibility it is \"odd\""
)

// appendedReasons writes by hand what Slurm appends from 23.02 on.
func appendedReasons(t *testing.T) {
	const ours = "rdmastat: ib0/1: is down #8c124f73" // as 612f816 wrote it
	const rebooted = ours + " : reboot issued : Not responding"
	pretend(t, fit, 0, "")
	updateNode(t, "State=DRAIN", "Reason="+ours+" : Kill task failed : reboot issued")
	assert.Contains(t, healthCheck(t), "Kill task failed")

	updateNode(t, "State=DRAIN", "Reason="+rebooted)
	pretend(t, unfit, 2, "")
	assert.Equal(t, "drained "+rebooted, healthCheck(t))
	pretend(t, fit, 0, "")
	assert.Equal(t, "idle none", healthCheck(t))
}

// missingStack shows check a sysfs that has only a PCI bus.
func missingStack(t *testing.T) {
	host := fakehost.New(t.TempDir())
	const input = "[[inputs.rdmastat]]\nbackends = ['sysfs']\nhost_sys = %q\nstate_directory = %q"
	settings := "DRAIN_ON='CRITICAL UNKNOWN' CONFIG=" + testenv.Save(t, fmt.Sprintf(input, host.Root+"/sys", t.TempDir()))
	configureFor(t, settings)
	host.AddGPU("00:02.0")
	assert.Equal(t, "idle none", healthCheck(t))

	host.Write(host.AddFunction("00:03.0", 0x020700, 0x15b3)+"/device", "0x1021")
	assert.Regexp(t, `^drained driver: the mellanox card at 0000:00:03.0 has no driver`, healthCheck(t))
	updateNode(t, "State=UNDRAIN")
	awaitNode(t, "idle none")
}

func foreignDrains(t *testing.T) {
	pretend(t, unfit+strings.Repeat("!", 999), 2, "")
	ours := strings.TrimPrefix(healthCheck(t), "drained ")
	require.Regexp(t, `^ib0/1 state: is down!{280} - rdmastat #`, ours)

	updateNode(t, "State=DRAIN", "Reason=new DIMM on Friday")
	assert.Equal(t, "drained new DIMM on Friday", healthCheck(t))

	pretend(t, fit, 0, "")
	edited := strings.Replace(ours, "is down", "is down, cable ordered", 1)
	updateNode(t, "State=DRAIN", "Reason="+edited)
	assert.Equal(t, "drained "+edited, healthCheck(t))

	updateNode(t, "State=DOWN", "Reason="+ours)
	assert.Equal(t, "down "+ours, healthCheck(t))
	updateNode(t, "State=RESUME")
	awaitNode(t, "idle none")
}

func verdicts(t *testing.T) {
	for _, step := range []struct {
		line           string
		status         int
		settings, want string
	}{
		{"panic: a crash has the status of CRITICAL", 2, "", `^idle none$`},
		{unknown, 3, "DRAIN_ON='CRITICAL UNKNOWN'", `^drained visibility: it is \?odd\? - rdmastat #`},
		{unknown, 3, "", `^drained`},
		{unfit, 2, "DRAIN_ON=", `^drained`},
		{bare, 0, "", `^drained`},
		{degraded, 1, "", `^idle none$`},
	} {
		pretend(t, step.line, step.status, step.settings)
		require.Regexp(t, step.want, healthCheck(t), step.line)
	}
}

func noDumps(t *testing.T, card *guest.Card) {
	guest.Hold(t, guest.Load{Device: "ib0", QPs: 2})
	before := card.Calls(t, guest.QPCall)
	run(t, script("prolog", "SLURM_JOB_ID=904"))
	require.NoError(t, os.Remove(starts+"904"))
	assert.Equal(t, before, card.Calls(t, guest.QPCall))

	run(t, exec.Command("rdmastat", "check", "-window", "0"))
	assert.Greater(t, card.Calls(t, guest.QPCall), before, "a plain check dumps them")
}

func hungCard(t *testing.T, card *guest.Card) {
	configureFor(t, "CONFIG="+testenv.Save(t, "[[inputs.rdmastat]]\ntimeout = '2s'"))
	release := card.Hang(t, guest.PMACall)
	assert.Regexp(t, `^drained ib0 answer: did not answer`, healthCheck(t))
	stranded := card.Calls(t, guest.PMACall)
	assert.Regexp(t, `^drained ib0 answer: did not answer`, healthCheck(t))
	assert.Equal(t, stranded, card.Calls(t, guest.PMACall), "a drained node is not checked while the card hangs")
	release()
	updateNode(t, "State=UNDRAIN")
	awaitNode(t, "idle none")
}

func flaps(t *testing.T, card *guest.Card) {
	write(t, slurmConf, testenv.Read(t, slurmConf)+"HealthCheckInterval=6\n")
	guest.Run(t, "scontrol reconfigure")
	card.Port(1).Counters.Set(t, "link_downed", 3)
	assert.Contains(t, awaitNode(t, "drained ib0/1 flaps: the link went down 3 times"), " -> reseat or replace")
	assert.Regexp(t, `^ib0/1 flaps: .* `+node+`$`, run(t, exec.Command("sinfo", "-R", "--noheader")))

	run(t, exec.Command("rdmastat", "check", "-config", config, "-window", "0", "-forget", "ib0"))
	awaitNode(t, "idle none")
	awaitText(t, syslog, "resumed "+node+", which was drained for ib0/1 flaps: the link went down")
}
