package collector

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"time"
)

// forgetAfter is how long a problem must stay away before its return is logged.
const forgetAfter = 10 * time.Minute

// problemLog logs a problem when it begins, and not at every poll.
type problemLog struct {
	logger   *slog.Logger
	lastSeen map[problemKey]time.Duration
}

// problemKey leaves out the error's text, which may hold a count that changes.
type problemKey struct {
	cause                    Cause
	device, backend, subject string
}

func (l *problemLog) write(problems []Problem, now time.Duration) {
	var fresh []Problem
	for _, p := range problems {
		key := problemKey{p.Cause, p.Device, p.Backend, p.Subject}
		if _, known := l.lastSeen[key]; !known {
			fresh = append(fresh, p)
		}
		if l.lastSeen == nil {
			l.lastSeen = map[problemKey]time.Duration{}
		}
		l.lastSeen[key] = now
	}
	maps.DeleteFunc(l.lastSeen, func(_ problemKey, seen time.Duration) bool { return now-seen > forgetAfter })

	// A folder of files that fail alike makes one line.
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

func alike(a, b Problem) bool {
	return a.Cause == Unreadable && b.Cause == Unreadable && a.Device == b.Device && a.Backend == b.Backend &&
		a.Err.Error() == b.Err.Error()
}

func level(p Problem) slog.Level {
	switch {
	case p.Cause >= TimedOut:
		return slog.LevelError
	case p.Cause > Absent:
		return slog.LevelWarn
	case p.Backend == "":
		return slog.LevelInfo
	}
	return slog.LevelDebug
}
