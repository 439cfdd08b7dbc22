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
	"strconv"
	"strings"
	"time"

	"github.com/rdmastat/rdmastat/internal/guard"
	"github.com/rdmastat/rdmastat/internal/health"
	"github.com/rdmastat/rdmastat/internal/option"
	"github.com/rdmastat/rdmastat/pkg/collector"
)

const checkHelp = `Usage: rdmastat check [-min-ports N] [-min-rate GBPS] [-window DURATION] [-json] ...

Gives a verdict on this host's RDMA devices, for a Slurm prolog, Nagios or a Kubernetes
probe: one line with the status, then one for each finding. It looks for ports that are
not active or are slow, degraded PCIe links, saturated counters, rising errors, link
flaps, processes with QPs in ERR, and devices that do not answer.

Exit status:
  0  OK
  1  WARNING   the host works, but is degraded
  2  CRITICAL  a port or device is out, or the host has less than expected
  3  UNKNOWN   something could not be examined, or wrong usage or configuration
`

type checkFlags struct {
	sourceFlags
	health.Options
	window time.Duration
	// whole is set unless a window was asked for, and then a recording is examined to its end.
	whole, json bool
}

func (f *checkFlags) parse(args []string) (err error) {
	var ignore []string
	flags := flag.NewFlagSet("rdmastat check", flag.ContinueOnError)
	f.register(flags)
	flags.IntVar(&f.MinPorts, "min-ports", 0, "expect at least `N` active ports")
	flags.Func("min-rate", "expect every active port to run at `GBPS` Gb/s or more", f.setRate)
	flags.Int64Var(&f.MaxErrors, "max-errors", 0, "let each error counter rise by `N` in the window")
	flags.DurationVar(&f.window, "window", 2*time.Second,
		"watch for errors and flaps for `DURATION`; 0 polls once; a recording is read whole unless this is given")
	const ignoreHelp = "pass over the devices and ports that match `GLOB`, such as mlx4_0/2; may be repeated"
	flags.Func("ignore", ignoreHelp, func(value string) error {
		ignore = append(ignore, value)
		return nil
	})
	flags.Func("skip", "leave out the `CHECKS`, of "+strings.Join(optionalChecks(), ","), f.addSkips)
	flags.BoolVar(&f.json, "json", false, "print one JSON object")
	if err := parse(flags, checkHelp, args); err != nil {
		return err
	}
	if f.MinPorts < 0 || f.MaxErrors < 0 || f.window < 0 {
		return errors.New("-min-ports, -max-errors and -window must not be negative")
	}
	f.whole = true
	flags.Visit(func(given *flag.Flag) { f.whole = f.whole && given.Name != "window" })
	if f.Ignore, err = option.CompileGlobs(ignore); err != nil {
		return fmt.Errorf("-ignore: %w", err)
	}
	return nil
}

func (f *checkFlags) setRate(value string) error {
	const implausible = 1e5
	gigabits, err := strconv.ParseFloat(strings.TrimSuffix(value, "G"), 64)
	f.MinRate = gigabits * 1e9
	if err == nil && gigabits >= 0 && gigabits < implausible {
		return nil
	}
	return errors.New("give a number of Gb/s, such as 400")
}

func (f *checkFlags) addSkips(list string) error {
	for name := range strings.SplitSeq(list, ",") {
		if !slices.Contains(optionalChecks(), name) {
			return fmt.Errorf("%q is not a check that can be skipped; %s", name, option.Suggest(name, optionalChecks()))
		}
		f.Skip = append(f.Skip, health.Kind(name))
	}
	return nil
}

func optionalChecks() (names []string) {
	for _, kind := range health.Optional() {
		names = append(names, string(kind))
	}
	return names
}

func runCheck(args []string) int {
	var f checkFlags
	if err := f.parse(args); errors.Is(err, flag.ErrHelp) {
		return exitOK
	} else if err != nil {
		return f.fail(err)
	}
	if status, done := f.inChild(); done {
		return status
	}
	ctx, stop := untilSignal()
	defer stop()
	src, err := f.open()
	if err != nil {
		return f.fail(err)
	}
	c, err := src.newViewer(collector.Options{
		Unabridged: true,
		// Owners are dumped at the window's two ends, and the later dump counts.
		SurveyInterval: max(f.window, time.Second),
		NoSurveys:      slices.Contains(f.Skip, health.QPs),
	})
	if err != nil {
		return f.fail(err)
	}
	defer c.Close()

	window, err := f.watch(ctx, src, c)
	if err != nil {
		return f.fail(fmt.Errorf("no verdict: %w", cmp.Or(context.Cause(ctx), err)))
	}
	f.Input = src.config.Input
	report := window.Judge(f.Options)
	report.Synthetic = src.synthetic()
	return f.print(report)
}

func (f *checkFlags) print(report health.Report) int {
	write := report.WriteText
	if f.json {
		write = report.WriteJSON
	}
	if err := write(os.Stdout); err != nil {
		return fail(int(health.Unknown), err)
	}
	return report.Code
}

// fail gives its reason as a verdict too, since Nagios shows only standard output.
func (f *checkFlags) fail(err error) int {
	return fail(f.print(health.NoVerdict(err)), err)
}

// watch polls each second, which shows a flap also where no counter does.
func (f *checkFlags) watch(ctx context.Context, src *source, c *collector.Collector) (*health.Window, error) {
	var window health.Window
	for {
		began := time.Now()
		result, err := c.PollAndWait(ctx, time.Duration(src.config.Input.Timeout))
		if errors.Is(err, io.EOF) {
			return &window, nil
		} else if err != nil {
			return nil, err
		}
		window.Add(result.Status)
		left := f.window - window.Span()
		if left <= 0 && (src.player == nil || !f.whole) {
			return &window, nil
		}
		if src.player == nil {
			if err := guard.Wait(ctx, min(left, time.Second)-time.Since(began)); err != nil {
				return nil, err
			}
		}
	}
}
