package agent

import (
	"fmt"
	"log/slog"

	"github.com/rdmastat/rdmastat/internal/agent/config"
)

// Validate checks a configuration with the files that it names. A spool that this user may not
// write stops no agent, so that is added to the warnings. It reads no device, opens no output and
// writes nothing.
func Validate(cfg *config.Config) error {
	if err := cfg.ValidateInput(); err != nil {
		return err
	}
	made, err := cfg.NewOutputs(slog.New(slog.DiscardHandler))
	for _, o := range made {
		if o.Sender == nil {
			continue
		}
		o.Sender.Close()
		if err := checkSpool(o.Spool.Path); err != nil {
			cfg.Warnings = append(cfg.Warnings, fmt.Sprintf("%s: %s", o, failure(err).What))
		}
	}
	return err
}
