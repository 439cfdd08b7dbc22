package config

import (
	"fmt"
	"log/slog"

	"github.com/rdmastat/rdmastat/internal/monitor"
)

// ValidateInput returns what a reload would refuse the file for, but for its outputs. It reads no device.
func (c *Config) ValidateInput() error {
	if c.empty {
		return fmt.Errorf("%s: is empty; for the defaults, write [agent] in it", c.path)
	}
	m, err := c.NewMonitor(monitor.Options{Log: slog.New(slog.DiscardHandler)})
	if err != nil {
		return err
	}
	return m.Close()
}
