// Package text shows the host's names and words to a person.
package text

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode"

	"github.com/rdmastat/rdmastat/pkg/metric"
)

// Printable makes text from the host safe for a terminal. Beyond [metric.Clean], it writes as
// %XX what is invisible or turns the direction of writing.
func Printable(s string) string {
	s = metric.Clean(s)
	if !strings.ContainsFunc(s, isHidden) {
		return s
	}
	var b strings.Builder
	for _, r := range s {
		if !isHidden(r) {
			b.WriteRune(r)
			continue
		}
		for _, c := range []byte(string(r)) {
			fmt.Fprintf(&b, "%%%02X", c)
		}
	}
	return b.String()
}

func isHidden(r rune) bool { return !unicode.IsGraphic(r) }

// CompareNames orders names as people do, with mlx5_9 before mlx5_10.
func CompareNames(a, b string) int {
	for x, y := a, b; x != "" && y != ""; {
		m, n := leadingDigits(x), leadingDigits(y)
		order := cmp.Compare(m, n)
		if m == 0 || n == 0 {
			m, n, order = 1, 1, 0
		}
		order = cmp.Or(order, cmp.Compare(x[:m], y[:n]))
		if order != 0 {
			return order
		}
		x, y = x[m:], y[n:]
	}
	return cmp.Compare(len(a), len(b))
}

func leadingDigits(s string) int { return len(s) - len(strings.TrimLeft(s, "0123456789")) }

// Pattern compiles a regular expression at its first use, so that a daemon has no memory in those of a command.
func Pattern(expression string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expression) })
}

// Plural gives "1 port" and "2 ports".
func Plural[N int | int64](n N, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// Join joins those of its parts that are not empty.
func Join(separator string, parts ...string) string {
	return strings.Join(slices.DeleteFunc(slices.Clone(parts), func(s string) bool { return s == "" }), separator)
}

// Cut keeps at most so many bytes, which are 3 or more, and ends what it cuts with "...".
func Cut(s string, most int) string {
	if len(s) <= most {
		return s
	}
	return strings.ToValidUTF8(s[:most-len("...")], "") + "..."
}
