package doctor

import (
	"fmt"
	"io"
	"strings"

	"github.com/rdmastat/rdmastat/internal/host/text"
	"github.com/rdmastat/rdmastat/internal/node"
)

const (
	pageWidth  = 100
	labelWidth = len(node.CodeOtherNetns) + 2
)

// page lays out the text. All of it passes [text.Printable].
type page struct{ out strings.Builder }

func (p *page) heading(title string) {
	p.out.WriteByte('\n')
	p.line(0, title)
}

func (p *page) line(depth int, s string) {
	p.out.WriteString(strings.Repeat("  ", depth) + text.Printable(s) + "\n")
}

// item writes a label, and beside it text that is wrapped.
func (p *page) item(depth int, label, words string) {
	p.wrap(depth, fmt.Sprintf("%-*s ", labelWidth-1, label), words)
}

func (p *page) wrapped(depth int, words string) { p.wrap(depth, "", words) }

func (p *page) wrap(depth int, line, words string) {
	margin := strings.Repeat(" ", len(line))
	for word := range strings.FieldsSeq(words) {
		if len(line) > len(margin) && 2*depth+len(line)+len(word) > pageWidth {
			p.line(depth, strings.TrimRight(line, " "))
			line = margin
		}
		line += word + " "
	}
	p.line(depth, strings.TrimRight(line, " "))
}

func (p *page) gaps(depth int, gaps []node.Gap) {
	for _, g := range gaps {
		p.item(depth, string(g.Code), g.Error())
		if g.Remedy != "" {
			p.item(depth, "  remedy", g.Remedy)
		}
	}
}

func (p *page) entries(entries []entry) {
	for _, e := range entries {
		p.gaps(1, []node.Gap{e.Gap})
	}
}

func (p *page) filtered(what, remedy string) {
	p.gaps(2, []node.Gap{{Code: node.CodeFiltered, What: what, Remedy: remedy}})
}

func (p *page) flush(w io.Writer) error {
	_, err := io.WriteString(w, p.out.String())
	return err
}
