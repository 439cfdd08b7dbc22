package top

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/clipperhouse/displaywidth"

	"github.com/rdmastat/rdmastat/internal/cli/figure"
	"github.com/rdmastat/rdmastat/internal/host/text"
)

// tone says how text stands out. The screen chooses the colours.
type tone uint8

const (
	normal tone = iota
	faint
	good
	warning
	alarm
	paused
	received
	sent
	heading
	banner
)

// span is text in one tone.
type span struct {
	text string
	tone tone
}

type columnKind uint8

const (
	textColumn columnKind = iota // cut if there is no room
	stateColumn
	numberColumn
	graphColumn // takes the room that is left
)

type column struct {
	title string
	kind  columnKind
}

type cell struct {
	span
	value  float64   // orders numbers and states
	shares []float64 // of a graph
}

type row struct {
	// key finds the row again in the next frame, and words is what a filter searches.
	key, words string
	cells      []cell
}

type table struct {
	columns []column
	rows    []row
}

// textCell is the one way by which the host's words enter a table.
func textCell(s string) cell {
	if s == "" {
		return cell{span: span{figure.Dash, faint}}
	}
	return cell{span: span{text: text.Printable(s)}}
}

func number(v float64, format func(float64) string) cell {
	if math.IsNaN(v) {
		return cell{span: span{figure.Dash, faint}, value: v}
	}
	return cell{span: span{text: format(v)}, value: v}
}

// ifRising gives a cell a tone unless its number is 0 or missing.
func (c cell) ifRising(t tone) cell {
	if c.value > 0 {
		c.tone = t
	}
	return c
}

func (t *table) filter(pattern string) {
	wanted := strings.Fields(strings.ToLower(pattern))
	t.rows = slices.DeleteFunc(t.rows, func(r row) bool {
		words := strings.ToLower(text.Printable(r.words))
		return slices.ContainsFunc(wanted, func(word string) bool { return !strings.Contains(words, word) })
	})
}

// sort puts names in rising order and numbers in falling order, or the reverse. What is missing
// comes last either way.
func (t *table) sort(by int, reversed bool) {
	slices.SortStableFunc(t.rows, func(a, b row) int {
		x, y := a.cells[by], b.cells[by]
		order := cmp.Compare(y.value, x.value) // which takes NaN for the least
		if t.columns[by].kind == textColumn {
			order = text.CompareNames(x.text, y.text)
		}
		if reversed && !math.IsNaN(x.value+y.value) {
			return -order
		}
		return order
	})
}

// drop removes the columns with these titles.
func (t *table) drop(titles ...string) {
	for i := len(t.columns) - 1; i >= 0; i-- {
		if slices.Contains(titles, t.columns[i].title) {
			t.columns = slices.Delete(t.columns, i, i+1)
			for j := range t.rows {
				t.rows[j].cells = slices.Delete(t.rows[j].cells, i, i+1)
			}
		}
	}
}

// need is the width of a column that is not cut, and the least of a graph.
func (t *table) need(column int) int {
	const (
		numberWidth = 5 // as of short, so that columns stay in place
		leastGraph  = 4
	)
	width := len(t.columns[column].title)
	switch t.columns[column].kind {
	case numberColumn:
		width = max(width, numberWidth)
	case graphColumn:
		width = leastGraph
	}
	for _, r := range t.rows {
		width = max(width, displaywidth.String(r.cells[column].text))
	}
	return width
}

// fits reports whether a line has room for all columns, with only long names cut.
func (t *table) fits(line int) bool {
	const longName = 12
	for i := range t.columns {
		line -= min(t.need(i), longName) + 1
	}
	return line+1 >= 0
}

// widths fits the columns, with a space between them, into a line.
func (t *table) widths(line int) []int {
	const leastText = 7
	widths, spare := make([]int, len(t.columns)), line+1
	var graphs []int
	for i, c := range t.columns {
		widths[i] = t.need(i)
		if c.kind == graphColumn {
			graphs = append(graphs, i)
		}
		spare -= widths[i] + 1
	}
	for ; spare < 0; spare++ {
		widest, most := -1, leastText
		for i, c := range t.columns {
			if c.kind == textColumn && widths[i] > most {
				widest, most = i, widths[i]
			}
		}
		if widest < 0 {
			break
		}
		widths[widest]--
	}
	for _, i := range graphs {
		widths[i] = min(widths[i]+max(spare, 0)/len(graphs), historyLen)
	}
	return widths
}

func (t *table) titles() []cell {
	cells := make([]cell, len(t.columns))
	for i, c := range t.columns {
		cells[i].span = span{c.title, heading}
	}
	return cells
}

// render gives a span for each cell that fits the line whole: a number that is cut reads as another.
func (t *table) render(cells []cell, widths []int, line int) (spans []span) {
	for i, c := range cells {
		if line -= widths[i]; line < 0 {
			break
		}
		line--
		s := shorten(c.text, widths[i])
		if c.shares != nil {
			s = figure.Graph(c.shares, widths[i])
		}
		padding := strings.Repeat(" ", max(0, widths[i]-displaywidth.String(s)))
		if t.columns[i].kind == numberColumn {
			s, padding = padding+s, ""
		}
		spans = append(spans, span{s + padding + " ", c.tone})
	}
	return spans
}

// shorten cuts from the middle, since names differ at their ends.
func shorten(s string, width int) string {
	if displaywidth.String(s) <= width {
		return s
	}
	head := displaywidth.TruncateString(s, (width-1)/2, "") + "~"
	room, tail := width-displaywidth.String(head), []rune(s)
	for len(tail) > 0 && displaywidth.String(string(tail)) > room {
		tail = tail[1:]
	}
	return head + string(tail)
}

// column finds a column by its title, or else gives the first.
func (t *table) column(title string) int {
	return max(0, slices.IndexFunc(t.columns, func(c column) bool { return c.title == title }))
}
