package kmsg

import (
	"cmp"
	"slices"
	"strings"

	"github.com/rdmastat/rdmastat/internal/host/vendors"
	"github.com/rdmastat/rdmastat/internal/node"
	"github.com/rdmastat/rdmastat/pkg/kernel"
)

const (
	// maxLines of one kind are kept apart in a poll. More are a flood.
	maxLines = 8
	maxText  = 256
)

// kind is what the lines of a flood share.
type kind struct {
	source
	reason vendors.Reason
	effect vendors.Effect
}

type line struct {
	kind
	node.KernelLine
}

// batch is what one poll read.
type batch struct {
	from uint64
	kernel.LogSpan
	byKind map[kind][]node.KernelLine
}

// add sums a flood as it comes. Its first line stays apart, since that is often the cause of the rest.
func (b *batch) add(r kernel.LogRecord) (wanted bool) {
	about, pattern, found := match(r)
	if !found {
		return false
	}
	if b.byKind == nil {
		b.byKind = map[kind][]node.KernelLine{}
	}
	k := kind{about, pattern.Reason, pattern.Effect}
	b.byKind[k] = append(b.byKind[k], node.KernelLine{
		Sequence: r.Sequence, Time: r.Time, Since: r.Time, Reason: string(k.reason), Fatal: k.effect == vendors.Fatal,
		Count: 1, Text: r.Text,
	})
	if lines := b.byKind[k]; len(lines) > maxLines {
		b.byKind[k] = sumSecond(lines)
	}
	return true
}

// sumSecond makes one line of the second and the third.
func sumSecond(lines []node.KernelLine) []node.KernelLine {
	lines[2].Since, lines[2].Count = lines[1].Since, lines[1].Count+lines[2].Count
	return slices.Delete(lines, 1, 2)
}

// lines gives two for a flood. In a process's first poll the latest stay apart too, since only they may
// be new to the history.
func (b *batch) lines() (all []line) {
	for k, lines := range b.byKind {
		for b.from > 0 && len(lines) > 2 && lines[1].Count > 1 {
			lines = sumSecond(lines)
		}
		for _, l := range lines {
			l.PCIAddress, l.Text = printable(k.address), printable(l.Text)
			all = append(all, line{k, l})
		}
	}
	slices.SortFunc(all, func(a, b line) int { return cmp.Compare(a.Sequence, b.Sequence) })
	return all
}

// printable is for a recording's text. The kernel escapes its own.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if r < ' ' || r > '~' {
			return '?'
		}
		return r
	}, text[:min(len(text), maxText)])
}
