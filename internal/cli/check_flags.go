package cli

import (
	"errors"
	"flag"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/rdmastat/rdmastat/internal/health"
	"github.com/rdmastat/rdmastat/internal/health/memory"
	"github.com/rdmastat/rdmastat/internal/option"
)

const checkHelp = `Usage: rdmastat check [-config FILE] [-min-ports N] [-min-rate GBPS] [-window DURATION] [-json] ...
       rdmastat check -gate | -npd
       rdmastat check -learn >> FILE
       rdmastat check -forget GLOB
       rdmastat check -maintenance GLOB -for DURATION

Gives a verdict on this host's RDMA devices, for a Slurm prolog, Nagios or a Kubernetes
probe: one line with the status and the worst finding, then one for each finding. From
the daemon's state file, or its own, it also knows what happened before it ran.

Exit status:
  0  OK
  1  WARNING   the host works, but is degraded
  2  CRITICAL  a port or device is out or unstable, or the host has less than expected
  3  UNKNOWN   something could not be examined, or wrong usage or configuration

With -npd it is 1 for CRITICAL, 2 for UNKNOWN, and otherwise 0.
`

const longestWork = 30 * 24 * time.Hour

type checkFlags struct {
	sourceFlags
	health.Options
	ignore, skip, forget, maintenance []string
	stateFile                         string
	window, limit, work               time.Duration
	// whole is set unless a window was asked for, and then a recording is examined to its end.
	whole, json, learn, npd bool
}

func (f *checkFlags) parse(args []string) error {
	flags := flag.NewFlagSet("rdmastat check", flag.ContinueOnError)
	f.registerView(flags)
	flags.IntVar(&f.MinPorts, "min-ports", 0, "expect at least `N` active ports")
	flags.Func("min-rate", "expect every active port to run at `GBPS` Gb/s or more", f.setRate)
	flags.Int64Var(&f.MaxErrors.Value, "max-errors", 0,
		"allow each error counter a delta of `N` in the window, in place of the configured limits")
	flags.DurationVar(&f.window, "window", 2*time.Second,
		"watch for errors and flaps for `DURATION`; 0 polls once; a recording is read whole unless this is given")
	flags.DurationVar(&f.limit, "timeout", 0,
		"give up with UNKNOWN after `DURATION` (default: the window and 6 times the devices' timeout)")
	flags.Func("ignore", "ignore the devices and ports that match `GLOB`, such as mlx4_0/2; may be repeated",
		globFlag(&f.ignore))
	flags.Func("skip", "leave out the `CHECKS`, of "+strings.Join(health.Optional(), ","), f.addSkips)
	flags.Func("state-file", "keep the health state in `FILE`, in place of the configuration's", pathFlag(&f.stateFile))
	flags.Func("forget", "clear the past of the devices and ports that match `GLOB`, after a repair; may be repeated",
		globFlag(&f.forget))
	flags.Func("maintenance",
		"do not count the flaps and errors of the devices and ports that match `GLOB`; may be repeated",
		globFlag(&f.maintenance))
	f.work = 2 * time.Hour
	flags.Func("for", "the `DURATION` of that maintenance, from now; 0 ends it (default 2h)", func(s string) (err error) {
		f.work, err = parseDuration(s)
		return err
	})
	flags.BoolVar(&f.learn, "learn", false, "print expect tables that describe this host, to append to the configuration")
	flags.BoolVar(&f.json, "json", false, "print one JSON object")
	flags.BoolVar(&f.Gate, "gate", false,
		"judge for a scheduler: dump no queue pairs, and let the cards on the bus decide on a host without RDMA devices")
	flags.BoolVar(&f.npd, "npd", false,
		"be a plugin of node-problem-detector: -gate with its exit statuses, one short line, and an answer within 5 s")

	// Other plugins take a host's name after -h, and the status 0 of a help text would pass for OK.
	if asksForHelp(args) && (len(args) > 1 || strings.Contains(args[0], "=")) {
		return errors.New("-h takes no other arguments and prints the help; check examines only the host that it runs on")
	}
	// The findings' actions end with the bare flag, and are typed as they stand.
	if len(args) > 0 && args[len(args)-1] == "-forget" {
		return errors.New("-forget needs the device that was repaired, as in -forget mlx5_2, or '*' for all")
	}
	if err := parse(flags, checkHelp, args); err != nil {
		return err
	}
	f.whole = true
	hasFor := false
	flags.Visit(func(given *flag.Flag) {
		f.whole = f.whole && given.Name != "window"
		f.MaxErrors.Known = f.MaxErrors.Known || given.Name == "max-errors"
		hasFor = hasFor || given.Name == "for"
	})
	if f.npd {
		f.suitDetector()
	}
	switch {
	case f.MinPorts < 0 || f.MaxErrors.Value < 0 || f.window < 0 || f.limit < 0:
		return errors.New("-min-ports, -max-errors, -window and -timeout must not be negative")
	case f.limit > 0 && f.limit <= f.window && f.replay == "" && !f.demo:
		return fmt.Errorf("-timeout must be longer than the window of %v", f.window)
	case hasFor && f.maintenance == nil:
		return errors.New("-for is the duration of a -maintenance; give that too")
	case f.work < 0 || f.work > longestWork:
		return fmt.Errorf("-for must be from 0 to %.0fh; for longer, use an override", longestWork.Hours())
	case f.learn && f.json:
		return errors.New("-learn prints TOML; leave out -json")
	case f.npd && (f.learn || f.json):
		return errors.New("-npd prints one short line; leave out -json and -learn")
	}
	return nil
}

// requests are what the flags ask of whoever keeps the memory.
func (f *checkFlags) requests(now time.Time) (all []memory.Request) {
	for _, glob := range f.maintenance {
		all = append(all, memory.Request{Glob: glob, Time: now, For: &f.work})
	}
	for _, glob := range f.forget {
		all = append(all, memory.Request{Glob: glob, Time: now})
	}
	return all
}

func asksForHelp(args []string) bool {
	for _, arg := range args {
		name, _, _ := strings.Cut(strings.TrimLeft(arg, "-"), "=")
		if strings.HasPrefix(arg, "-") && (name == "h" || name == "help") {
			return true
		}
	}
	return false
}

func globFlag(globs *[]string) func(string) error {
	return func(value string) error {
		*globs = append(*globs, value)
		_, err := option.CompileGlobs([]string{value})
		return err
	}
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
		if err := health.CheckSkip(name); err != nil {
			return err
		}
		f.skip = append(f.skip, name)
	}
	return nil
}
