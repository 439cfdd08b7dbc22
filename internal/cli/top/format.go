package top

import (
	"math"
	"strconv"
	"strings"
)

const (
	dash = "-"
	// bars are the levels of a graph, and plainBars stand in for them outside UTF-8.
	bars      = "▁▂▃▄▅▆▇█"
	plainBars = "_.-=+*%#"
)

// short writes a number in five characters at most, with three digits and an SI prefix.
func short(v float64) string { return scaled(v, 1000, []string{"", "k", "M", "G", "T", "P", "E"}) }

func size(bytes float64) string {
	return scaled(bytes, 1024, []string{"B", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei"})
}

func scaled(v, step float64, prefixes []string) string {
	if math.IsNaN(v) {
		return dash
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

// graph draws the latest shares of 1 that fit, with a blank where there was no rate. The lowest
// bar is kept for no traffic at all.
func graph(shares []float64, width int) string {
	levels := []rune(bars)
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
