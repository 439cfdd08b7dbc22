package agent

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"path/filepath"
	"sync"
	"syscall"

	"github.com/rdmastat/rdmastat/internal/agent/config"
	"github.com/rdmastat/rdmastat/internal/option"
)

// OutputCheck is the outcome of trying one output.
type OutputCheck struct {
	// Output is its name as in the log, such as outputs.influxdb::main.
	Output string
	Filter option.Filter
	// Err is nil if the output works. It may have several lines, and holds no credential.
	Err error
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
		wg.Go(func() { checks[i] = OutputCheck{Output: o.String(), Filter: o.Filter, Err: check(ctx, o)} })
	}
	wg.Wait()
	return checks, nil
}

func check(ctx context.Context, o config.Output) error {
	if o.Direct != nil {
		return o.Direct.Check(ctx)
	}
	defer o.Sender.Close()
	return errors.Join(o.Sender.Check(ctx), checkSpool(o.SpoolPath))
}

// checkSpool asks whether this user may write the spool, or create it with its folders.
func checkSpool(spool string) error {
	const wOK = 2
	for path := spool; path != ""; path = filepath.Dir(path) {
		err := syscall.Access(path, wOK)
		if err == nil {
			break
		}
		if !errors.Is(err, fs.ErrNotExist) || path == filepath.Dir(path) {
			return fmt.Errorf("this user cannot write the spool %s: %s: %w", spool, path, err)
		}
	}
	return nil
}
