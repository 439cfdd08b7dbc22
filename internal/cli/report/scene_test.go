package report_test

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rdmastat/rdmastat/internal/cli/report"
	"github.com/rdmastat/rdmastat/internal/monitor"
	"github.com/rdmastat/rdmastat/internal/testing/fakehost"
	"github.com/rdmastat/rdmastat/internal/testing/polltest"
)

// scene is a host with one InfiniBand card, ib0, whose port has counted 1000 words and 10 packets.
type scene struct {
	*fakehost.Host
	t      *testing.T
	ib     *fakehost.Device
	config string
}

const commandPID = 100

func newScene(t *testing.T) *scene {
	s := &scene{Host: fakehost.New(t.TempDir()), t: t, config: `timeout = "1m"`}
	s.ib = s.Add("ib0", fakehost.MLX5())
	s.count("port_rcv_data", 1000)
	s.count("port_rcv_packets", 10)
	s.setClock("first-boot", 500)
	return s
}

func (s *scene) count(file string, value int64) { s.ib.Set("ports/1/counters/"+file, value) }

func (s *scene) setClock(boot string, uptime float64) {
	s.Write("/proc/sys/kernel/random/boot_id", boot)
	s.Write("/proc/uptime", fmt.Sprintf("%.2f 12345.67", uptime))
}

func (s *scene) process(pid, parent uint32, name, job string) {
	cgroup := "/user.slice"
	if job != "" {
		cgroup = "/system.slice/slurmstepd.scope/job_" + job + "/step_0"
	}
	s.AddProcess(pid, name, cgroup)
	s.Write(fmt.Sprint("/proc/", pid, "/status"), fmt.Sprintf("Name:\tx\nTgid:\t%d\nPPid:\t%d\nUid:\t1000", pid, parent))
}

// hold gives each of the processes, and no other, a context of ib0.
func (s *scene) hold(pids ...uint32) {
	var contexts []fakehost.Object
	for _, pid := range pids {
		contexts = append(contexts, fakehost.Context(pid).With(fakehost.Thread(pid)))
	}
	s.ib.SetObjects(fakehost.Contexts, contexts...)
}

func (s *scene) poller() *polltest.Poller {
	opts := monitor.Options{Host: s.Host, Unabridged: true, NoSurveys: true}
	return polltest.NewWith(s.t, opts, s.config)
}

// run reports on a command during which the changes happen, with a poll after each.
func (s *scene) run(gap time.Duration, changes ...func()) report.Report {
	p, w := s.poller(), report.Window{Command: []string{"train", "-n", "8"}, PeakPeriod: time.Second}
	var sampler report.Sampler
	w.Add(sampler.Sample(p.Next().Frame))
	sampler.Follow(s.Host, commandPID)
	for _, change := range changes {
		change()
		s.Advance(gap)
		w.Add(sampler.Sample(p.Next().Frame))
	}
	return w.Report()
}

// sampleOnce is what a process of its own sees.
func (s *scene) sampleOnce() report.Sample {
	sample := new(report.Sampler).Sample(s.poller().Next().Frame)
	var err error
	sample.Clock, err = report.ReadClock(s.Host)
	require.NoError(s.t, err)
	return sample
}

// between reports from a saved start on job 42, which lasts 20 s unless the change says otherwise.
func (s *scene) between(change func()) report.Report {
	path := filepath.Join(s.t.TempDir(), "start")
	require.NoError(s.t, report.Start{Job: "42", Sample: s.sampleOnce()}.Save(path))
	s.setClock("first-boot", 520)
	change()
	start, err := report.LoadStart(path)
	require.NoError(s.t, err)
	r, err := start.Until(s.sampleOnce(), "", nil)
	require.NoError(s.t, err)
	return r
}

func asJSON[T any](t *testing.T, value T) string {
	encoded, err := json.Marshal(value)
	require.NoError(t, err)
	return string(encoded)
}

func nothing() {}
