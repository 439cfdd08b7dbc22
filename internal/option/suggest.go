package option

import (
	"fmt"
	"slices"
	"strings"
)

// Suggest proposes the known name nearest to a wrong one, or lists them all if none is near.
func Suggest(wrong string, known []string) string {
	known = slices.Sorted(slices.Values(known))
	best, bestDistance := "", len(wrong)/3+2
	for _, name := range known {
		if len(wrong) > 2*len(name)+2 { // too far, however long it is
			continue
		}
		d := distance(strings.ToLower(wrong), strings.ToLower(name))
		if d < bestDistance {
			best, bestDistance = name, d
		}
	}
	switch {
	case best != "":
		return fmt.Sprintf("did you mean %q?", best)
	case len(known) == 0:
		return "remove it"
	default:
		return "choose from " + strings.Join(known, ", ")
	}
}

// distance is the Levenshtein distance.
func distance(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0] = i + 1
		for j := range len(b) {
			replace := diagonal
			if a[i] != b[j] {
				replace++
			}
			diagonal = row[j+1]
			row[j+1] = min(replace, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}
