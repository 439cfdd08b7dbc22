package top

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/rdmastat/rdmastat/internal/health"
	"github.com/rdmastat/rdmastat/internal/host/text"
	"github.com/rdmastat/rdmastat/internal/node"
)

// Print writes count tables, or for 0 goes on until ctx or the recording ends. The first poll
// has no rates and gives no table, unless it is a recording's only one.
func Print(ctx context.Context, w io.Writer, src Source, count int) error {
	return src.each(ctx, count, func(f *frame) error {
		_, err := io.WriteString(w, f.plain(src.label()))
		return err
	})
}

// PrintOverview writes the verdict and the ports once, for a terminal of the given width.
func PrintOverview(ctx context.Context, w io.Writer, src Source, width int) error {
	return src.each(ctx, 1, func(f *frame) error {
		var b strings.Builder
		report := health.NewReport(f.Frame)
		report.Findings = slices.DeleteFunc(slices.Clone(report.Findings), func(f node.Finding) bool {
			return f.Status == node.OK
		})
		_ = report.WriteText(&b) // a Builder takes all
		f.writeLowRails(&b)
		b.WriteByte('\n')
		if len(f.ports) > 0 {
			f.fittedPortTable(false, width).write(&b)
		}
		_, err := io.WriteString(w, b.String())
		return err
	})
}

// each passes on the frames that have rates, as [Print] says.
func (s Source) each(ctx context.Context, count int, write func(*frame) error) error {
	var writeErr error
	err := s.run(ctx, func(f *frame) bool {
		if f.number == 1 && s.Polls != 1 {
			return true
		}
		writeErr = write(f)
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
	f.writeLowRails(&b)
	owners := f.ownerTable()
	owners.sort(owners.column(ownersOrder), false)
	for _, t := range []*table{f.portTable(false, true), owners} {
		if len(t.rows) > 0 {
			t.write(&b)
		}
	}
	return b.String()
}

func (f *frame) writeLowRails(b *strings.Builder) {
	for _, p := range f.ports {
		if p.low != nil {
			fmt.Fprintf(b, "! %s: %v\n", text.Printable(p.Name()), p.low)
		}
	}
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
