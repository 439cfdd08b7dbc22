package agent

import (
	"context"
	"log/slog"

	"github.com/rdmastat/rdmastat/internal/agent/config"
	"github.com/rdmastat/rdmastat/pkg/metric"
	"github.com/rdmastat/rdmastat/plugins/outputs"
)

// CheckLimits returns the outputs whose databases have a limit that the poll would pass.
// Whatever else is wrong with them is for [CheckOutputs] to say.
func CheckLimits(ctx context.Context, cfg *config.Config, batch metric.Batch) (checks []OutputCheck) {
	made, _ := cfg.NewOutputs(slog.New(slog.DiscardHandler))
	for _, o := range made {
		checker, ok := o.Sender.(outputs.LimitChecker)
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
