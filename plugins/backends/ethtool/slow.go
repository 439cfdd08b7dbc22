package ethtool

import (
	"context"
	"math"
	"time"

	"github.com/rdmastat/rdmastat/internal/host/vendors"
	"github.com/rdmastat/rdmastat/internal/node"
	"github.com/rdmastat/rdmastat/pkg/collector"
	"github.com/rdmastat/rdmastat/pkg/kernel"
	"github.com/rdmastat/rdmastat/pkg/metric"
)

// link is what a poll leaves for the slow readings about one physical netdev.
type link struct {
	linkID
	infiniBand bool
	// rate is an InfiniBand port's in bit/s, while it is up.
	rate int64
	// counts are from an Ethernet netdev's statistics, which the poll read at that uptime.
	counts counts
	readAt time.Duration
}

type linkID struct {
	port   int
	netdev string
}

func (id linkID) add(r *collector.Report, m *metric.Measurement, fields []metric.Field, tags ...metric.Tag) {
	if len(fields) > 0 {
		tags = append(tags, metric.Tag{Key: netdevTag, Value: id.netdev})
		r.Add(id.port, m.Point(tags, fields...))
	}
}

// unreadable reports an error, unless it only says that the netdev has no such thing.
func (id linkID) unreadable(r *collector.Report, what string, err error) {
	if !unsupported(err) {
		r.UnreadableOn(id.port, id.netdev+" "+what, err)
	}
}

// counts are the fields of rdma_phy.
type counts [vendors.PHYFields]node.Optional[int64]

// fill keeps the first value of a field.
func (c *counts) fill(field vendors.PHYField, value uint64) {
	if !c[field].Known && value <= math.MaxInt64 {
		c[field] = node.Optional[int64]{Value: int64(value), Known: true}
	}
}

func (c *counts) fillFrom(other counts) {
	for field, count := range other {
		if !c[field].Known {
			c[field] = count
		}
	}
}

func (b *backend) countsIn(stats map[string]uint64) (c counts) {
	for field, names := range vendors.PHYCounters {
		for _, name := range names {
			if value, ok := stats[name]; ok && b.env.WantsCounter(name) {
				c.fill(vendors.PHYField(field), value)
			}
		}
	}
	return c
}

// SlowReadings implements [collector.SlowReader].
func (d *reader) SlowReadings() []collector.SlowReading {
	readings := []collector.SlowReading{{Name: "link", Read: eachLink(d, d.readLink)}}
	if d.modules {
		readings = append(readings, collector.SlowReading{Name: "module", Read: eachLink(d, d.readModule)})
	}
	return readings
}

// eachLink makes a slow reading of the latest poll's links. It keeps a State for each.
func eachLink[State any](
	d *reader, read func(context.Context, *collector.Report, link, *State),
) func(context.Context, *collector.Report) error {
	var states map[linkID]*State
	return func(ctx context.Context, r *collector.Report) error {
		earlier := states
		states = map[linkID]*State{}
		for _, l := range *d.links.Load() {
			state := earlier[l.linkID]
			if state == nil {
				state = new(State)
			}
			states[l.linkID] = state
			read(ctx, r, l, state)
		}
		return nil
	}
}

// withRTNL makes one call that holds that lock, and counts it as the device's load unless the kernel
// refuses it without asking the driver.
func withRTNL[T any](
	ctx context.Context, r *collector.Report, priority kernel.Priority, call func() (T, error),
) (answer T, err error) {
	leave, err := kernel.EnterRTNL(ctx, priority)
	if err != nil {
		return answer, err
	}
	defer leave()
	began := time.Now()
	answer, err = call()
	if !unsupported(err) {
		r.DriverCalls(1, time.Since(began))
	}
	return answer, err
}

// linkBackoff is a backoff that begins anew when the link comes or goes.
type linkBackoff struct {
	backoff kernel.Backoff
	up      bool
}

func (b *linkBackoff) do(host kernel.Host, up bool, call func() error) error {
	if up != b.up {
		*b = linkBackoff{up: up}
	}
	return b.backoff.Do(host, call)
}
