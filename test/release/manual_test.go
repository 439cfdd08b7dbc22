//go:build linux

package release

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/rdmastat/rdmastat/internal/testing/testenv"
)

var (
	quotedName  = regexp.MustCompile("`(\\w+)`")
	heading     = regexp.MustCompile(`^(rdma_\w+)\s+(Counters|Gauges)\b`)
	furtherTags = regexp.MustCompile(`Further tags: .*`)
	fieldRow    = regexp.MustCompile("(?m)^\\| `(\\w+)` \\| ([^|]*) \\|")
)

// The manual's tables are generated from what the program declares, so they stand in for the
// names that no recording gives.
func TestManualKeepsItsNamesAndTypes(t *testing.T) {
	today := facts{}
	for section := range strings.SplitSeq(manual(t), "\n### ") {
		match := heading.FindStringSubmatch(section)
		if match == nil {
			continue
		}
		measurement, kind := match[1], match[2]
		today.add(kind, measurement)
		today.add(measurement+" tag", captures(quotedName, furtherTags.FindString(section))...)
		for _, row := range fieldRow.FindAllStringSubmatch(section, -1) {
			today.add(measurement+" "+typeOfUnit(row[2]), row[1])
		}
	}
	forEachRelease(t, func(t *testing.T, b baseline) { b.hold(t, "manual.txt", today) })
}

func manual(t *testing.T) string {
	page := filepath.Join(sourceTree(t), "docs", "reference", "metrics.md")
	if _, err := os.Stat(page); err != nil && capturing() {
		page = filepath.Join(sourceTree(t), "docs", "metrics.md") // up to 612f816
	}
	return testenv.Read(t, page)
}

func typeOfUnit(unit string) string {
	switch {
	case unit == "text":
		return "string"
	case strings.HasPrefix(unit, "float"):
		return "float64"
	default:
		return "int64"
	}
}

// captures returns the first group of each match.
func captures(pattern *regexp.Regexp, text string) (groups []string) {
	for _, match := range pattern.FindAllStringSubmatch(text, -1) {
		groups = append(groups, match[1])
	}
	return groups
}
