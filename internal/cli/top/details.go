package top

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/rdmastat/rdmastat/internal/cli/figure"
	"github.com/rdmastat/rdmastat/internal/host/text"
	"github.com/rdmastat/rdmastat/internal/node"
	"github.com/rdmastat/rdmastat/pkg/metric"
)

// maxValueWidth keeps a long text from pushing the other columns off the screen.
const maxValueWidth = 24

// details returns the slow readings of the port, and those of its whole device.
func (p *port) details() (own []node.Detail) {
	for _, d := range p.Device.Details {
		if !d.Baseline && (d.Port == p.Number || d.Port == node.NoPort) {
			own = append(own, d)
		}
	}
	return own
}

// detailRows gives the slow readings in the columns of the counters.
func (p *port) detailRows() (rows []row) {
	for _, d := range p.details() {
		source := text.Join(" ", strings.TrimPrefix(d.Measurement, "rdma_"), d.Netdev)
		for _, v := range d.Values {
			name := text.Join(" ", d.Label, v.Key)
			cells := []cell{textCell(source), textCell(name), p.valueCell(v), number(orNaN(v.PerSecond), figure.Short)}
			rows = append(rows, row{key: source + " " + name, words: source + " " + name, cells: cells})
		}
	}
	return rows
}

func (p *port) valueCell(v node.Value) cell {
	shown, value := strconv.FormatInt(v.Int(), 10), v.Float()
	switch used := p.inUse(v.Meaning); {
	case used.Known:
		shown = fmt.Sprintf("%d/%d", used.Value, v.Int())
	case v.Type() == metric.FloatType:
		shown = strconv.FormatFloat(value, 'g', 4, 64)
	case v.Type() == metric.TextType:
		shown, value = shorten(text.Printable(v.Text()), maxValueWidth), math.NaN()
	}
	return cell{span: span{text: shown}, value: value}
}

// inUse returns the count that a maximum applies to.
func (p *port) inUse(maximum metric.Meaning) node.Optional[int64] {
	switch maximum {
	case metric.MaxQueuePairs:
		return p.Device.QueuePairs
	case metric.MaxCompletionQueues:
		return p.Device.CompletionQueues
	case metric.MaxMemoryRegions:
		return p.Device.MemoryRegions
	}
	return node.Optional[int64]{}
}

// resources puts the device's objects against their maxima, as in "qp 2/12288".
func (p *port) resources() string {
	var parts []string
	for _, d := range p.details() {
		for _, v := range d.Values {
			if used := p.inUse(v.Meaning); used.Known {
				parts = append(parts, fmt.Sprintf("%s %d/%d", v.Key, used.Value, v.Int()))
			}
		}
	}
	return strings.Join(parts, " ")
}

// downReasons says why the port's links are down, where the driver tells.
func (p *port) downReasons() (reasons []string) {
	for _, d := range p.details() {
		if reason, ok := d.Find(metric.DownReason); ok {
			reasons = append(reasons, text.Join(": ", d.Netdev, reason.Text()))
		}
	}
	return reasons
}

// peaks says what the columns of the peaks cannot: the packets, and the time that a peak is the mean of.
func (p *port) peaks() string {
	period := p.Gauge(metric.PeakPeriod)
	if !period.Known {
		return ""
	}
	return fmt.Sprintf("peaks over %s ms: rx %s p/s, tx %s p/s", figure.Short(1000*period.Value),
		figure.Short(orNaN(p.Gauge(metric.PeakPacketsIn))), figure.Short(orNaN(p.Gauge(metric.PeakPacketsOut))))
}
