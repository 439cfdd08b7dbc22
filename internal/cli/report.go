package cli

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	"github.com/rdmastat/rdmastat/internal/cli/report"
	"github.com/rdmastat/rdmastat/internal/guard"
	"github.com/rdmastat/rdmastat/internal/history"
	"github.com/rdmastat/rdmastat/internal/history/view"
	"github.com/rdmastat/rdmastat/internal/monitor"
)

const reportHelp = `Usage: rdmastat report [-json] [-o FILE] [-interval DURATION] ... -- COMMAND [ARGUMENT ...]
       rdmastat report -start FILE
       rdmastat report -end FILE [-json] [-o FILE]
       rdmastat report -demo | -replay FILE

Runs a command, and then prints on standard error what each port did meanwhile: traffic,
mean and peak rate, errors, congestion, pauses and flaps. It also says whether the command
was seen on the device alone, with others, or not at all. The command keeps its streams
and its signals, and its status becomes that of rdmastat.

-start and -end do the same from a prolog and an epilog, without peaks, and learn from the
daemon's history who was there. -end and a recording print on standard output.

Exit status without a command:
  0  done, also with a device that did not answer
  1  the file or the report could not be made
  2  wrong usage or configuration, or the file of -end is missing or damaged
`

const (
	minReportInterval = 10 * time.Millisecond
	historyPatience   = 10 * time.Second
)

type reportFlags struct {
	sourceFlags
	command                 []string
	start, end, output, job string
	interval                time.Duration
	json                    bool
}

func (f *reportFlags) parse(args []string) error {
	flags := flag.NewFlagSet("rdmastat report", flag.ContinueOnError)
	f.registerView(flags)
	flags.Func("start", "save the counters in `FILE`, for -end", pathFlag(&f.start))
	flags.Func("end", "report on the time since -start wrote `FILE`", pathFlag(&f.end))
	flags.Func("o", "write the report to `FILE`, or to standard output for -", pathFlag(&f.output))
	flags.StringVar(&f.job, "job", "", "look for the processes of job `ID` (for -start and -end, default $SLURM_JOB_ID)")
	flags.DurationVar(&f.interval, "interval", time.Second,
		"while a command runs, poll every `DURATION`, which is also what a peak is the mean of")
	flags.BoolVar(&f.json, "json", false, "print one JSON object")
	if err := parseLeading(flags, reportHelp, args); err != nil {
		return err
	}
	f.command = flags.Args()
	modes := []bool{len(f.command) > 0, f.start != "", f.end != "", f.demo || f.replay != ""}
	switch given := len(slices.DeleteFunc(modes, func(given bool) bool { return !given })); {
	case given != 1:
		return errors.New("report needs one of -- COMMAND, -start FILE, -end FILE, -demo and -replay FILE")
	case f.start != "" && (f.json || f.output != ""):
		return errors.New("-start prints no report; give -json and -o to -end")
	case f.interval < minReportInterval:
		return fmt.Errorf("-interval must be at least %v", minReportInterval)
	}
	// A command is not the whole of the job that it runs in.
	if f.start != "" || f.end != "" {
		f.job = cmp.Or(f.job, os.Getenv("SLURM_JOB_ID"))
	}
	return nil
}

func runReport(args []string) int {
	var f reportFlags
	if err := f.parse(args); err != nil {
		return usageStatus(err)
	}
	if len(f.command) > 0 {
		return f.reportOnCommand()
	}
	if status, done := f.inChild(); done {
		return status
	}
	ctx, stop := untilSignal()
	defer stop()
	r, err := f.newReporter()
	if err != nil {
		return fail(exitUsage, err)
	}
	defer r.monitor.Close()
	switch {
	case f.start != "":
		return f.saveStart(ctx, r)
	case f.end != "":
		return f.reportSinceStart(ctx, r)
	}
	return f.reportOnRecording(ctx, r)
}

// reporter is a monitor whose polls are samples.
type reporter struct {
	*source
	report.Sampler
	monitor *monitor.Monitor
}

func (f *reportFlags) newReporter() (*reporter, error) {
	src, err := f.open()
	if err != nil {
		return nil, err
	}
	if src.player != nil && !f.demo && f.replay == "" {
		return nil, fmt.Errorf("%s: inputs.rdmastat.replay: a recording cannot tell what happens now", src.path)
	}
	m, err := src.newViewer(monitor.Options{Unabridged: true, NoSurveys: true, Brief: true})
	if err != nil {
		return nil, err
	}
	return &reporter{source: src, monitor: m}, nil
}

// pollOnce takes a sample that can be held against that of another process.
func (r *reporter) pollOnce(ctx context.Context) (report.Sample, error) {
	clock, err := report.ReadClock(r.monitor.Host())
	if err != nil {
		return report.Sample{}, err
	}
	frame, err := r.monitor.Poll(ctx, 0)
	if err != nil {
		return report.Sample{}, err
	}
	sample := r.Sample(frame)
	sample.Clock = clock
	return sample, nil
}

func (f *reportFlags) saveStart(ctx context.Context, r *reporter) int {
	sample, err := r.pollOnce(ctx)
	if err == nil {
		err = report.Start{Job: f.job, Sample: sample}.Save(f.start)
	}
	if err != nil {
		return fail(exitIncomplete, err)
	}
	return exitOK
}

func (f *reportFlags) reportSinceStart(ctx context.Context, r *reporter) int {
	start, err := report.LoadStart(f.end)
	if err != nil {
		return fail(exitUsage, err)
	}
	sample, err := r.pollOnce(ctx)
	if err != nil {
		return fail(exitIncomplete, err)
	}
	made, err := start.Until(sample, f.job, readHistory(ctx, r.historyStateDirectory()))
	if err != nil {
		return fail(exitUsage, fmt.Errorf("%s: %w", f.end, err))
	}
	return f.print(made, os.Stdout)
}

// readHistory gives all its readings one time limit, since a report is worth more than its USE column.
func readHistory(ctx context.Context, stateDirectory string) report.History {
	deadline := time.Now().Add(historyPatience)
	return func(q history.Query) (*view.History, error) {
		var h *view.History
		reading := guard.Go(func() (err error) {
			h, err = history.OnDisk(stateDirectory).Read(q)
			return err
		})
		if err := reading.Wait(ctx, max(time.Until(deadline), 0)); err != nil {
			return nil, err
		}
		return h, nil
	}
}

func (f *reportFlags) reportOnRecording(ctx context.Context, r *reporter) int {
	w := report.Window{Job: f.job, PeakPeriod: f.interval}
	for frame, err := range r.monitor.Polls(ctx, monitor.Pace{}) {
		if err != nil {
			return fail(exitIncomplete, err)
		}
		w.Add(r.Sample(frame))
	}
	if err := ctx.Err(); err != nil {
		return fail(exitIncomplete, err)
	}
	made := w.Report()
	made.Synthetic = r.synthetic()
	return f.print(made, os.Stdout)
}

// print goes back to the stream if the file cannot be written, since the report cannot be made again.
func (f *reportFlags) print(r report.Report, stream io.Writer) (status int) {
	content := r.Text()
	if f.json {
		var err error
		if content, err = r.JSON(); err != nil {
			return fail(exitIncomplete, err)
		}
	}
	switch f.output {
	case "":
	case "-":
		stream = os.Stdout
	default:
		err := report.WriteFile(f.output, content)
		if err == nil {
			return exitOK
		}
		status = fail(exitIncomplete, err)
	}
	if _, err := stream.Write(content); err != nil {
		return fail(exitIncomplete, err)
	}
	return status
}
