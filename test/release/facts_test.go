//go:build linux

package release

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// facts are sets of words by subject. In a file, a line is "subject: word word".
type facts map[string]map[string]bool

func (f facts) add(subject string, words ...string) {
	for _, word := range words {
		if f[subject] == nil {
			f[subject] = map[string]bool{}
		}
		f[subject][strings.ReplaceAll(word, " ", "%20")] = true
	}
}

func (f facts) subjects() []string { return slices.Sorted(maps.Keys(f)) }

func (f facts) words(subject string) []string { return slices.Sorted(maps.Keys(f[subject])) }

func (f facts) String() string {
	const width = 119
	var text strings.Builder
	for _, subject := range f.subjects() {
		line := subject + ":"
		for i, word := range f.words(subject) {
			if i > 0 && len(line)+1+len(word) > width {
				text.WriteString(line + "\n")
				line = subject + ":"
			}
			line += " " + word
		}
		text.WriteString(line + "\n")
	}
	return text.String()
}

func (b baseline) facts(t *testing.T, name string) facts {
	f := facts{}
	for line := range strings.Lines(b.read(t, name)) {
		subject, words, found := strings.Cut(line, ": ")
		require.True(t, found, "%s: %q", name, line)
		f.add(subject, strings.Fields(words)...)
	}
	require.NotEmpty(t, f, name)
	return f
}

// hold fails for each fact of the named file that is not among today's, which may be more.
func (b baseline) hold(t *testing.T, name string, today facts) {
	t.Helper()
	if capturing() {
		b.write(t, name, today.String())
	}
	promised, lost := b.facts(t, name), facts{}
	for subject, words := range promised {
		for word := range words {
			if !today[subject][word] {
				lost.add(subject, word)
			}
		}
	}
	if len(lost) > 0 {
		assert.Fail(t, "lost since the release, of "+b.path(name), lost.String())
	}
}
