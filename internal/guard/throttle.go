package guard

import (
	"strings"
	"sync"
	"time"
	"unicode"
)

// Throttle keeps a lasting trouble from filling the log. The zero value is ready for use,
// also by several goroutines.
type Throttle struct {
	mu   sync.Mutex
	text string
	at   time.Time
}

// Allow reports whether a message is news: it differs from the last in more than its numbers,
// or a minute has passed.
func (t *Throttle) Allow(message string) bool {
	text := strings.Join(strings.FieldsFunc(message, unicode.IsDigit), "")
	t.mu.Lock()
	defer t.mu.Unlock()
	if text == t.text && time.Since(t.at) < time.Minute {
		return false
	}
	t.text, t.at = text, time.Now()
	return true
}

// First is Allow for what is said only once: it is true until it has been called, and after Reset.
func (t *Throttle) First() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	first := t.at.IsZero()
	t.at = time.Now()
	return first
}

// Reset makes the next message news, and reports whether there has been one.
func (t *Throttle) Reset() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	was := !t.at.IsZero()
	t.text, t.at = "", time.Time{}
	return was
}
