package agent

import (
	"errors"
	"fmt"
	"log/slog"

	"github.com/rdmastat/rdmastat/internal/agent/config"
)

// Validate checks a configuration with the files that it names, and that this user may write its
// spools. It reads no device, opens no output and writes nothing.
func Validate(cfg *config.Config) error {
	if err := cfg.ValidateInput(); err != nil {
		return err
	}
	made, err := cfg.NewOutputs(slog.New(slog.DiscardHandler))
	errs := []error{err}
	for _, o := range made {
		if o.Sender == nil {
			continue
		}
		o.Sender.Close()
		if err := checkSpool(o.SpoolPath); err != nil {
			errs = append(errs, fmt.Errorf("%s: %s; change buffer_directory", o, failure(err).What))
		}
	}
	return errors.Join(errs...)
}
