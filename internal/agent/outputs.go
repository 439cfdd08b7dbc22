package agent

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rdmastat/rdmastat/internal/agent/config"
	"github.com/rdmastat/rdmastat/internal/agent/shipping"
	"github.com/rdmastat/rdmastat/internal/agent/shipping/buffer"
	"github.com/rdmastat/rdmastat/internal/guard"
	"github.com/rdmastat/rdmastat/internal/schema"
	"github.com/rdmastat/rdmastat/pkg/metric"
	"github.com/rdmastat/rdmastat/plugins/outputs"
)

// outputSet is the open outputs.
type outputSet struct {
	shipped []shipped
	direct  []*direct
}

// shipped is an output behind a buffer.
type shipped struct {
	config.Output
	*shipping.Shipper
}

// newShipped makes one for each output that has a buffer, as yet without its shipper.
func newShipped(made []config.Output) (all []shipped) {
	for _, o := range made {
		if o.Sender != nil {
			all = append(all, shipped{Output: o})
		}
	}
	return all
}

func (s outputSet) spools() (places []buffer.Place) {
	for _, o := range s.shipped {
		if o.Spool.Path != "" {
			places = append(places, o.Spool)
		}
	}
	return places
}

func (s outputSet) count() int { return len(s.shipped) + len(s.direct) }

// patience is how long the daemon waits for a write. A stalled file must hold up neither the other
// outputs nor a reload, but a pager that reads the only output may set the pace.
func (s outputSet) patience() time.Duration {
	if s.count() == 1 && len(s.direct) == 1 && s.direct[0].place == "stdout" {
		return guard.Forever
	}
	return time.Second
}

func (s outputSet) start() {
	for _, o := range s.shipped {
		o.Start()
	}
}

// write reports whether any output failed. Its error ends the run: the reader has gone,
// or no output is left that works. One that is stalled may yet answer.
func (s outputSet) write(ctx context.Context, batch metric.Batch, maxWait time.Duration) (failed bool, err error) {
	for _, o := range s.shipped {
		o.Write(ctx, o.Filter.Apply(batch))
	}
	failures := 0
	for _, o := range s.direct {
		failure := o.write(ctx, o.Filter.Apply(batch), maxWait)
		switch {
		case errors.Is(failure, outputs.ErrReaderGone):
			err = failure
		case errors.Is(failure, errStalled):
			failed = true
		case failure != nil:
			failures++
		}
	}
	if failures == s.count() {
		err = ErrIncomplete
	}
	return failed || failures > 0, err
}

// close closes all outputs side by side, and reports whether that went well.
func (s outputSet) close(ctx context.Context) bool {
	var (
		wg     sync.WaitGroup
		failed atomic.Bool
	)
	start := func(o config.Output, closeOutput func(context.Context) error) {
		wg.Go(func() {
			if err := closeOutput(ctx); err != nil {
				o.Log.Error(err.Error())
				failed.Store(true)
			}
		})
	}
	for _, o := range s.shipped {
		start(o.Output, o.Close)
	}
	for _, o := range s.direct {
		start(o.Output, o.close)
	}
	wg.Wait()
	return !failed.Load()
}

// report returns rdma_output and rdma_buffer, as they stand before the poll is added.
func (s outputSet) report() (points []metric.Point) {
	for _, o := range s.shipped {
		tags := []metric.Tag{{Key: "output", Value: o.Name}}
		stats := o.Stats()
		counters := []metric.Field{
			schema.OutputWritten.Of(stats.Written),
			schema.OutputDropped.Of(stats.Dropped),
			schema.OutputRejected.Of(stats.Rejected),
			schema.OutputRetries.Of(stats.Retries),
		}
		gauges := []metric.Field{schema.BufferPoints.Of(int64(stats.Points)), schema.BufferBytes.Of(stats.Bytes)}
		if o.Spool.Path != "" {
			var failing int64
			if stats.SpoolFailing {
				failing = 1
			}
			gauges = append(gauges, schema.BufferSpoolFailing.Of(failing))
		}
		points = append(points,
			metric.Point{Name: schema.Output, Tags: tags, Fields: counters},
			metric.Point{Name: schema.Buffer, Tags: tags, Fields: gauges})
	}
	return points
}
