package guard

import (
	"strings"
	"time"
	"unicode"
)

// Throttle keeps a lasting trouble from filling the log. The zero value is ready for use.
type Throttle struct {
	text string
	at   time.Time
}

// Allow reports whether a message is news: it differs from the last in more than its numbers,
// or a minute has passed.
func (t *Throttle) Allow(message string) bool {
	text := strings.Join(strings.FieldsFunc(message, unicode.IsDigit), "")
	if text == t.text && time.Since(t.at) < time.Minute {
		return false
	}
	t.text, t.at = text, time.Now()
	return true
}

// Reset makes the next message news, and reports whether there has been one.
func (t *Throttle) Reset() bool {
	was := !t.at.IsZero()
	*t = Throttle{}
	return was
}
