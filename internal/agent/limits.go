package agent

import (
	"context"
	"log/slog"

	"github.com/rdmastat/rdmastat/internal/agent/config"
	"github.com/rdmastat/rdmastat/pkg/metric"
)

// CheckLimits returns the outputs whose databases have a limit that the poll would pass.
// Whatever else is wrong with them is for [CheckOutputs] to say.
func CheckLimits(ctx context.Context, cfg *config.Config, batch metric.Batch) (checks []OutputCheck) {
	made, _ := cfg.NewOutputs(slog.New(slog.DiscardHandler))
	for _, o := range made {
		checker, ok := o.Sender.(limitChecker)
		if !ok {
			continue
		}
		passed := failures(checker.CheckLimits(ctx, o.Filter.Apply(batch)))
		o.Sender.Close()
		if len(passed) > 0 {
			checks = append(checks, OutputCheck{Output: o.String(), Failures: passed})
		}
	}
	return checks
}

// limitChecker is a sender whose database has limits that a host's points can pass.
type limitChecker interface {
	// CheckLimits says which limits the poll would pass, without writing it. Its errors are as
	// those of Check, but a database that does not answer is none.
	CheckLimits(ctx context.Context, batch metric.Batch) error
}
