package report_test

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rdmastat/rdmastat/internal/cli/report"
	"github.com/rdmastat/rdmastat/internal/history"
	"github.com/rdmastat/rdmastat/internal/history/view"
	"github.com/rdmastat/rdmastat/internal/monitor"
	"github.com/rdmastat/rdmastat/internal/testing/fakehost"
	"github.com/rdmastat/rdmastat/internal/testing/polltest"
)

const (
	jobPID, neighbourPID, servicePID = 100, 200, 300
	daemonInterval                   = 10 * time.Second
)

// watched is a scene with a daemon, in which job 42 runs.
type watched struct {
	*scene
	daemon *polltest.Poller
	past   report.History
	start  report.Start
	age    time.Duration
}

func newWatched(t *testing.T) *watched {
	w, opts := &watched{scene: newScene(t)}, monitor.Options{}
	w.process(jobPID, 1, "train", "42")
	w.process(neighbourPID, 1, "backup", "7")
	w.AddProcess(servicePID, "ibacm", "/system.slice/ibacm.service")
	var source history.Source
	opts.History, source = history.InMemory()
	opts.Host = w.Host
	w.daemon, w.past = polltest.NewWith(t, opts, w.config), source.Read
	w.poll()
	w.poll()
	return w
}

func (w *watched) wait(d time.Duration) {
	w.Advance(d)
	w.age += d
	w.setClock("first-boot", 500+w.age.Seconds())
}

// poll has the daemon see some processes on ib0.
func (w *watched) poll(pids ...uint32) {
	w.wait(daemonInterval / 2)
	w.hold(pids...)
	w.daemon.Next()
	w.wait(daemonInterval / 2)
}

func (w *watched) prolog(pids ...uint32) {
	w.hold(pids...)
	w.start = report.Start{Job: "42", Sample: w.sampleOnce()}
}

func (w *watched) epilog(pids ...uint32) report.Report {
	w.hold(pids...)
	r, err := w.start.Until(w.sampleOnce(), "", w.past)
	require.NoError(w.t, err)
	return r
}

func TestTheHistoryTellsWhoseTheTrafficWas(t *testing.T) {
	for name, c := range map[string]struct {
		// before is the last poll before the job, and ends who is there at the prolog and the epilog.
		before, ends []uint32
		during       [][]uint32
		use          report.Use
		text         string
	}{
		"alone":             {during: [][]uint32{{jobPID}, {jobPID}}, use: report.Alone, text: "in 2 polls of the daemon's"},
		"after another job": {before: []uint32{neighbourPID}, during: [][]uint32{{jobPID}}, use: report.Alone},
		"with a neighbour that came and went": {
			during: [][]uint32{{jobPID}, {jobPID, neighbourPID}, {jobPID}},
			use:    report.Shared, text: "ib0: shared with backup (user1, job 7)\n",
		},
		"beside a service": {
			ends: []uint32{servicePID}, during: [][]uint32{{jobPID, servicePID}}, use: report.WithSystem,
		},
		"only a neighbour": {
			during: [][]uint32{{neighbourPID}}, use: report.NotSeen, text: "used by backup (user1, job 7); the job was not seen",
		},
		"between two polls": {use: report.Unknown, text: "only at the start and at the end"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWatched(t)
			w.poll(c.before...)
			w.prolog(c.ends...)
			for _, pids := range c.during {
				w.poll(pids...)
			}
			r := w.epilog(c.ends...)
			assert.Equal(t, c.use, r.Devices[0].Use)
			assert.Contains(t, string(r.Text()), c.text)
		})
	}
}

func TestAHistoryThatMayHaveMissedSomebodyLeavesTheUseUnknown(t *testing.T) {
	for name, mishap := range map[string]func(*watched){
		"the daemon stops":  func(w *watched) { w.wait(time.Hour) },
		"the clock steps":   func(w *watched) { w.Advance(5 * time.Second) },
		"a process is gone": func(w *watched) { w.poll(jobPID, 999) },
		"it cannot be read": func(w *watched) {
			w.past = func(history.Query) (*view.History, error) { return nil, errors.New("denied") }
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWatched(t)
			w.prolog()
			w.poll(jobPID)
			mishap(w)
			assert.Equal(t, report.Unknown, w.epilog().Devices[0].Use)
		})
	}
}

func TestOneDevicesUnknownHolderHidesNoOthersUse(t *testing.T) {
	w := newWatched(t)
	second := w.Add("ib1", fakehost.MLX5())
	w.poll()
	w.prolog()
	second.SetObjects(fakehost.Contexts, fakehost.Context(1).With(fakehost.Thread(999)))
	w.poll(jobPID)
	second.SetObjects(fakehost.Contexts)
	r := w.epilog()
	assert.Equal(t, []report.Use{report.Alone, report.Unknown}, []report.Use{r.Devices[0].Use, r.Devices[1].Use})
}
