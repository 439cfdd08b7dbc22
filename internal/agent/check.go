package agent

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"path/filepath"
	"strings"
	"sync"
	"syscall"

	"github.com/rdmastat/rdmastat/internal/agent/config"
	"github.com/rdmastat/rdmastat/internal/option"
	"github.com/rdmastat/rdmastat/plugins/outputs"
)

// OutputCheck is the outcome of trying one output.
type OutputCheck struct {
	// Output is its name as in the log, such as outputs.influxdb::main.
	Output string
	Filter config.Filter
	// Failures has one for each file or server that failed, and none if the output works.
	Failures []Failure
}

// Failure is one thing that is wrong with an output.
type Failure struct {
	What string
	// Remedy is empty if the output knows none.
	Remedy string
}

// CheckOutputs tries every configured output, side by side, without writing a point or
// disturbing a running agent. Its own error is one of configuration.
func CheckOutputs(ctx context.Context, cfg *config.Config) ([]OutputCheck, error) {
	made, err := cfg.NewOutputs(slog.New(slog.DiscardHandler))
	if err != nil {
		return nil, err
	}
	checks := make([]OutputCheck, len(made))
	var wg sync.WaitGroup
	for i, o := range made {
		wg.Go(func() {
			checks[i] = OutputCheck{Output: o.String(), Filter: o.Filter, Failures: failures(check(ctx, o))}
		})
	}
	wg.Wait()
	return checks, nil
}

func check(ctx context.Context, o config.Output) error {
	if o.Direct != nil {
		return o.Direct.Check(ctx)
	}
	defer o.Sender.Close()
	return errors.Join(o.Sender.Check(ctx), checkSpool(o.Spool.Path))
}

// failures gives each part of an [errors.Join] its own remedy.
func failures(err error) (all []Failure) {
	for _, part := range option.Split(err) {
		all = append(all, failure(part))
	}
	return all
}

func failure(err error) Failure {
	remedied, ok := errors.AsType[*outputs.RemedyError](err)
	if !ok {
		return Failure{What: err.Error()}
	}
	// What its wrappers add is kept.
	what := strings.Replace(err.Error(), remedied.Error(), remedied.Err.Error(), 1)
	return Failure{What: what, Remedy: remedied.Remedy}
}

// checkSpool asks whether this user may write the spool, or create it with its directories.
func checkSpool(spool string) error {
	const wOK = 2
	for path := spool; path != ""; path = filepath.Dir(path) {
		err := syscall.Access(path, wOK)
		if err == nil {
			break
		}
		if !errors.Is(err, fs.ErrNotExist) || path == filepath.Dir(path) {
			return &outputs.RemedyError{
				Err: fmt.Errorf("this user cannot write the spool %s: %s: %w", spool, path, err),
				Remedy: "create its directory or grant access to the user that the collector runs as, " +
					"and run doctor as that user",
			}
		}
	}
	return nil
}
