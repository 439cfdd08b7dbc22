package cli

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/rdmastat/rdmastat/internal/agent/logging"
	"github.com/rdmastat/rdmastat/internal/guard"
	"github.com/rdmastat/rdmastat/internal/host/recording"
	"github.com/rdmastat/rdmastat/internal/monitor"
	"github.com/rdmastat/rdmastat/internal/store"
	"github.com/rdmastat/rdmastat/pkg/kernel"
)

const recordHelp = `Usage: rdmastat record -o FILE [-count N] [-config FILE] [-demo | -replay FILE]

Saves what the kernel answers, one poll each interval, for the devices that match the
device filters. "rdmastat -replay FILE" gives the same points on any machine. SIGINT
or SIGTERM ends it early, with a valid file. From a recording, it copies a part.

A recording has the names of the host, its devices, and the processes, users, jobs
and pods that use them, with their addresses, and the kernel's lines about cards and
GPUs. It has no memory keys and nothing from the configuration.
`

func runRecord(args []string) int {
	var (
		from sourceFlags
		path string
	)
	flags := flag.NewFlagSet("rdmastat record", flag.ContinueOnError)
	from.register(flags)
	flags.Func("o", "write the recording to `FILE`, or to standard output for -", pathFlag(&path))
	count := flags.Int("count", 2, "stop after `N` polls; 0 means at a signal")
	switch err := parse(flags, recordHelp, args); {
	case err != nil:
		return usageStatus(err)
	case path == "":
		return fail(exitUsage, errors.New("record needs a file to write; give -o FILE"))
	case *count < 0:
		return fail(exitUsage, errors.New("-count must not be negative; give 0 to record until a signal"))
	}
	// A dropped connection must not cost the recording, nor end one that runs under nohup.
	hangup := slices.DeleteFunc([]os.Signal{syscall.SIGHUP}, signal.Ignored)
	if status, done := from.inChild(hangup...); done {
		return status
	}
	ctx, stop := untilSignal(hangup...)
	defer stop()
	src, err := from.open()
	if err != nil {
		return fail(exitUsage, err)
	}

	host := src.recording()
	if host == nil {
		host = kernel.Live(src.config.Input.HostSys, src.config.Input.HostProc)
	}
	// The file is created last, so that a wrong configuration does not cost an earlier recording.
	out := struct{ *os.File }{os.Stdout}
	recorder := recording.NewRecorder(host, &out)
	recorder.Synthetic = src.synthetic()
	log := logging.New(os.Stderr, src.config.Agent.LogLevel(), true)
	m, err := src.config.NewViewer(monitor.Options{Host: recorder, Log: log})
	if err != nil {
		return fail(exitUsage, err)
	}
	defer m.Close()
	keep := out.Close
	switch info, statErr := os.Stat(path); {
	case path == "-":
	case statErr == nil && src.player != nil && src.player.Reads(info):
		var pending *store.PendingFile
		if pending, err = createBeside(path, info.Mode()); err == nil {
			defer pending.Cleanup() //nolint:errcheck // it fails only where the write has
			out.File, keep = pending.File, pending.CloseAtomicallyReplace
		}
	default:
		out.File, err = os.Create(path)
		keep = out.Close
	}
	if err != nil {
		return fail(exitUsage, err)
	}
	src.announce(true)
	if src.player == nil && *count != 1 {
		log.Info(fmt.Sprintf("recording a poll every %v", src.config.Agent.Interval))
	}

	polls, failed, err := record(ctx, src, m, *count)
	err = cmp.Or(err, recorder.Close())
	if err == nil {
		err = keep()
	}
	if err != nil {
		return fail(exitIncomplete, err)
	}
	log.Info(fmt.Sprintf("polls recorded in %s: %d", path, polls))
	if failed {
		return exitIncomplete
	}
	return exitOK
}

// createBeside makes a file that takes the place of path only when it is kept, since a recording
// is read while it is copied.
func createBeside(path string, mode os.FileMode) (*store.PendingFile, error) {
	path, err := filepath.EvalSymlinks(path)
	if err != nil {
		return nil, err
	}
	return store.CreatePending(path, mode)
}

// record polls a monitor whose host is a recorder.
func record(ctx context.Context, src *source, m *monitor.Monitor, count int) (polls int, failed bool, err error) {
	pace := monitor.Pace{Patience: guard.Forever}
	if src.player == nil {
		pace.Wait = monitor.Every(time.Duration(src.config.Agent.Interval))
	}
	// A signal lets the first poll finish, since a file without one is no recording.
	polling, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer stop()
	for frame, err := range m.Polls(polling, pace) {
		if err != nil {
			return polls, failed, err
		}
		polls, failed = polls+1, failed || frame.Failed()
		if polls == count || ctx.Err() != nil {
			break
		}
		if polls == 1 {
			context.AfterFunc(ctx, stop)
		}
	}
	return polls, failed, nil
}
