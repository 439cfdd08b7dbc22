package config

import (
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/rdmastat/rdmastat/internal/agent/shipping/buffer"
	"github.com/rdmastat/rdmastat/internal/option"
)

// maxDuration keeps sums of durations from overflowing.
const maxDuration = option.Duration(365 * 24 * time.Hour)

// Agent is the [agent] table.
type Agent struct {
	Interval          option.Duration  `toml:"interval"`
	RoundInterval     bool             `toml:"round_interval"`
	Precision         optionalDuration `toml:"precision"`
	CollectionJitter  optionalDuration `toml:"collection_jitter"`
	FlushInterval     option.Duration  `toml:"flush_interval"`
	FlushJitter       optionalDuration `toml:"flush_jitter"`
	MetricBatchSize   int              `toml:"metric_batch_size"`
	MetricBufferLimit int              `toml:"metric_buffer_limit"`
	BufferStrategy    string           `toml:"buffer_strategy"`
	BufferDirectory   string           `toml:"buffer_directory"`
	BufferMaxBytes    option.Size      `toml:"buffer_max_bytes"`
	Hostname          string           `toml:"hostname"`
	OmitHostname      bool             `toml:"omit_hostname"`
	Debug             bool             `toml:"debug"`
	Quiet             bool             `toml:"quiet"`
}

func defaultAgent() Agent {
	return Agent{
		Interval:          option.Duration(10 * time.Second),
		RoundInterval:     true,
		FlushInterval:     option.Duration(10 * time.Second),
		MetricBatchSize:   1000,
		MetricBufferLimit: 10000,
		BufferStrategy:    "disk",
		BufferMaxBytes:    256 << 20,
	}
}

// check also brings buffer_strategy to one spelling.
func (a *Agent) check() error {
	errs := []error{
		checkDuration("interval", a.Interval, time.Millisecond),
		checkDuration("flush_interval", a.FlushInterval, time.Millisecond),
		checkDuration("precision", option.Duration(a.Precision), 0),
		checkDuration("collection_jitter", option.Duration(a.CollectionJitter), 0),
		checkDuration("flush_jitter", option.Duration(a.FlushJitter), 0),
	}
	refuse := func(format string, args ...any) { errs = append(errs, fmt.Errorf(format, args...)) }
	switch strings.ToLower(a.BufferStrategy) {
	case "memory":
		a.BufferStrategy = "memory"
	case "disk", "disk_write_through", "":
		a.BufferStrategy = "disk"
	default:
		refuse(`buffer_strategy: unknown strategy %.64q; write "memory" or "disk"`, a.BufferStrategy)
	}
	if a.MetricBatchSize < 1 {
		refuse("metric_batch_size: must be positive; write one such as 1000")
	}
	if a.MetricBufferLimit < 1 {
		refuse("metric_buffer_limit: must be positive; write one such as 10000")
	}
	if a.BufferMaxBytes < buffer.MinSpoolBytes {
		refuse(`buffer_max_bytes: must be at least %d KiB; write one such as "256MiB"`, buffer.MinSpoolBytes>>10)
	}
	return errors.Join(errs...)
}

// checkPrecision is for when the interval is final.
func (a *Agent) checkPrecision() error {
	if a.Interval <= 0 || option.Duration(a.Precision) <= a.Interval {
		return nil
	}
	return fmt.Errorf("precision: with %v, polls %v apart would share a timestamp and overwrite each other; "+
		"make it no longer than the interval", time.Duration(a.Precision), a.Interval)
}

func checkDuration(key string, value option.Duration, smallest time.Duration) error {
	switch {
	case smallest > 0 && time.Duration(value) < smallest:
		return fmt.Errorf(`%s: must be positive, and at least %v; write one such as "10s"`, key, smallest)
	case value < 0:
		return fmt.Errorf(`%s: must not be negative; write one such as "1s"`, key)
	case value > maxDuration:
		return fmt.Errorf(`%s: is more than a year; a bare number counts seconds, so write one such as "10s"`, key)
	default:
		return nil
	}
}

// LogLevel follows Telegraf, where quiet wins over debug.
func (a *Agent) LogLevel() slog.Level {
	switch {
	case a.Quiet:
		return slog.LevelError
	case a.Debug:
		return slog.LevelDebug
	default:
		return slog.LevelInfo
	}
}

// optionalDuration also takes "" for zero, as in the precision = "" of Telegraf's older samples.
type optionalDuration option.Duration

func (d *optionalDuration) UnmarshalText(text []byte) error {
	if len(text) == 0 {
		*d = 0
		return nil
	}
	return (*option.Duration)(d).UnmarshalText(text)
}
