package prometheus

import (
	"slices"
	"strings"
	"time"

	"github.com/rdmastat/rdmastat/internal/schema"
	"github.com/rdmastat/rdmastat/pkg/metric"
)

// Each new message is a new series, and the figures in one can change with each poll. When a whole fabric
// has errors, that would flood Prometheus. So new figures wait for a part of the finding's age.
const (
	agePart     = 10
	longestWait = 5 * time.Minute
)

// movingChecks are those whose messages follow a counter or a sensor. In the others a figure may be a job's id.
var movingChecks = []string{"errors", "pauses", "ber", "optics", "bus", "heat"}

// messages has what is served of each finding, by its labels.
type messages struct {
	served cache[string, *message]
}

type message struct {
	text string
	// A change of these makes it another finding.
	status, since  metric.Field
	began, renewed time.Time
}

// steady returns the text to serve for a finding's message.
func (m *messages) steady(finding *metric.Point, labels *labelSet, text string) string {
	if !slices.Contains(movingChecks, finding.Tag("check")) {
		return text
	}
	now := finding.Time
	status, _ := finding.Field(schema.FindingStatus.Key())
	since, _ := finding.Field(schema.FindingSince.Key())
	old, ok := m.served.get(labels.text)
	if !ok || old.status != status || old.since != since || now.Before(old.renewed) {
		m.served.put(labels.text, &message{text, status, since, now, now})
		return text
	}
	due := now.Sub(old.renewed) >= min(now.Sub(old.began)/agePart, longestWait)
	if text != old.text && (due || !slices.Equal(words(text), words(old.text))) {
		old.text, old.renewed = text, now
	}
	return old.text
}

// words leaves out figures such as "+20" and "1m10s", and keeps names such as "eth1".
func words(text string) []string {
	isFigure := func(word string) bool { return strings.ContainsAny(word[:1], "+-0123456789") }
	return slices.DeleteFunc(strings.Fields(text), isFigure)
}
