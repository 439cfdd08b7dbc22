package top

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/rdmastat/rdmastat/internal/snapshot"
	"github.com/rdmastat/rdmastat/pkg/collector"
)

// This file says what the tables hold.

func (f *frame) portTable(graphs, wide bool) *table {
	t := &table{}
	for _, p := range f.ports {
		words := []string{p.Name(), p.Netdev, p.Device.Driver, p.Device.Protocol, p.LinkLayer, p.State, p.PhysState, p.state().text}
		t.rows = append(t.rows, row{key: p.Name(), words: strings.Join(words, " ")})
	}
	add := func(title string, kind columnKind, of func(*port) cell) {
		t.columns = append(t.columns, column{title, kind})
		for i, p := range f.ports {
			t.rows[i].cells = append(t.rows[i].cells, of(p))
		}
	}
	add("PORT", textColumn, func(p *port) cell { return text(p.Name()) })
	if wide {
		add("NETDEV", textColumn, func(p *port) cell { return text(p.Netdev) })
	}
	add("STATE", stateColumn, (*port).state)
	add("SPEED", numberColumn, (*port).speed)
	for _, direction := range []string{"rx", "tx"} {
		title := strings.ToUpper(direction)
		if graphs {
			add("", graphColumn, func(p *port) cell { return p.graph(direction) })
		}
		add(title+"b/s", numberColumn, func(p *port) cell { return number(8*p.rate(direction+"_bytes"), short) })
		if wide {
			add(title+"%", numberColumn, func(p *port) cell { return number(math.Round(100*p.rate(direction+"_utilization")), short) })
		}
	}
	add("RXp/s", numberColumn, func(p *port) cell { return number(p.rate("rx_packets"), short) })
	add("TXp/s", numberColumn, func(p *port) cell { return number(p.rate("tx_packets"), short) })
	add("ERR/s", numberColumn, func(p *port) cell { return p.symptomCell(snapshot.Errors) })
	add("CNG/s", numberColumn, func(p *port) cell { return p.symptomCell(snapshot.Congestion) })
	add("PAU/s", numberColumn, func(p *port) cell { return p.symptomCell(snapshot.Pauses) })
	return t
}

// state ranks the port too, so that sorting by it brings trouble to the top.
func (p *port) state() cell {
	mark := ""
	if !p.flapped.IsZero() {
		mark = "*"
	}
	ranked := func(name string, t tone, rank float64) cell {
		return cell{span: span{snapshot.Printable(name) + mark, t}, value: rank}
	}
	switch {
	case !p.Device.Answered:
		return ranked("TIMEOUT", alarm, 4)
	case p.State == "":
		return text("")
	case p.Active() && mark == "":
		return ranked(p.State, good, 0)
	case p.Active():
		return ranked(p.State, warning, 2)
	case p.Unused() && mark == "":
		return ranked(p.PhysState, faint, 1)
	case p.PhysState == "Disabled" || p.PhysState == "Polling":
		return ranked(p.PhysState, alarm, 3)
	}
	return ranked(p.State, alarm, 3)
}

// speed is missing without a link, where the kernel shows a default.
func (p *port) speed() cell {
	if p.Rate == 0 || p.State == "DOWN" {
		return number(math.NaN(), short)
	}
	return number(p.Rate, short)
}

func (p *port) graph(direction string) cell {
	rx, tx := p.graphs()
	if direction == "rx" {
		return cell{span: span{tone: received}, shares: rx}
	}
	return cell{span: span{tone: sent}, shares: tx}
}

func (p *port) symptomCell(s snapshot.Symptom) cell {
	c := number(p.symptom(s), short).ifRising(toneOf(s))
	if c.tone != toneOf(s) && p.Hides(s) {
		c.span = span{"sat", warning}
	}
	return c
}

func toneOf(s snapshot.Symptom) tone {
	return [...]tone{
		snapshot.NoSymptom: normal, snapshot.Errors: alarm, snapshot.Flaps: alarm, snapshot.Congestion: warning, snapshot.Pauses: paused,
	}[s]
}

func (f *frame) ownerTable() *table {
	t := &table{columns: []column{
		{"COMMAND", textColumn}, {"PID", numberColumn}, {"USER", textColumn}, {"JOB", textColumn}, {"DEVICE", textColumn},
		{"QP", numberColumn}, {"QPERR", numberColumn}, {"CQ", numberColumn}, {"MR", numberColumn}, {"MEMORY", numberColumn},
	}}
	whole := func(v float64) string { return strconv.FormatFloat(v, 'f', 0, 64) }
	for _, o := range f.Owners {
		count := func(field string, format func(float64) string) cell {
			if n, ok := o.Count(field); ok {
				return number(float64(n), format)
			}
			return number(math.NaN(), format)
		}
		name, errTone := o.Tag("comm"), alarm
		if kind := o.Tag("owner_type"); kind != "process" {
			name = "[" + cmp.Or(name, kind) + "]"
		}
		if o.Tag("owner_type") == "kernel" {
			errTone = normal // a port that is switched off leaves one
		}
		pid, err := strconv.ParseFloat(o.Tag("pid"), 64)
		if err != nil {
			pid = math.NaN()
		}
		key := strings.Join([]string{name, o.Tag("pid"), o.Device.Name}, " ")
		t.rows = append(t.rows, row{key: key, words: key + " " + o.Tag("username") + " " + o.Workload(), cells: []cell{
			text(name), number(pid, whole), text(o.Tag("username")), text(cmp.Or(o.Tag("job_id"), o.Tag("pod_name"))), text(o.Device.Name),
			count("qp", whole), count("qp_err", whole).ifRising(errTone), count("cq", whole), count("mr", whole), count("mr_bytes", size),
		}})
	}
	return t
}

// counterTable lists a port's raw counters, and those of rdma_traffic. The port may be nil.
func counterTable(p *port) *table {
	t := &table{columns: []column{{"SOURCE", textColumn}, {"COUNTER", textColumn}, {"VALUE", numberColumn}, {"PER SECOND", numberColumn}}}
	if p == nil {
		return t
	}
	for _, c := range snapshot.Sorted(p.Counters) {
		source := strings.TrimSpace(strings.TrimPrefix(c.Measurement, "rdma_") + " " + c.Netdev)
		value := cell{span: span{text: strconv.FormatInt(p.Counters[c], 10)}, value: float64(p.Counters[c])}
		rate, known := p.perSecond[c]
		if !known {
			rate = math.NaN()
		}
		perSecond := number(rate, short).ifRising(toneOf(c.Symptom()))
		if p.IsSaturated(c) {
			perSecond.span = span{"saturated", warning}
		}
		key := source + " " + c.String()
		t.rows = append(t.rows, row{key: key, words: key, cells: []cell{text(source), text(c.String()), value, perSecond}})
	}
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

// story says what lies behind a port's row, with the gravest first.
func (p *port) story(f *frame) []span {
	var spans []span
	tell := func(t tone, format string, args ...any) {
		spans = append(spans, span{snapshot.Printable(fmt.Sprintf(format, args...)) + "  ", t})
	}
	tell(normal, "%s:", p.Name())
	if !p.flapped.IsZero() {
		tell(alarm, "flapped %.0f s ago", f.Time.Sub(p.flapped).Seconds())
	}
	counters := snapshot.Sorted(p.Counters)
	for _, s := range []snapshot.Symptom{snapshot.Errors, snapshot.Pauses, snapshot.Congestion} {
		for _, c := range counters {
			if c.Symptom() == s && p.perSecond[c] > 0 {
				tell(toneOf(s), "%v %s/s", c, short(p.perSecond[c]))
			}
		}
	}
	if len(p.Saturated) > 0 {
		tell(warning, "saturated: %s", strings.Join(p.Saturated, ", "))
	}
	if !p.Active() && p.State != "" {
		tell(normal, "%s, %s", p.State, p.PhysState)
	}
	identity := []string{p.Device.Driver, p.Device.Model, p.LinkLayer, p.Netdev}
	tell(faint, "%s", strings.Join(slices.DeleteFunc(identity, func(s string) bool { return s == "" }), " "))
	return spans
}

// summary sums up the ports.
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
		if p.Number != collector.NoPort {
			ports++
		}
		if p.Active() {
			active++
		}
		add(&rx, p.rate("rx_bytes"))
		add(&tx, p.rate("tx_bytes"))
	}
	s := fmt.Sprintf("%s, %d active", snapshot.Plural(ports, "port"), active)
	if !math.IsNaN(rx + tx) {
		s += fmt.Sprintf(", rx %sb/s, tx %sb/s", short(rx), short(tx))
	}
	return s
}

// troubles lists what keeps the view from being whole.
func (f *frame) troubles() (lines []string) {
	if len(f.Devices) == 0 {
		lines = append(lines, `no RDMA device is visible; "rdmastat doctor" says why`)
	}
	note := func(problems []collector.Problem) {
		for _, p := range problems {
			// Nothing here comes from the usnic backend, which is denied to all but root.
			if p.Cause >= collector.TimedOut || p.Backend == "nldev" && (p.Cause == collector.Denied || p.Subject == "owners") {
				lines = append(lines, snapshot.Printable(p.String()))
			}
		}
	}
	note(f.Problems)
	for _, d := range f.Devices {
		note(d.Problems)
	}
	return lines
}
