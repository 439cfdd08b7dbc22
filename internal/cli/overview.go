package cli

import (
	"cmp"
	"fmt"
	"os"
	"strings"
	"time"

	"golang.org/x/term"

	"github.com/rdmastat/rdmastat/internal/cli/top"
	"github.com/rdmastat/rdmastat/internal/health"
	"github.com/rdmastat/rdmastat/internal/monitor"
)

// terminalWidth is 0 unless standard output is a terminal.
func terminalWidth() int {
	width, _, err := term.GetSize(int(os.Stdout.Fd()))
	if err != nil {
		return 0
	}
	return cmp.Or(width, 80) // a serial console tells none
}

// runOverview is for a person who has typed the program's name alone.
func runOverview() int {
	from := sourceFlags{view: true}
	if status, done := from.inChild(); done {
		return status
	}
	ctx, stop := untilSignal()
	defer stop()
	src, err := from.open()
	if err != nil {
		return fail(exitUsage, err)
	}
	m, err := src.newJudgedViewer(health.Options{Check: true}, monitor.Options{Unabridged: true, Brief: true})
	if err != nil {
		return fail(exitUsage, err)
	}
	defer m.Close()
	if err := top.PrintOverview(ctx, os.Stdout, src.topSource(m, time.Second), terminalWidth()); err != nil {
		return fail(exitIncomplete, err)
	}
	return printText(nextCommands())
}

func nextCommands() string {
	var b strings.Builder
	b.WriteString("Try next:\n")
	line := func(args, summary string) { fmt.Fprintf(&b, "  rdmastat %-7s %s\n", args, summary) }
	for _, c := range commands() {
		line(c.name, c.summary)
	}
	line("-once", "print one poll of metrics; with -demo, from a recording")
	line("-h", "list the flags, such as -config to ship metrics")
	return b.String()
}
