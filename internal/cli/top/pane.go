package top

import (
	"fmt"
	"slices"
)

// pane is a table that can be sorted and scrolled.
type pane struct {
	*table
	sortBy   string // a column's title
	reversed bool

	cursor, first, height int
	// chosen is the key of the row that the cursor follows. While it is empty, the cursor stays
	// at the top, where a sorted table shows what was asked for.
	chosen string
}

// load takes a new table.
func (p *pane) load(t *table, filter string) {
	p.table = t
	t.filter(filter)
	t.sort(t.column(p.sortBy), p.reversed)
	if i := slices.IndexFunc(t.rows, func(r row) bool { return r.key == p.chosen }); i >= 0 || p.chosen == "" {
		p.cursor = i
	}
	p.cursor = max(0, min(p.cursor, len(t.rows)-1))
}

// current returns the key of the row under the cursor, or "" in an empty table.
func (p *pane) current() string {
	if len(p.rows) == 0 {
		return ""
	}
	return p.rows[p.cursor].key
}

func (p *pane) move(rows int) {
	p.cursor, p.chosen = max(0, min(p.cursor+rows, len(p.rows)-1)), ""
	if p.cursor > 0 {
		p.chosen = p.current()
	}
}

// sortByNext steps to the column on the right for 1, and on the left for -1.
func (p *pane) sortByNext(step int) {
	for i, n := p.column(p.sortBy), len(p.columns); ; {
		i = (i + step + n) % n
		if p.columns[i].kind != graphColumn {
			p.sortBy, p.reversed, p.chosen = p.columns[i].title, false, ""
			return
		}
	}
}

func (p *pane) reverse() { p.reversed, p.chosen = !p.reversed, "" }

// scroll brings the cursor into a window of the given rows.
func (p *pane) scroll(height int) {
	p.height = max(height, 0)
	p.first = max(0, min(max(p.first, p.cursor-p.height+1), p.cursor, len(p.rows)-p.height))
}

func (p *pane) visible() []row { return p.rows[p.first:min(p.first+p.height, len(p.rows))] }

// position says which rows show, and in what order.
func (p *pane) position() string {
	s := fmt.Sprint(len(p.rows))
	if shown := len(p.visible()); shown > 0 && shown < len(p.rows) {
		s = fmt.Sprintf("%d-%d of %d", p.first+1, p.first+shown, len(p.rows))
	}
	s += ", by " + p.columns[p.column(p.sortBy)].title
	if p.reversed {
		s += " reversed"
	}
	return s
}
