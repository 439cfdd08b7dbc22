package ethtool

import (
	"context"
	"errors"
	"strconv"
	"strings"

	"github.com/rdmastat/rdmastat/internal/host/netdev"
	"github.com/rdmastat/rdmastat/internal/host/vendors"
	"github.com/rdmastat/rdmastat/internal/node"
	"github.com/rdmastat/rdmastat/pkg/collector"
	"github.com/rdmastat/rdmastat/pkg/kernel"
	"github.com/rdmastat/rdmastat/pkg/metric"
)

// linkHistory is what the readings of one link remember.
type linkHistory struct {
	backoff  linkBackoff
	estimate estimator
}

// readLink gives rdma_phy and rdma_link.
func (d *reader) readLink(ctx context.Context, r *collector.Report, l link, past *linkHistory) {
	read := d.readEthernet
	if l.infiniBand {
		read = d.readIPoIB
	}
	s := read(ctx, r, l, &past.backoff)

	var counters []metric.Field
	for field, count := range s.counts {
		if count.Known {
			counters = append(counters, phyFields[field].Of(count.Value))
		}
	}
	l.add(r, phyMeasurement, counters)

	gauges := appendText(appendText(nil, fecField, s.fec), downReasonField, s.downReason)
	l.add(r, linkMeasurement, appendNumber(gauges, berField, past.estimate.next(s)))
}

// readEthernet prefers the poll's statistics, which are all of one moment.
func (d *reader) readEthernet(ctx context.Context, r *collector.Report, l link, backoff *linkBackoff) reading {
	host := d.env.Host
	state, err := askLinkState(ctx, r, host, l.netdev)
	l.unreadable(r, "link state", err)
	if errors.Is(err, kernel.ErrRTNLBusy) {
		return reading{counts: l.counts}
	}

	var correction fec
	l.unreadable(r, "FEC", backoff.do(host, state.up, func() (err error) {
		correction, err = askFEC(ctx, r, host, l.netdev)
		return err
	}))

	s := reading{counts: l.counts, at: l.readAt, fec: correction.mode, downReason: state.reason}
	if !s.counts[vendors.CorrectedBits].Known {
		s.at = host.Uptime()
	}
	s.counts.fillFrom(correction.counts)
	s.counts.fillFrom(state.counts)
	if state.up && s.counts[vendors.CorrectedBits].Known {
		s.rate = d.readSpeed(ctx, r, l)
		changes, _ := host.ReadFile(netdev.Path(l.netdev) + "/carrier_changes")
		s.carrierChanges = string(changes)
	}
	return s
}

// readSpeed gives the netdev's own bit/s, which on a bond are not the port's, or 0.
func (d *reader) readSpeed(ctx context.Context, r *collector.Report, l link) int64 {
	text, err := withRTNL(ctx, r, kernel.SlowPriority, func() ([]byte, error) {
		return d.env.Host.ReadFile(netdev.Path(l.netdev) + "/speed")
	})
	l.unreadable(r, "speed", err)
	megabits, err := strconv.ParseInt(strings.TrimSpace(string(text)), 10, 32)
	if err != nil || megabits < 0 {
		return 0
	}
	return megabits * 1e6
}

// readIPoIB asks for the statistics here, and not at each poll, since they take tens of firmware commands.
func (d *reader) readIPoIB(ctx context.Context, r *collector.Report, l link, backoff *linkBackoff) reading {
	host := d.env.Host
	var stats map[string]uint64
	l.unreadable(r, "statistics", backoff.do(host, l.rate != 0, func() (err error) {
		stats, err = withRTNL(ctx, r, kernel.SlowPriority, func() (map[string]uint64, error) {
			return host.EthtoolStats(l.netdev)
		})
		return err
	}))
	s := reading{counts: d.countsIn(stats), at: host.Uptime()}
	s.counts[vendors.CRCErrors] = node.Optional[int64]{} // those of an Ethernet MAC
	// A firmware that does not fill the counter gives 0.
	if s.counts[vendors.CorrectedBits].Value > 0 {
		s.rate = l.rate
	}
	return s
}

// infiniBandRate returns the rate of a port that is up, from the backends that ran before.
func infiniBandRate(r *collector.Report, port int) int64 {
	const linkUp = 5
	if link := r.Link(port); link.PhysCode == linkUp {
		return int64(link.Rate)
	}
	return 0
}

func appendText(fields []metric.Field, field metric.TextField, text string) []metric.Field {
	if text == "" {
		return fields
	}
	return append(fields, field.Of(text))
}

func appendNumber(fields []metric.Field, field metric.FloatField, n node.Optional[float64]) []metric.Field {
	if !n.Known {
		return fields
	}
	return append(fields, field.Of(n.Value))
}
