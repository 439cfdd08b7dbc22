package config

import (
	"fmt"
	"log/slog"

	"github.com/rdmastat/rdmastat/pkg/collector"
)

// ValidateInput returns what a reload would refuse the file for, but for its outputs. It reads no device.
func (c *Config) ValidateInput() error {
	if c.empty {
		return fmt.Errorf("%s: is empty; for the defaults, write [agent] in it", c.path)
	}
	monitor, err := c.NewMonitor(collector.Options{Log: slog.New(slog.DiscardHandler)})
	if err != nil {
		return err
	}
	monitor.Close()
	return nil
}
