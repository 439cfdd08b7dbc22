package monitor

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"github.com/rdmastat/rdmastat/internal/guard"
	"github.com/rdmastat/rdmastat/internal/node"
)

// problemLog logs a problem when it begins, and not at every poll.
type problemLog struct {
	logger *slog.Logger
	once   *guard.LogOnce[problemKey]
}

// problemKey leaves out the message, which may hold a count that changes.
type problemKey struct {
	cause                    node.Cause
	device, backend, subject string
}

func (l *problemLog) write(problems []node.Problem, now time.Duration) {
	var fresh []node.Problem
	for _, p := range problems {
		if l.once.IsNew(problemKey{p.Cause, p.Device, p.Backend, p.Subject}, now) {
			fresh = append(fresh, p)
		}
	}
	l.once.Forget(now)

	// A directory of files that fail alike makes one line.
	for len(fresh) > 0 {
		first, n := fresh[0], 1
		for n < len(fresh) && alike(first, fresh[n]) {
			n++
		}
		line := first.String()
		if n > 1 {
			line += fmt.Sprintf(" (and %d more like it)", n-1)
		}
		l.logger.Log(context.Background(), level(first), line)
		fresh = fresh[n:]
	}
}

func alike(a, b node.Problem) bool {
	return a.Cause == node.Unreadable && b.Cause == node.Unreadable &&
		a.Device == b.Device && a.Backend == b.Backend && a.Message == b.Message
}

func level(p node.Problem) slog.Level {
	switch {
	case p.Quiet:
		return slog.LevelDebug
	case p.Cause >= node.TimedOut:
		return slog.LevelError
	case p.Cause > node.Absent:
		return slog.LevelWarn
	case p.Backend == "":
		return slog.LevelInfo
	}
	return slog.LevelDebug
}
