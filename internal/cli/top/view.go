package top

import (
	"math"
	"unicode/utf8"

	"github.com/gdamore/tcell/v3"
)

const (
	// wideScreen is the width from which the ports get more columns.
	wideScreen = 120
	maxFilter  = 64
)

// view is the state of the screen, which keys change.
type view struct {
	source Source
	// shown stays behind latest during a pause. Both are nil until the first poll ends.
	shown, latest *frame
	paused, ended bool

	ports, owners, counters pane
	focus                   *pane
	// opened names the port whose counters show, if any do.
	opened string
	help   bool

	filter, counterFilter string
	typing                bool
}

func newView(src Source) *view {
	v := &view{source: src}
	v.ports.sortBy, v.owners.sortBy, v.counters.sortBy = "PORT", ownersOrder, "SOURCE"
	v.focus = &v.ports
	return v
}

func (v *view) take(f *frame) {
	v.latest = f
	if !v.paused || v.shown == nil {
		v.shown = f
	}
}

// refresh fills the panes from the frame that shows.
func (v *view) refresh(width int) {
	v.ports.load(v.shown.fittedPortTable(true, width), v.filter)
	v.owners.load(v.shown.ownerTable(), v.filter)
	v.counters.load(counterTable(v.shown.port(v.opened)), v.counterFilter)
}

func (v *view) activeFilter() *string {
	if v.opened != "" {
		return &v.counterFilter
	}
	return &v.filter
}

// press handles a key, and reports whether to go on.
func (v *view) press(key *tcell.EventKey) bool {
	switch {
	case key.Key() == tcell.KeyCtrlC, !v.typing && key.Key() == tcell.KeyRune && key.Str() == "q":
		return false
	case v.shown == nil:
	case v.help:
		v.help = false
	case v.typing:
		v.edit(key)
	case key.Key() == tcell.KeyRune:
		v.command(key.Str())
	default:
		v.navigate(key.Key())
	}
	return true
}

func (v *view) edit(key *tcell.EventKey) {
	switch filter := v.activeFilter(); key.Key() {
	case tcell.KeyEnter:
		v.typing = false
	case tcell.KeyEscape:
		v.typing, *filter = false, ""
	case tcell.KeyBackspace:
		_, last := utf8.DecodeLastRuneInString(*filter)
		*filter = (*filter)[:len(*filter)-last]
	case tcell.KeyRune:
		if len(*filter) < maxFilter {
			*filter += key.Str()
		}
	}
}

func (v *view) command(letter string) {
	switch letter {
	case "?", "h":
		v.help = true
	case "/":
		v.typing = true
	case "s", ">":
		v.focus.sortByNext(1)
	case "S", "<":
		v.focus.sortByNext(-1)
	case "r":
		v.focus.reverse()
	case "p", " ":
		v.paused = !v.paused
		v.take(v.latest)
	case "j":
		v.navigate(tcell.KeyDown)
	case "k":
		v.navigate(tcell.KeyUp)
	case "g":
		v.navigate(tcell.KeyHome)
	case "G":
		v.navigate(tcell.KeyEnd)
	}
}

func (v *view) navigate(key tcell.Key) {
	switch key {
	case tcell.KeyDown:
		v.focus.move(1)
	case tcell.KeyUp:
		v.focus.move(-1)
	case tcell.KeyPgDn:
		v.focus.move(v.focus.height)
	case tcell.KeyPgUp:
		v.focus.move(-v.focus.height)
	case tcell.KeyHome:
		v.focus.move(math.MinInt32)
	case tcell.KeyEnd:
		v.focus.move(math.MaxInt32)
	case tcell.KeyF1:
		v.help = true
	case tcell.KeyTab, tcell.KeyBacktab:
		switch v.focus {
		case &v.ports:
			v.focus = &v.owners
		case &v.owners:
			v.focus = &v.ports
		}
	case tcell.KeyEnter:
		if v.opened != "" {
			v.back()
		} else if v.focus == &v.ports && v.ports.current() != "" {
			v.opened, v.focus = v.ports.current(), &v.counters
		}
	case tcell.KeyEscape:
		if filter := v.activeFilter(); *filter != "" {
			*filter = ""
		} else if v.opened != "" {
			v.back()
		}
	}
}

func (v *view) back() { v.opened, v.focus = "", &v.ports }
