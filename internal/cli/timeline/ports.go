package timeline

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/rdmastat/rdmastat/internal/cli/figure"
	"github.com/rdmastat/rdmastat/internal/history/view"
	"github.com/rdmastat/rdmastat/internal/node"
)

// graphWidth lets three graphs and their numbers fit in 100 columns.
const graphWidth = 15

// portLines has a line for each port, and then what else each has counted, and where those with events are.
func portLines(h *view.History, plain bool) []string {
	if len(h.Ports) == 0 {
		return nil
	}
	var table, notes strings.Builder
	columns := tabwriter.NewWriter(&table, 0, 0, 1, ' ', 0)
	fmt.Fprintln(columns, "PORT\t STATE\t SPEED\t RX\tPEAK\t TX\tPEAK\t ERRORS\tSUM")
	for i := range h.Ports {
		p := &h.Ports[i]
		speed := math.NaN()
		if p.State.Active() && p.Rate > 0 {
			speed = p.Rate
		}
		fmt.Fprintf(columns, "%s\t %s\t %s\t %s\t %s\t %s\n", p.Name(), cmp.Or(p.State, figure.Dash), figure.Short(speed),
			traffic(p, node.ClassBytesIn, node.ClassPacketsIn), traffic(p, node.ClassBytesOut, node.ClassPacketsOut), faults(p))
		ticket := p.Where.Brief()
		lacksTicket := func(e node.Event) bool {
			return isNews(e) && (e.Place() == p.Name() || e.Place() == p.Device) && e.Where.Brief() != ticket
		}
		if ticket != "" && slices.ContainsFunc(h.Events, lacksTicket) {
			fmt.Fprintf(&notes, "\n%s: %s", p.Name(), ticket)
		}
		if counted := totals(p); counted != "" {
			fmt.Fprintf(&notes, "\n%s counted %s", p.Name(), counted)
		}
	}
	columns.Flush()
	drawn := table.String()
	if plain {
		drawn = figure.ToPlain(drawn)
	}
	return strings.Split(strings.TrimRight(drawn+notes.String(), "\n"), "\n")
}

// traffic draws bytes up to the link's speed, or else packets up to their peak. The number is that of the busiest step.
func traffic(p *view.Port, bytes, packets node.CounterClass) string {
	class, scale, unit, full := bytes, 8.0, "b/s", p.Rate
	if !slices.Contains(p.Classes, bytes) {
		class, scale, unit, full = packets, 1, "p/s", 0
	}
	if !slices.Contains(p.Classes, class) {
		return figure.Dash + "\t"
	}
	deltas := p.Sum(class)
	peak := highest(rates(deltas, p.Watched, len(deltas)))
	return graph(deltas, p.Watched, full/scale) + "\t" + figure.Short(peak*scale) + unit
}

func faults(p *view.Port) string {
	classes := slices.DeleteFunc(slices.Clone(p.Classes), func(c node.CounterClass) bool { return !c.IsError() })
	if len(classes) == 0 {
		return figure.Dash + "\t"
	}
	deltas, total := p.Sum(classes...), 0.0
	for _, delta := range deltas {
		total += float64(delta)
	}
	return graph(deltas, p.Watched, 0) + "\t" + figure.Short(total)
}

// graph takes the rate of a full bar, or 0 for the highest.
func graph(deltas []int64, watched []float64, full float64) string {
	shares := rates(deltas, watched, graphWidth)
	full = max(full, highest(shares), math.SmallestNonzeroFloat64)
	for i := range shares {
		shares[i] /= full
	}
	return figure.Graph(shares, len(shares))
}

// rates joins steps until there are so many at most. The rate of what was not watched is NaN.
func rates(deltas []int64, watched []float64, most int) []float64 {
	perSecond := make([]float64, min(most, len(deltas)))
	for i := range perSecond {
		var counted, seconds float64
		for step := i * len(deltas) / len(perSecond); step < (i+1)*len(deltas)/len(perSecond); step++ {
			counted, seconds = counted+float64(deltas[step]), seconds+watched[step]
		}
		// A slow reading can count for a time in which the port was not watched.
		if perSecond[i] = counted / seconds; math.IsInf(perSecond[i], 0) {
			perSecond[i] = counted
		}
	}
	return perSecond
}

func highest(rates []float64) (peak float64) {
	for _, rate := range rates {
		if rate > peak {
			peak = rate
		}
	}
	return peak
}

func totals(p *view.Port) string {
	var parts []string
	for _, c := range p.Counters {
		switch {
		case c.Saturated:
			parts = append(parts, fmt.Sprintf("%s %d or more (stuck at its maximum)", c.Name, c.Total))
		case !c.Class.IsTraffic():
			parts = append(parts, fmt.Sprint(c.Name, " ", c.Total))
		}
	}
	return strings.Join(parts, ", ")
}
