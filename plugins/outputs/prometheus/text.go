package prometheus

import (
	"bufio"
	"io"
	"strconv"
	"strings"

	"github.com/rdmastat/rdmastat/pkg/metric"
)

// contentType names the text format, which every scraper takes whatever else it would prefer.
// Prometheus's own encoder would link protobuf, and so cost each node 1.5 MB.
const contentType = "text/plain; version=0.0.4; charset=utf-8"

var (
	helpEscaper  = strings.NewReplacer(`\`, `\\`, "\n", `\n`)
	valueEscaper = strings.NewReplacer(`\`, `\\`, "\n", `\n`, `"`, `\"`)
)

// spellLabels returns what stands between a series' name and its value.
func spellLabels(labels []metric.Tag) string {
	if len(labels) == 0 {
		return " "
	}
	pairs := make([]string, len(labels))
	for i, l := range labels {
		pairs[i] = l.Key + `="` + valueEscaper.Replace(l.Value) + `"`
	}
	return "{" + strings.Join(pairs, ",") + "} "
}

// spellHeader returns the two lines that begin a family.
func spellHeader(name, help string, kind metric.Kind) string {
	kindName := "gauge"
	if kind == metric.Counter {
		kindName = "counter"
	}
	return "# HELP " + name + " " + helpEscaper.Replace(help) + "\n# TYPE " + name + " " + kindName + "\n"
}

// textWriter writes families to memory, which does not fail.
type textWriter struct {
	buffer bufio.Writer
	line   []byte
}

func (t *textWriter) write(to io.Writer, families []*family) {
	w := &t.buffer
	w.Reset(to)
	for _, f := range families {
		_, _ = w.WriteString(f.first.header)
		for _, s := range f.series {
			t.line = append(append(t.line[:0], f.first.name...), s.labels.text...)
			t.line = append(strconv.AppendFloat(t.line, s.value, 'g', -1, 64), '\n')
			_, _ = w.Write(t.line)
		}
	}
	_ = w.Flush()
	w.Reset(nil)
}
