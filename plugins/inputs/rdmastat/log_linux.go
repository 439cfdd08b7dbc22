package rdmastat

import (
	"context"
	"log/slog"

	"github.com/influxdata/telegraf"
)

// logHandler passes the collector's log to Telegraf's, which does the filtering by level.
type logHandler struct {
	log   telegraf.Logger
	group string // prefix of the keys to come
	attrs string // already formatted
}

func (logHandler) Enabled(context.Context, slog.Level) bool { return true }

func (h logHandler) Handle(_ context.Context, record slog.Record) error {
	for attr := range record.Attrs {
		h = h.with(attr)
	}
	text := record.Message + h.attrs
	switch {
	case record.Level >= slog.LevelError:
		h.log.Error(text)
	case record.Level >= slog.LevelWarn:
		h.log.Warn(text)
	case record.Level >= slog.LevelInfo:
		h.log.Info(text)
	default:
		h.log.Debug(text)
	}
	return nil
}

func (h logHandler) WithAttrs(attrs []slog.Attr) slog.Handler {
	for _, attr := range attrs {
		h = h.with(attr)
	}
	return h
}

func (h logHandler) WithGroup(name string) slog.Handler {
	h.group += name + "."
	return h
}

func (h logHandler) with(attr slog.Attr) logHandler {
	h.attrs += " " + h.group + attr.String()
	return h
}
