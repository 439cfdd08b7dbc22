package health_test

import (
	"bytes"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rdmastat/rdmastat/internal/health"
	"github.com/rdmastat/rdmastat/internal/health/memory"
	"github.com/rdmastat/rdmastat/internal/monitor"
	"github.com/rdmastat/rdmastat/internal/node"
	"github.com/rdmastat/rdmastat/internal/store"
	"github.com/rdmastat/rdmastat/internal/testing/fakehost"
	"github.com/rdmastat/rdmastat/internal/testing/polltest"
	"github.com/rdmastat/rdmastat/pkg/kernel"
)

// rig is a host on which daemons and checks come and go. It has a state file and the cards ib0 and
// ib1, and has been up for a day at 2026-01-01 01:00:00 UTC.
type rig struct {
	*fakehost.Host
	t        testing.TB
	ib0, ib1 *fakehost.Device
	cfg      health.Config
	backends string
	input    string // more keys of the input

	boots  int
	booted time.Duration // the host's Uptime at the last boot
	// stepped is how far the wall clock has been set.
	stepped time.Duration
}

func newNode(t testing.TB) *rig {
	n := &rig{Host: fakehost.New(t.TempDir()), t: t, cfg: health.DefaultConfig(), backends: "['sysfs']"}
	n.ib0, n.ib1 = n.Add("ib0", smallCard()), n.Add("ib1", smallCard())
	n.cfg.StateFile = filepath.Join(t.TempDir(), "health.json.gz")
	n.reboot()
	n.booted -= 24 * time.Hour
	n.pass(0)
	return n
}

// smallCard is quick to stage.
func smallCard() fakehost.Card {
	card := fakehost.MLX5()
	card.Standard, card.Hardware = []string{"link_downed", "symbol_error", "port_rcv_packets"}, nil
	return card
}

// onNode runs a test in a bubble, where it can wait until the disk's work is done.
func onNode(t *testing.T, test func(t *testing.T, n *rig)) {
	synctest.Test(t, func(t *testing.T) { test(t, newNode(t)) })
}

func (n *rig) Now() time.Time { return n.Host.Now().Add(n.stepped) }

func (n *rig) pass(d time.Duration) {
	n.Advance(d)
	n.Write("/proc/uptime", fmt.Sprintf("%.2f 0.00", (n.Uptime()-n.booted).Seconds()))
}

// reboot leaves the counters to the test, since some cards keep theirs.
func (n *rig) reboot() {
	n.boots, n.booted = n.boots+1, n.Uptime()
	n.Write("/proc/sys/kernel/random/boot_id", fmt.Sprintf("00000000-0000-4000-8000-%012d", n.boots))
	n.pass(0)
}

// register gives the device a new entry in the class, as a reload of its driver does.
func (n *rig) register(d *fakehost.Device) {
	entry := n.Root + "/sys/class/infiniband/" + d.Name
	target, err := os.Readlink(entry)
	require.NoError(n.t, err)
	require.NoError(n.t, os.Symlink(target, entry+".new"))
	require.NoError(n.t, os.Rename(entry+".new", entry))
}

func (n *rig) count(d *fakehost.Device, counter string, value int) {
	d.Set("ports/1/counters/"+counter, value)
}

// unrelated is a host that no monitor can recognize, so that each is like a process of its own.
type unrelated struct {
	kernel.Host
	_ []int
}

func judge(e *health.Engine, f *node.Frame) health.Report {
	f.Verdict = e.Judge(f)
	return health.NewReport(f)
}

// process is a run of the daemon or of check.
type process struct {
	*health.Engine
	node      *rig
	collector *monitor.Monitor
	log       bytes.Buffer
	last      health.Report
	// stalled is closed when the disk answers again.
	stalled atomic.Pointer[chan struct{}]
}

func (p *process) stallDisk() (release func()) {
	released := make(chan struct{})
	p.stalled.Store(&released)
	return sync.OnceFunc(func() { close(released) })
}

func (p *process) readFile(path string, limit int64) ([]byte, error) {
	if released := p.stalled.Load(); released != nil {
		<-*released
	}
	return store.ReadFile(path, limit)
}

func (n *rig) launch(opts health.Options) *process {
	p := &process{node: n}
	input, err := polltest.Config("backends = " + n.backends + "\n" + n.input)
	require.NoError(n.t, err)
	opts.Input, opts.Log = input.HealthInput(), slog.New(slog.NewTextHandler(&p.log, nil))
	p.collector, err = monitor.New(input, monitor.Options{Host: unrelated{Host: n}})
	require.NoError(n.t, err)
	p.Engine, err = health.New(n.cfg, opts.ReadingWith(p.readFile))
	require.NoError(n.t, err)
	n.t.Cleanup(func() {
		p.collector.Close()
		_ = p.Close() // the test has judged that where it matters
	})
	return p
}

// daemon starts one, which has then polled once.
func (n *rig) daemon() *process {
	p := n.launch(health.Options{})
	p.after(0)
	return p
}

// after lets time pass, and polls.
func (p *process) after(d time.Duration) health.Report {
	p.node.pass(d)
	result, err := p.collector.Poll(p.node.t.Context(), time.Hour)
	require.NoError(p.node.t, err)
	p.last = judge(p.Engine, result)
	synctest.Wait()
	return p.last
}

func (p *process) poll() health.Report { return p.after(10 * time.Second) }

func (p *process) stop() { require.NoError(p.node.t, p.Close()) }

// kill ends the process, and takes back what it did to the files as it ended.
func (p *process) kill() {
	folder, before := filepath.Dir(p.node.cfg.StateFile), p.node.t.TempDir()
	require.NoError(p.node.t, os.CopyFS(before, os.DirFS(folder)))
	p.stop()
	require.NoError(p.node.t, os.RemoveAll(folder))
	require.NoError(p.node.t, os.CopyFS(folder, os.DirFS(before)))
}

// check runs one for a second.
func (n *rig) check() health.Report {
	p := n.launch(health.Options{Check: true})
	p.after(time.Second)
	report := p.after(time.Second)
	if err := p.Close(); err != nil {
		report.Note(err)
	}
	return report
}

func (n *rig) forget(globs ...string) {
	for _, glob := range globs {
		require.NoError(n.t, memory.Ask(n.cfg.StateFile, memory.Request{Glob: glob, Time: n.Now()}))
	}
}

func (n *rig) announceWork(glob string, lasts time.Duration) {
	require.NoError(n.t, memory.Ask(n.cfg.StateFile, memory.Request{Glob: glob, Time: n.Now(), For: &lasts}))
}

// spelled returns the findings as check prints them, with single spaces.
func spelled(r health.Report) (lines []string) {
	for _, f := range r.Findings {
		if !strings.HasPrefix(f.Message, "the optics of") { // few staged cards have any
			lines = append(lines, strings.Join(strings.Fields(f.String()), " "))
		}
	}
	return lines
}

// assertAlarms requires that the findings, without the notes, are those that begin with the texts.
func assertAlarms(t *testing.T, r health.Report, beginnings ...string) {
	t.Helper()
	got := slices.DeleteFunc(spelled(r), func(line string) bool { return strings.HasPrefix(line, "note") })
	assert.True(t, slices.EqualFunc(got, beginnings, strings.HasPrefix), "got  %q\nwant %q", got, beginnings)
}

func assertNoted(t *testing.T, r health.Report, parts ...string) {
	t.Helper()
	assert.Len(t, polltest.Matching(spelled(r), append(parts, "note ")...), 1, "%q in %q", parts, spelled(r))
}
