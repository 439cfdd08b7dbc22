package cli

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/rdmastat/rdmastat/internal/guard"
	"github.com/rdmastat/rdmastat/internal/health"
	"github.com/rdmastat/rdmastat/internal/health/memory"
	"github.com/rdmastat/rdmastat/internal/monitor"
	"github.com/rdmastat/rdmastat/internal/node"
	"github.com/rdmastat/rdmastat/internal/option"
)

// checkTimeouts is how many device timeouts a check may take beyond its window. A poll of a sick
// host takes two, and one can be under way at each end.
const checkTimeouts = 6

// lockTimeouts is how many of those it may wait for a lock of the kernel's.
const lockTimeouts = 3

type check struct {
	checkFlags
	// deadline ends the process with a verdict, whatever it waits for. answered keeps that to one.
	deadline *time.Timer
	answered sync.Once
	status   int // of that verdict
}

func runCheck(args []string) int {
	var c check
	if err := c.parse(args); errors.Is(err, flag.ErrHelp) {
		return exitOK
	} else if err != nil {
		return c.fail(err)
	}
	if status, done := c.inChild(); done {
		return status
	}
	ctx, stop := untilSignal()
	defer stop()
	c.setDeadline(monitor.DefaultConfig().Timeout)
	defer func() { c.deadline.Stop() }()
	src, err := c.open()
	if err != nil {
		return c.fail(err)
	}
	if c.npd {
		src.config.Input.Timeout = min(src.config.Input.Timeout, c.detectorDeviceTimeout())
	}
	c.setDeadline(src.config.Input.Timeout)
	if src.player != nil && c.limit == 0 {
		c.deadline.Stop() // a long recording takes what it takes
	}
	return c.examine(ctx, src)
}

// setDeadline keeps the one that -timeout has set, and otherwise follows the devices' timeout.
func (c *check) setDeadline(deviceTimeout option.Duration) {
	if c.deadline != nil && (c.limit > 0 || !c.deadline.Stop()) {
		return
	}
	const longest = 1000 * time.Hour // against an overflow
	perDevice := min(max(time.Duration(deviceTimeout), time.Second), longest)
	limit := cmp.Or(c.limit, min(c.window, longest)+checkTimeouts*perDevice)
	c.deadline = time.AfterFunc(limit, func() { exit(c.fail(fmt.Errorf("no verdict within %v", limit))) })
}

func (c *check) examine(ctx context.Context, src *source) int {
	engine, err := c.newEngine(src)
	if err != nil {
		return c.fail(err)
	}
	skips := src.config.Health.Skip
	viewer, err := src.newViewer(monitor.Options{
		Health:     engine,
		Unabridged: true,
		Brief:      true,
		KeepsState: src.path != "" && src.config.Health.StateFile == "",
		// Owners are dumped at the window's two ends, and the later dump counts.
		SurveyInterval: max(c.window, time.Second),
		NoSurveys:      slices.Contains(skips, string(health.QPs)),
	})
	if err != nil {
		return c.fail(err)
	}

	last, err := c.watch(ctx, src, viewer)
	unsaved := viewer.Close()
	if err != nil {
		return c.fail(fmt.Errorf("no verdict: %w", err))
	}
	report := health.NewReport(last)
	if unsaved != nil {
		report.Note(unsaved)
	}
	if src.player == nil && src.stateFile() == "" {
		report.Note(errors.New("there is no record of earlier flaps, errors or cards; a daemon or a -config keeps one"))
	}
	report.Synthetic = src.synthetic()
	if c.learn {
		return c.printLearned(engine, report)
	}
	return c.print(report)
}

// newEngine puts the flags on top of the configuration.
func (c *check) newEngine(src *source) (*health.Engine, error) {
	cfg := &src.config.Health
	cfg.Ignore, cfg.Skip = append(cfg.Ignore, c.ignore...), append(cfg.Skip, c.skip...)
	if c.Gate {
		cfg.Skip = append(cfg.Skip, string(health.QPs)) // each one costs a firmware command, and drains nothing
	}
	cfg.StateFile = cmp.Or(c.stateFile, cfg.StateFile)
	switch requests := c.requests(time.Now()); {
	case src.player != nil && (c.stateFile != "" || requests != nil):
		return nil, errors.New("-state-file, -forget and -maintenance are about this host, and not about a recording")
	case requests != nil && src.stateFile() == "":
		return nil, errors.New("-forget and -maintenance need the state file: give the daemon's -config, or -state-file")
	case requests != nil:
		if err := memory.Ask(src.stateFile(), requests...); err != nil {
			return nil, fmt.Errorf("the request was not made: %w", err)
		}
	}
	c.Check = true
	return src.newEngine(c.Options)
}

// watch polls each second, which shows a flap also where no counter does.
func (c *check) watch(ctx context.Context, src *source, viewer *monitor.Monitor) (last *node.Frame, err error) {
	var began time.Time
	wait := func(ctx context.Context, polls int) bool {
		if polls > 0 && src.player == nil {
			pause := time.Second
			if !last.Verdict.Waiting {
				pause = min(pause, c.window-last.Verdict.Watched)
			}
			_ = guard.Wait(ctx, pause-time.Since(began)) // the poll then ends too
		}
		began = time.Now()
		return true
	}
	timeout := time.Duration(src.config.Input.Timeout)
	// Whoever holds the kernel's lock mostly lets go soon, so a device that waits for it is asked again.
	patience := lockTimeouts * timeout
	if c.limit > 0 {
		patience = min(patience, c.limit-c.window-lockTimeouts*timeout)
	}
	isOver := func(v *node.Verdict) bool {
		return v.Watched >= c.window && (!v.Waiting || v.Watched >= c.window+patience)
	}
	pace := monitor.Pace{Wait: wait, Patience: timeout}
	if c.npd {
		pace.Patience /= 4 // for the background, after a device has taken all its time
	}
	for last, err = range viewer.Polls(ctx, pace) {
		if err != nil || isOver(last.Verdict) && (src.player == nil || !c.whole) {
			return last, err
		}
	}
	if last == nil && ctx.Err() == nil {
		return nil, errors.New("the recording has no poll")
	}
	return last, context.Cause(ctx)
}

// printLearned keeps all but the tables off standard output, which may be the configuration.
func (c *check) printLearned(engine *health.Engine, report health.Report) int {
	tables, err := engine.Learn()
	if err != nil {
		return c.fail(err)
	}
	if report.Status != health.OK {
		fail(exitOK, errors.New("the tables describe this host as it is, and it is not in good order"))
		_ = report.WriteText(os.Stderr) // there is nowhere else to say so
	}
	if _, err := fmt.Print(tables); err != nil {
		return fail(int(health.Unknown), err)
	}
	return exitOK
}

func (c *check) print(report health.Report) int {
	write, status := report.WriteText, report.Code
	switch {
	case c.npd:
		write, status = detectorReport(report).write, detectorReport(report).status()
	case c.json:
		write = report.WriteJSON
	}
	c.answered.Do(func() {
		c.status = status
		if err := write(os.Stdout); err != nil {
			c.status = fail(int(health.Unknown), err)
		}
	})
	return c.status
}

// fail gives its reason as a verdict too, since Nagios shows only standard output.
func (c *check) fail(err error) int {
	if c.learn {
		return fail(int(health.Unknown), err)
	}
	return fail(c.print(health.NoVerdict(err)), err)
}
