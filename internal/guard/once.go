package guard

import (
	"maps"
	"sync"
	"time"
)

// forgetAfter is how long a trouble must stay away before its return is news.
const forgetAfter = 10 * time.Minute

// LogOnce has a trouble logged when it begins, and not each time that it is met. The zero value is
// ready for use, also by several goroutines.
type LogOnce[K comparable] struct {
	mu       sync.Mutex
	lastSeen map[K]time.Duration
}

// IsNew notes a trouble at a time on a monotonic clock, and reports whether it is to be logged.
func (l *LogOnce[K]) IsNew(trouble K, now time.Duration) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.lastSeen == nil {
		l.lastSeen = map[K]time.Duration{}
	}
	_, known := l.lastSeen[trouble]
	l.lastSeen[trouble] = now
	return !known
}

// Forget makes news again of the troubles that have stayed away for some time. Call it after each round.
func (l *LogOnce[K]) Forget(now time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	maps.DeleteFunc(l.lastSeen, func(_ K, seen time.Duration) bool { return now-seen > forgetAfter })
}
