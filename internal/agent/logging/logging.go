// Package logging writes log lines in Telegraf's form: a level such as "E!", then the message.
package logging

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/rdmastat/rdmastat/pkg/metric"
)

// maxMessage is well below the 64 KiB at which Telegraf stops reading a child's log.
const maxMessage = 8 << 10

// Source is the attribute that is shown in brackets before the message.
const Source = "source"

// New returns a logger that writes one line a message. Under Telegraf a line must begin with
// its level, so timestamps are optional.
func New(w io.Writer, level slog.Leveler, timestamps bool) *slog.Logger {
	return slog.New(&handler{mu: new(sync.Mutex), w: w, level: level, timestamps: timestamps})
}

type handler struct {
	mu         *sync.Mutex
	w          io.Writer
	level      slog.Leveler
	timestamps bool
	attrs      []slog.Attr
}

func (h *handler) Enabled(_ context.Context, level slog.Level) bool { return level >= h.level.Level() }

func (h *handler) WithAttrs(attrs []slog.Attr) slog.Handler {
	with := *h
	with.attrs = slices.Concat(h.attrs, attrs)
	return &with
}

func (h *handler) WithGroup(string) slog.Handler { return h }

func (h *handler) Handle(_ context.Context, r slog.Record) error {
	// errors.Join puts its parts on lines of their own.
	text := strings.ReplaceAll(strings.TrimSpace(r.Message), "\n", "; ")
	add := func(a slog.Attr) bool {
		if a.Key == Source {
			text = fmt.Sprintf("[%s] %s", a.Value, text)
		} else {
			text += " " + a.String()
		}
		return true
	}
	for _, a := range h.attrs {
		add(a)
	}
	r.Attrs(add)
	if len(text) > maxMessage {
		text = text[:maxMessage] + "..."
	}
	line := r.Level.String()[:1] + "! " + metric.Clean(text) + "\n"
	if h.timestamps {
		line = r.Time.UTC().Format(time.RFC3339) + " " + line
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	_, err := io.WriteString(h.w, line)
	return err
}
