// Package figure writes numbers and draws graphs, the same in every command.
package figure

import (
	"cmp"
	"math"
	"os"
	"strconv"
	"strings"
)

const (
	// Dash stands for what is not known.
	Dash = "-"
	// Bars are the levels of a graph.
	Bars = "▁▂▃▄▅▆▇█"
	// PlainBars stand in for them outside UTF-8.
	PlainBars = "_.-=+*%#"
)

// Short writes a number in five characters at most, with three digits and an SI prefix.
func Short(v float64) string { return scaled(v, 1000, []string{"", "k", "M", "G", "T", "P", "E"}) }

// Size is like Short, with a binary prefix.
func Size(bytes float64) string {
	return scaled(bytes, 1024, []string{"B", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei"})
}

func scaled(v, step float64, prefixes []string) string {
	if math.IsNaN(v) {
		return Dash
	}
	for v >= 999.5 && len(prefixes) > 1 {
		v, prefixes = v/step, prefixes[1:]
	}
	if v > 0 && v < 0.01 {
		return "<0.01" // and not 0, which would say that nothing happened
	}
	decimals := 0
	switch {
	case v < 9.995:
		decimals = 2
	case v < 99.95:
		decimals = 1
	}
	text := strconv.FormatFloat(v, 'f', decimals, 64)
	if decimals > 0 {
		text = strings.TrimSuffix(strings.TrimRight(text, "0"), ".")
	}
	return text + prefixes[0]
}

// Graph draws the latest shares of 1 that fit, with a blank where there was no rate. The lowest
// bar is kept for no traffic at all.
func Graph(shares []float64, width int) string {
	levels := []rune(Bars)
	shares = shares[max(0, len(shares)-width):]
	var b strings.Builder
	b.WriteString(strings.Repeat(" ", width-len(shares)))
	for _, share := range shares {
		if math.IsNaN(share) {
			b.WriteByte(' ')
		} else {
			b.WriteRune(levels[int(math.Ceil(min(share, 1)*float64(len(levels)-1)))])
		}
	}
	return b.String()
}

// Plain reports whether the locale names a character set that is not UTF-8, or is that of C.
func Plain() bool {
	locale := strings.ToLower(cmp.Or(os.Getenv("LC_ALL"), os.Getenv("LC_CTYPE"), os.Getenv("LANG")))
	return locale == "c" || locale == "posix" || strings.Contains(locale, ".") && !strings.Contains(locale, "utf")
}

// ToPlain redraws the graphs in a text with PlainBars.
func ToPlain(text string) string {
	for i, bar := range []rune(Bars) {
		text = strings.ReplaceAll(text, string(bar), PlainBars[i:i+1])
	}
	return text
}
