package cli

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"golang.org/x/term"

	"github.com/rdmastat/rdmastat/internal/cli/top"
	"github.com/rdmastat/rdmastat/internal/health"
	"github.com/rdmastat/rdmastat/internal/monitor"
)

const topHelp = `Usage: rdmastat top [-interval DURATION] [-count N] [-json]
                    [-config FILE] [-demo | -replay FILE]

Shows each port's state, speed, traffic, errors, congestion and pauses, and who owns the
RDMA resources. It marks a rail that carries far less than its siblings. Press ? for the
keys and columns, and q to quit. It honours NO_COLOR. Piped, or with -count, it prints a
plain table each interval.
`

const (
	minTopInterval = 10 * time.Millisecond
	// topOwnersInterval is a wish: the collector dumps less often where that is costly.
	topOwnersInterval = 5 * time.Second
)

func runTop(args []string) int {
	var from sourceFlags
	flags := flag.NewFlagSet("rdmastat top", flag.ContinueOnError)
	from.registerView(flags)
	interval := flags.Duration("interval", 0, "poll every `DURATION` (default 1s, or as it was recorded)")
	count := flags.Int("count", 0, "print `N` plain tables, or lines of JSON, and exit")
	asJSON := flags.Bool("json", false, "print one line of JSON each interval")
	switch err := parse(flags, topHelp, args); {
	case err != nil:
		return usageStatus(err)
	case *interval != 0 && *interval < minTopInterval:
		return fail(exitUsage, fmt.Errorf("-interval must be at least %v", minTopInterval))
	case *count < 0:
		return fail(exitUsage, errors.New("-count must not be negative"))
	}
	if status, done := from.inChild(); done {
		return status
	}
	ctx, stop := untilSignal()
	defer stop()
	src, err := from.open()
	if err != nil {
		return fail(exitUsage, err)
	}
	// One who watches a host come up wants to see its flaps.
	src.config.Health.BootGrace = 0
	m, err := src.newJudgedViewer(health.Options{}, monitor.Options{Unabridged: true, SurveyInterval: topOwnersInterval})
	if err != nil {
		return fail(exitUsage, err)
	}
	defer m.Close()

	shown := src.topSource(m, *interval)
	plain := *count > 0 || *asJSON || !term.IsTerminal(int(os.Stdout.Fd())) || os.Getenv("TERM") == "dumb"
	if !plain {
		err = top.Show(ctx, shown)
		plain = errors.Is(err, top.ErrNoScreen)
		if plain {
			fail(exitOK, fmt.Errorf("%w; printing tables instead", err))
		}
	}
	if plain {
		signal.Ignore(syscall.SIGPIPE)
		write := top.Print
		if *asJSON {
			write = top.PrintJSON
		}
		err = write(ctx, os.Stdout, shown, *count)
	}
	if err != nil && !errors.Is(err, syscall.EPIPE) {
		return fail(exitIncomplete, err)
	}
	return exitOK
}

// topSource takes an interval of 0 for the default.
func (s *source) topSource(m *monitor.Monitor, interval time.Duration) top.Source {
	shown := top.Source{Monitor: m, Interval: interval, Synthetic: s.synthetic()}
	if s.player != nil {
		shown.Polls = s.player.Polls()
	} else if interval == 0 {
		shown.Interval = time.Second
	}
	return shown
}
