package grafana

import (
	"maps"
	"slices"
	"strings"
	"time"
)

// Row is a row of a list, or a graph's values for one time and set of tags.
type Row struct {
	Time time.Time
	// Cells are the tags and values that are not empty. Numbers have 10 digits, which hides the
	// rounding of a mean.
	Cells map[string]string
}

// Spell gives each row's cells in the given columns, sorted and without repeats. With no
// columns, it gives all cells with their names.
func Spell(rows []Row, columns ...string) []string {
	var lines []string
	for _, row := range rows {
		var cells []string
		for _, name := range columns {
			if cell, ok := row.Cells[name]; ok {
				cells = append(cells, cell)
			}
		}
		if len(columns) == 0 {
			for _, name := range slices.Sorted(maps.Keys(row.Cells)) {
				cells = append(cells, name+"="+row.Cells[name])
			}
		}
		lines = append(lines, strings.Join(cells, " "))
	}
	slices.Sort(lines)
	return slices.Compact(lines)
}

// At keeps a graph's rows of one time.
func At(rows []Row, step time.Time) []Row {
	return slices.DeleteFunc(slices.Clone(rows), func(r Row) bool { return !r.Time.Equal(step) })
}
