package doctor

import (
	"io"
	"strings"

	"github.com/rdmastat/rdmastat/internal/snapshot"
)

const (
	pageWidth  = 100
	labelWidth = len(anotherNetns) + 2
)

// page lays out the text. All of it passes [snapshot.Printable].
type page struct{ text strings.Builder }

func (p *page) heading(title string) {
	p.text.WriteByte('\n')
	p.line(0, title)
}

func (p *page) line(depth int, text string) {
	p.text.WriteString(strings.Repeat("  ", depth) + snapshot.Printable(text) + "\n")
}

// item writes a label, and beside it text that is folded between words.
func (p *page) item(depth int, label, text string) {
	margin := strings.Repeat(" ", labelWidth)
	line := (label + margin)[:labelWidth]
	for word := range strings.FieldsSeq(text) {
		if len(line) > labelWidth && 2*depth+len(line)+len(word) > pageWidth {
			p.line(depth, strings.TrimRight(line, " "))
			line = margin
		}
		line += word + " "
	}
	p.line(depth, strings.TrimRight(line, " "))
}

func (p *page) gaps(depth int, gaps []gap) {
	for _, g := range gaps {
		p.item(depth, string(g.reason), g.what)
		if g.remedy != "" {
			p.item(depth, "  remedy", g.remedy)
		}
	}
}

func (p *page) flush(w io.Writer) error {
	_, err := io.WriteString(w, p.text.String())
	return err
}
