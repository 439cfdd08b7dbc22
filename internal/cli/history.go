package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/rdmastat/rdmastat/internal/cli/figure"
	"github.com/rdmastat/rdmastat/internal/cli/timeline"
	"github.com/rdmastat/rdmastat/internal/guard"
	"github.com/rdmastat/rdmastat/internal/health"
	"github.com/rdmastat/rdmastat/internal/history"
	"github.com/rdmastat/rdmastat/internal/history/view"
	"github.com/rdmastat/rdmastat/internal/host/text"
	"github.com/rdmastat/rdmastat/internal/monitor"
	"github.com/rdmastat/rdmastat/internal/node"
	"github.com/rdmastat/rdmastat/internal/option"
	"github.com/rdmastat/rdmastat/internal/store"
)

const historyHelp = `Usage: rdmastat history [-since TIME] [-until TIME] [-job ID] [-json]
                        [-config FILE] [-demo | -replay FILE] [DEVICE...]

Tells what happened on this host, from the history that the daemon keeps: links that went
down, errors, findings, jobs, changes and the kernel's lines. Then it draws each port's
traffic and errors. The window is the last 24 hours, or all of a recording. A DEVICE may
be a glob. The history is for root and the group rdmastat.

Examples:
  rdmastat history -since 02:00 -until 02:30
  rdmastat history -job 8812 -json

Exit status:
  0  done, whatever happened in the window
  1  there is no history, it cannot be read, or it lacks the job or the devices
  2  wrong usage or configuration
`

const defaultWindow = 24 * time.Hour

type historyFlags struct {
	sourceFlags
	windowFlags
	job     string
	json    bool
	devices []string
	globs   option.Globs
}

func (f *historyFlags) parse(args []string) (err error) {
	flags := flag.NewFlagSet("rdmastat history", flag.ContinueOnError)
	f.registerView(flags)
	f.windowFlags.register(flags)
	const jobHelp = "take the window from when the job `ID` used a device, and 15 minutes at least"
	flags.Func("job", jobHelp, func(id string) error {
		if f.job = id; id == "" {
			return errors.New("the job's id is empty")
		}
		return nil
	})
	flags.BoolVar(&f.json, "json", false, "print one line of JSON")
	for err = parseLeading(flags, historyHelp, args); err == nil && flags.NArg() > 0; {
		device, _, _ := strings.Cut(flags.Arg(0), "/") // as a finding names its port
		f.devices = append(f.devices, device)
		err = parseLeading(flags, historyHelp, flags.Args()[1:])
	}
	if err == nil {
		f.globs, err = option.CompileGlobs(f.devices)
	}
	return err
}

// archive is a history to read.
type archive struct {
	history.Source
	now time.Time
	// start is that of a recording, and directory the state directory of this host.
	start     time.Time
	directory string
}

func runHistory(args []string) int {
	var f historyFlags
	if err := f.parse(args); err != nil {
		return usageStatus(err)
	}
	src, err := f.open()
	if err != nil {
		return fail(exitUsage, err)
	}
	a, err := src.openHistory()
	if err != nil {
		return fail(exitUsage, err)
	}
	q := history.Query{Now: a.now}
	if q.Since, q.Until, err = f.resolve(a.now); err != nil {
		return fail(exitUsage, err)
	}
	h, err := f.read(a, q)
	if errors.Is(err, fs.ErrPermission) {
		err = fmt.Errorf("%w; it names users and contains kernel messages, so run as root or in the service's group", err)
	}
	if err != nil {
		return fail(exitIncomplete, err)
	}
	if h.Host == "" {
		name, _ := os.Hostname() // an answer without one is still of use
		h.Host = text.Printable(cmp.Or(src.config.Agent.Hostname, name))
	}
	if f.json {
		err = json.NewEncoder(os.Stdout).Encode(h)
	} else {
		err = timeline.Print(os.Stdout, h, figure.Plain())
	}
	if err = cmp.Or(err, a.explainEmpty(src.config.History.Enabled)); err != nil {
		return fail(exitIncomplete, err)
	}
	return exitOK
}

// read fills in the ends that the query lacks.
func (f *historyFlags) read(a archive, q history.Query) (*view.History, error) {
	if f.job != "" {
		since, until, err := a.Job(f.job, a.now)
		if err != nil {
			return nil, err
		} else if since.IsZero() {
			return nil, fmt.Errorf("the history has no job %.64q that used an RDMA device here; "+
				"ask by time, with -since and -until", f.job)
		}
		q.Since, q.Until = cmp.Or(q.Since, since), cmp.Or(q.Until, until)
	}
	q.Until = cmp.Or(q.Until, a.now)
	q.Since = cmp.Or(q.Since, a.start, q.Until.Add(-defaultWindow))
	if q.Since.After(q.Until) {
		return nil, errors.New("the window ends before it begins; give both -since and -until")
	}
	if len(f.devices) > 0 {
		q.Wants = f.globs.Match
	}
	h, err := a.Read(q)
	isOfDevice := func(e node.Event) bool { return e.Device != "" }
	if err == nil && q.Wants != nil && h.Polls > 0 && len(h.Ports) == 0 && !slices.ContainsFunc(h.Events, isOfDevice) {
		return nil, fmt.Errorf("no device in the window matches %s", strings.Join(f.devices, " "))
	}
	return h, err
}

// explainEmpty says why there is no history at all, if so.
func (a archive) explainEmpty(enabled bool) error {
	empty, err := a.IsEmpty()
	switch {
	case err != nil || !empty:
		return err
	case !enabled:
		return errors.New("there is no history, since [inputs.rdmastat.history] has enabled = false")
	}
	return fmt.Errorf("there is no history in %s; the daemon keeps one when it runs with -config, "+
		"so start it, or name its file with -config", history.Directory(a.directory))
}

// openHistory plays all of a recording.
func (s *source) openHistory() (a archive, err error) {
	if s.player == nil {
		a.now, a.directory = time.Now(), s.historyStateDirectory()
		a.Source = history.OnDisk(a.directory)
		return a, nil
	}
	engine, err := s.newEngine(health.Options{ReadOnly: true})
	if err != nil {
		return a, err
	}
	opts := monitor.Options{Health: engine}
	opts.History, a.Source = history.InMemory()
	m, err := s.newViewer(opts)
	if err != nil {
		return a, err
	}
	defer m.Close()
	for frame, err := range m.Polls(context.Background(), monitor.Pace{Patience: guard.Forever}) {
		if err != nil {
			return a, err
		}
		if a.start.IsZero() || frame.Time.Before(a.start) {
			a.start = frame.Time
		}
		if frame.Time.After(a.now) {
			a.now = frame.Time
		}
	}
	return a, nil
}

// historyStateDirectory returns where the daemon with this configuration keeps its files.
func (s *source) historyStateDirectory() string {
	if s.config.Input.StateDirectory != "" || s.path != "" && !isServiceConfig(s.path) {
		return s.config.StateDirectory()
	}
	// $STATE_DIRECTORY may be that of the caller's unit, such as Slurm's.
	for _, dir := range []string{store.GivenDirectory(), store.SystemDirectory, store.DefaultDirectory()} {
		if dir != "" && exists(history.Directory(dir)) {
			return dir
		}
	}
	return cmp.Or(store.GivenDirectory(), store.SystemDirectory)
}
