package top

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"strings"
	"time"

	"github.com/rdmastat/rdmastat/internal/health"
	"github.com/rdmastat/rdmastat/internal/host/text"
)

// Print writes count tables, or for 0 goes on until ctx or the recording ends. The first poll
// has no rates and gives no table, unless it is a recording's only one.
func Print(ctx context.Context, w io.Writer, src Source, count int) error {
	var writeErr error
	err := src.run(ctx, func(f *frame) bool {
		if f.number == 1 && src.Polls != 1 {
			return true
		}
		_, writeErr = io.WriteString(w, f.plain(src.label()))
		return writeErr == nil && (count == 0 || f.number <= count)
	})
	return errors.Join(err, writeErr)
}

func (f *frame) plain(label string) string {
	var b strings.Builder
	host := text.Printable(f.Host)
	if label != "" {
		host += " (" + strings.ToLower(label) + ")"
	}
	fmt.Fprintf(&b, "%s %s: %s\n", f.Time.Local().Format(time.RFC3339), host, f.summary())
	for _, line := range f.troubles() {
		fmt.Fprintln(&b, "! "+line)
	}
	for _, finding := range f.Verdict.Findings {
		if finding.Check != health.Visibility && f.hasRow(finding) {
			fmt.Fprintf(&b, "! %v %s\n", finding.Status, finding.Summary())
		}
	}
	owners := f.ownerTable()
	owners.sort(owners.column(ownersOrder), false)
	for _, t := range []*table{f.portTable(false, true), owners} {
		if len(t.rows) > 0 {
			t.write(&b)
		}
	}
	return b.String()
}

func (t *table) write(b *strings.Builder) {
	const unlimited = math.MaxInt32
	widths := t.widths(unlimited)
	for _, r := range append([]row{{cells: t.titles()}}, t.rows...) {
		var line strings.Builder
		for _, s := range t.render(r.cells, widths, unlimited) {
			line.WriteString(s.text)
		}
		fmt.Fprintln(b, strings.TrimRight(line.String(), " "))
	}
	b.WriteByte('\n')
}
