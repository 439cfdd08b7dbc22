package top

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/rdmastat/rdmastat/internal/cli/figure"
	"github.com/rdmastat/rdmastat/internal/health"
	"github.com/rdmastat/rdmastat/internal/host/text"
	"github.com/rdmastat/rdmastat/internal/node"
	"github.com/rdmastat/rdmastat/pkg/metric"
)

// This file says what the tables hold.

func (f *frame) portTable(graphs, wide bool) *table {
	t := &table{}
	for _, p := range f.ports {
		words := []string{
			p.Name(), p.Netdev, p.Device.Driver, p.Device.Protocol, p.LinkLayer,
			string(p.State), string(p.PhysState), p.state().text,
		}
		t.rows = append(t.rows, row{key: p.Name(), words: strings.Join(words, " ")})
	}
	add := func(title string, kind columnKind, of func(*port) cell) {
		t.columns = append(t.columns, column{title, kind})
		for i, p := range f.ports {
			t.rows[i].cells = append(t.rows[i].cells, of(p))
		}
	}
	add("PORT", textColumn, func(p *port) cell { return textCell(p.Name()) })
	if wide {
		add("NETDEV", textColumn, func(p *port) cell { return textCell(p.Netdev) })
	}
	add("STATE", stateColumn, (*port).state)
	add("SPEED", numberColumn, (*port).speed)
	addTraffic := func(title string, direction, peak metric.Meaning) {
		if graphs && (wide || !f.Reads(peak)) { // 80 columns do not hold both
			add(graphTitle, graphColumn, func(p *port) cell { return p.graph(direction) })
		}
		add(title+"b/s", numberColumn, func(p *port) cell { return number(8*p.rate(direction), figure.Short) })
		if f.Reads(peak) {
			add(title+"PK", numberColumn, func(p *port) cell { return number(8*orNaN(p.Gauge(peak)), figure.Short) })
		}
		if wide {
			add(title+"%", numberColumn, func(p *port) cell {
				return number(math.Round(100*orNaN(p.Utilization(p.PerSecond(direction)))), figure.Short)
			})
		}
	}
	addTraffic("RX", metric.BytesIn, metric.PeakBytesIn)
	addTraffic("TX", metric.BytesOut, metric.PeakBytesOut)
	add("RXp/s", numberColumn, func(p *port) cell { return number(p.rate(metric.PacketsIn), figure.Short) })
	add("TXp/s", numberColumn, func(p *port) cell { return number(p.rate(metric.PacketsOut), figure.Short) })
	add("ERR/s", numberColumn, func(p *port) cell { return p.symptomCell(isError, alarm) })
	add("CNG/s", numberColumn, func(p *port) cell { return p.symptomCell(isCongestion, warning) })
	add("PAU/s", numberColumn, func(p *port) cell { return p.symptomCell(isPauseFrame, paused) })
	add("WAIT/s", numberColumn, func(p *port) cell { return p.symptomCell(isWait, warning) })
	add("PAU%", numberColumn, func(p *port) cell {
		return number(p.pausedShare(metric.PeerPauseTime, metric.OwnPauseTime), percent).ifRising(paused)
	})
	return t
}

// fittedPortTable leaves out the columns that no port counts. Then, until it fits the width, it leaves
// out those that say the least beside the others.
func (f *frame) fittedPortTable(graphs bool, width int) *table {
	t := f.portTable(graphs, width >= wideScreen)
	anyPort := func(is func(*port) bool) bool { return slices.ContainsFunc(f.ports, is) }
	countsTime := func(p *port) bool { return p.Counts(metric.PeerPauseTime) || p.Counts(metric.OwnPauseTime) }
	if !anyPort(func(p *port) bool { return slices.ContainsFunc(p.Counters, isWait) }) {
		t.drop("WAIT/s")
	}
	if !anyPort(func(p *port) bool { return p.Counts(metric.Pauses) }) {
		t.drop("PAU/s")
	}
	if !anyPort(countsTime) {
		t.drop("PAU%")
	}
	if !t.fits(width) && !anyPort(func(p *port) bool { return p.Counts(metric.Pauses) && !countsTime(p) }) {
		t.drop("PAU/s")
	}
	if !t.fits(width) && !anyPort(func(p *port) bool { return p.unit == inPackets }) {
		t.drop("RXp/s", "TXp/s")
	}
	if !t.fits(width) {
		t.drop(graphTitle)
	}
	return t
}

const graphTitle = ""

// state ranks the port too, so that sorting by it brings trouble to the top.
func (p *port) state() cell {
	mark := ""
	if p.fails(health.Flaps) {
		mark = "*"
	}
	if p.low != nil {
		mark += " low"
	}
	ranked := func(name string, t tone, rank float64) cell {
		return cell{span: span{text.Printable(name) + mark, t}, value: rank}
	}
	switch {
	case !p.Device.Answered:
		return ranked("TIMEOUT", alarm, 4)
	case p.Device.Failing:
		return ranked("FAILING", alarm, 4)
	case p.State == "":
		return textCell("")
	case p.Role != node.Link && p.Active():
		return ranked(string(p.Role), faint, 0)
	case p.Role != node.Link:
		return ranked(string(p.Role)+" "+string(p.State), faint, 1)
	case len(p.findings) > 0 && p.findings[0].Status == node.Critical:
		return ranked(p.stateName(), alarm, 3)
	case len(p.findings) > 0 || p.low != nil:
		return ranked(p.stateName(), warning, 2)
	case p.Active():
		return ranked(p.stateName(), good, 0)
	}
	return ranked(p.stateName(), faint, 1)
}

func (p *port) stateName() string {
	switch {
	case p.Active() && p.BondStatus != nil && len(p.BondStatus.Down()) > 0:
		members := len(p.BondStatus.Members)
		return fmt.Sprintf("%s %d/%d", p.State, members-len(p.BondStatus.Down()), members)
	case !p.Active() && (p.PhysState == node.PhysDisabled || p.PhysState == node.PhysPolling):
		return string(p.PhysState)
	}
	return string(p.State)
}

func (p *port) speed() cell {
	if p.Rate == 0 {
		return number(math.NaN(), figure.Short)
	}
	return number(p.Rate, figure.Short)
}

func (p *port) graph(direction metric.Meaning) cell {
	rx, tx := p.graphs()
	if direction == metric.BytesIn {
		return cell{span: span{tone: received}, shares: rx}
	}
	return cell{span: span{tone: sent}, shares: tx}
}

func (p *port) symptomCell(is symptom, t tone) cell {
	perSecond, hidden := p.sum(is)
	c := number(perSecond, figure.Short).ifRising(t)
	if hidden {
		c.span = span{"sat", p.saturationTone()}
	}
	return c
}

func toneOf(m metric.Meaning) tone {
	switch {
	case m == metric.Errors || isFlap(m):
		return alarm
	case m == metric.Congestion:
		return warning
	case m == metric.Pauses || m == metric.PeerPauseTime || m == metric.OwnPauseTime:
		return paused
	}
	return normal
}

// counterTable lists a port's raw counters, those of rdma_traffic, and its slow readings. The port may be nil.
func counterTable(p *port) *table {
	t := &table{columns: []column{
		{"SOURCE", textColumn}, {"COUNTER", textColumn}, {"VALUE", numberColumn}, {"PER SECOND", numberColumn},
	}}
	if p == nil {
		return t
	}
	for _, c := range p.counters() {
		source := text.Join(" ", strings.TrimPrefix(c.Measurement, "rdma_"), c.Netdev)
		value := cell{span: span{text: strconv.FormatInt(c.Value, 10)}, value: float64(c.Value)}
		perSecond := number(orNaN(c.PerSecond), figure.Short).ifRising(toneOf(c.Meaning))
		if c.Saturated {
			perSecond.span = span{"saturated", p.saturationTone()}
		}
		key := source + " " + c.String()
		cells := []cell{textCell(source), textCell(c.String()), value, perSecond}
		t.rows = append(t.rows, row{key: key, words: key, cells: cells})
	}
	t.rows = append(t.rows, p.detailRows()...)
	return t
}

func (f *frame) port(name string) *port {
	for _, p := range f.ports {
		if p.Name() == name {
			return p
		}
	}
	return nil
}

// story says what lies behind a port's row, with the worst first.
func (p *port) story() []span {
	var spans []span
	tell := func(t tone, format string, args ...any) {
		spans = append(spans, span{text.Printable(fmt.Sprintf(format, args...)) + "  ", t})
	}
	tell(normal, "%s:", p.Name())
	counters := p.counters()
	tellRising := func(m metric.Meaning) {
		for _, c := range counters {
			if c.Meaning == m && c.PerSecond.Value > 0 {
				tell(toneOf(m), "%v %s/s", c, figure.Short(c.PerSecond.Value))
			}
		}
	}
	tellRising(metric.Errors)
	for _, finding := range p.findings {
		if finding.Check != health.Errors || p.PerSecond(metric.Errors).Value == 0 {
			spans = append(spans, span{finding.Message + "  ", toneOfStatus(finding.Status)})
		}
	}
	if p.low != nil {
		tell(warning, "%v", p.low)
	}
	if share := p.pausedShare(metric.PeerPauseTime); share > 0 {
		tell(paused, "paused by its switch %s%% of the time", percent(share))
	}
	if share := p.pausedShare(metric.OwnPauseTime); share > 0 {
		tell(paused, "pauses its switch %s%% of the time", percent(share))
	}
	tellRising(metric.Pauses)
	tellRising(metric.Congestion)
	if !p.fails(health.Saturated) && len(p.Saturated()) > 0 {
		tell(faint, "saturated: %s", strings.Join(p.Saturated(), ", "))
	}
	if !p.fails(health.State) && !p.Active() && p.State != "" {
		tell(normal, "%s", strings.Join(append([]string{string(p.State), string(p.PhysState)}, p.downReasons()...), ", "))
	}
	if peaks := p.peaks(); peaks != "" {
		tell(normal, "%s", peaks)
	}
	if resources := p.resources(); resources != "" {
		tell(normal, "%s", resources)
	}
	if place := p.Where.Brief(); place != "" {
		tell(normal, "%s", place)
	}
	tell(faint, "%s", text.Join(" ", p.Device.Driver, p.Device.Model, p.LinkLayer, p.Netdev))
	return spans
}

func (p *port) saturationTone() tone {
	if p.fails(health.Saturated) {
		return warning
	}
	return faint
}

// summary sums up the ports that are links.
func (f *frame) summary() string {
	var ports, active int
	rx, tx := math.NaN(), math.NaN()
	add := func(sum *float64, bytes float64) {
		if math.IsNaN(*sum) {
			*sum = 8 * bytes
		} else if !math.IsNaN(bytes) {
			*sum += 8 * bytes
		}
	}
	for _, p := range f.ports {
		if p.Role != node.Link {
			continue
		}
		if p.Number != node.NoPort {
			ports++
		}
		if p.Active() {
			active++
		}
		add(&rx, p.rate(metric.BytesIn))
		add(&tx, p.rate(metric.BytesOut))
	}
	s := fmt.Sprintf("%s, %d active", text.Plural(ports, "port"), active)
	if !math.IsNaN(rx + tx) {
		s += fmt.Sprintf(", rx %sb/s, tx %sb/s", figure.Short(rx), figure.Short(tx))
	}
	return s
}

// troubles lists the problems, and the findings that have no row.
func (f *frame) troubles() []string { return append(f.problems(), f.unplaced()...) }

// problems lists what keeps the view from being whole.
func (f *frame) problems() (lines []string) {
	if len(f.Devices) == 0 {
		lines = append(lines, `no RDMA device is visible; "rdmastat doctor" says why`)
	}
	note := func(problems []node.Problem) {
		for _, p := range problems {
			if f.blinds(p) {
				lines = append(lines, text.Printable(p.String()))
			}
		}
	}
	note(f.Problems)
	for _, d := range f.Devices {
		note(d.Problems)
	}
	return lines
}

// blinds reports whether a problem takes more from the view than single values.
func (f *frame) blinds(p node.Problem) bool {
	hidden := p.Code == node.CodeOtherPidns || p.Code == node.CodeDenied && p.Cause != node.Unreadable
	shown := func(b node.Backend) bool { return b.Name == p.Backend && b.Examines != "" }
	return p.Cause >= node.TimedOut || hidden && slices.ContainsFunc(f.Backends, shown)
}
