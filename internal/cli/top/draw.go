package top

import (
	"fmt"
	"strings"
	"time"

	"github.com/rdmastat/rdmastat/internal/host/text"
)

const helpText = `Keys
  Up Down j k, PgUp PgDn, Home End   move      Tab    ports or owners
  Enter    a port's counters, cable and bus    Esc    clear the filter, go back
  s S      sort by the next, previous column   r      reverse the order
  /        filter by name, state, user, job    p      pause, and go on
  ?        this help                           q      quit
Ports
  STATE          coloured by health; * it has flapped; low: it carries far
                 less than its siblings
  RXb/s TXb/s    bits per second, with a graph of one bar a poll, up to the
                 link's speed; without bytes it shows packets, up to their peak
  RXp/s TXp/s    packets per second      RXPK TXPK   peak bits per second
  ERR/s          damaged, dropped and lost packets, and link errors
  CNG/s          congestion: CNPs, ECN marks, receiver not ready
  WAIT/s         ticks in which the port had data and could not send it
  PAU% PAU/s     time paused, on the worst priority and direction; pause frames
  -              the driver does not count this, or there is no rate yet
  sat            a counter is stuck at its maximum, so new events do not show
Owners
  RATE           bits or packets per second, both ways; <= is an upper bound
  QP QPERR CQ MR queue pairs, those in ERR, completion queues, memory regions
  MEMORY         registered memory      [name]   a kernel module`

// line is one row of the screen.
type line struct {
	spans    []span
	selected bool
}

func say(t tone, text string) line { return line{spans: []span{{text, t}}} }

// lines lays out the whole screen.
func (v *view) lines(width, height int) []line {
	if v.shown == nil {
		return []line{say(normal, "rdmastat top: reading the devices; q quits")}
	}
	v.refresh(width)
	lines := []line{v.title()}
	room := height - 2
	if troubles := v.shown.troubles(); len(troubles) > 0 && !v.help {
		if len(troubles) > 1 {
			troubles[0] = fmt.Sprintf("1 of %d problems: %s", len(troubles), troubles[0])
		}
		lines, room = append(lines, say(alarm, troubles[0])), room-1
	}
	switch {
	case v.help:
		for text := range strings.SplitSeq(helpText, "\n") {
			lines = append(lines, say(normal, text))
		}
	case v.opened != "":
		lines = append(lines, v.story(v.opened))
		lines = append(lines, v.paneLines(&v.counters, "Counters", width, room-1)...)
	default:
		lines = append(lines, v.overview(width, room)...)
	}
	lines = append(lines, make([]line, max(0, height-len(lines)))...)
	return append(lines[:max(0, height-1)], v.footer())
}

// overview gives the ports the room that they need, less a third for the owners if they need it.
func (v *view) overview(width, room int) []line {
	const frame = 2 // a pane's caption and titles
	room--          // for the story
	ownersNeed := frame + max(len(v.owners.rows), 1)
	forPorts := min(frame+max(len(v.ports.rows), 1), room-min(ownersNeed, max(room/3, frame+1)))
	lines := v.paneLines(&v.ports, "Ports", width, forPorts)
	verdict := v.shown.Verdict.Status
	lines[0].spans = append(lines[0].spans, span{verdict.String(), toneOfStatus(verdict)},
		span{"  " + v.shown.summary(), normal})
	lines = append(lines, v.story(v.ports.current()))
	return append(lines, v.paneLines(&v.owners, "Owners", width, room-forPorts)...)
}

func (v *view) paneLines(p *pane, name string, width, height int) []line {
	p.scroll(height - 2)
	widths := p.widths(width)
	caption := line{spans: []span{{name, heading}, {" " + p.position() + "   ", faint}}}
	lines := []line{caption, {spans: p.render(p.titles(), widths, width)}}
	for i, r := range p.visible() {
		lines = append(lines, line{p.render(r.cells, widths, width), p == v.focus && p.first+i == p.cursor})
	}
	switch {
	case len(p.rows) > 0:
	case *v.activeFilter() != "":
		lines = append(lines, say(faint, "nothing matches the filter"))
	default:
		lines = append(lines, say(faint, "none to be seen"))
	}
	return lines
}

func (v *view) story(name string) line {
	if p := v.shown.port(name); p != nil {
		return line{spans: p.story()}
	}
	if name == "" {
		return line{}
	}
	return say(alarm, text.Printable(name)+" has gone")
}

// title puts the labels before the host's name, which may be long enough to push them off.
func (v *view) title() line {
	spans := []span{{"rdmastat top", heading}}
	add := func(t tone, text string) {
		if text != "" {
			spans = append(spans, span{"  ", normal}, span{text, t})
		}
	}
	add(banner, v.source.label())
	if v.paused {
		add(banner, "PAUSED")
	} else if v.ended {
		add(banner, "ENDED")
	}
	add(normal, v.shown.Time.Local().Format(time.TimeOnly))
	if v.source.Polls > 0 {
		add(normal, fmt.Sprintf("%d/%d", v.shown.number, v.source.Polls))
	}
	add(heading, text.Printable(v.shown.Host))
	return line{spans: spans}
}

func (v *view) footer() line {
	filter := text.Printable(*v.activeFilter())
	switch {
	case v.help:
		return say(faint, "Any key goes back.")
	case v.typing:
		return line{
			spans: []span{{"Filter: ", heading}, {filter, normal}, {"_", heading}, {"   Enter keeps it, Esc clears it", faint}},
		}
	case filter != "":
		return line{
			spans: []span{{"Filter: ", heading}, {filter, warning}, {"   Esc clears it  / edit  ? help  q quit", faint}},
		}
	case v.opened != "":
		return say(faint, "Esc back  s sort  r reverse  / filter  p pause  ? help  q quit")
	}
	return say(faint, "Enter counters  Tab pane  s sort  r reverse  / filter  p pause  ? help  q quit")
}
