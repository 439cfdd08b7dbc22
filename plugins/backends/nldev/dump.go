package nldev

import (
	"context"
	"fmt"
	"time"

	"github.com/rdmastat/rdmastat/internal/guard"
	"github.com/rdmastat/rdmastat/internal/host/nldev"
	"github.com/rdmastat/rdmastat/pkg/collector"
	"github.com/rdmastat/rdmastat/pkg/kernel"
)

const (
	// The first tries of a dump must agree with the kernel's counts exactly, and the rest nearly.
	exactTries = 2
	maxTries   = 5
	// settlePause, times the tries so far, is how long a count must stop falling before the next try.
	settlePause = 50 * time.Millisecond
)

// dumper dumps one device, and keeps its latest resource counts.
type dumper struct {
	ctx    context.Context
	client *nldev.Client
	dev    nldev.Device
	counts []nldev.Count
	// The report takes the load, by the clock of the host.
	report *collector.Report
	host   kernel.Host
}

func (d *reader) newDumper(ctx context.Context, client *nldev.Client, r *collector.Report) dumper {
	return dumper{ctx: ctx, client: client, dev: *d.handle.Load(), report: r, host: d.env.Host}
}

func (d *dumper) recount() error {
	counts, err := d.client.Resources(nil, d.dev)
	if err == nil {
		d.counts = counts
	}
	return err
}

// count also reports whether the kernel knows the kind.
func (d *dumper) count(kind nldev.Kind) (int64, bool) {
	for _, c := range d.counts {
		if c.Name == string(kind) {
			return int64(c.Value), true
		}
	}
	return 0, false
}

func (d *dumper) dump(kind nldev.Kind, each func(*nldev.Object)) (listed int64, err error) {
	began := d.host.Uptime()
	listed, err = d.client.Objects(d.ctx, d.dev, kind, each)
	if asksDriver(kind) {
		d.report.DriverCalls(int(listed), d.host.Uptime()-began)
	}
	return listed, err
}

// dumpChecked dumps a kind until the result agrees with the kernel's counts. Each page resumes
// by position, so every object destroyed behind that position hides a living one ahead of it.
func (d *dumper) dumpChecked(kind nldev.Kind, newTally func() *tally) (*tally, error) {
	fewest, _ := d.count(kind)
	for try := 1; ; try++ {
		t := newTally()
		before, _ := d.count(kind)
		if before == 0 {
			return t, nil
		}
		listed, err := d.dump(kind, t.add)
		if err == nil && listed == before {
			return t, nil
		}
		if err == nil {
			err = d.recount()
		}
		if err != nil {
			return nil, err
		}
		after, _ := d.count(kind)
		fewest = min(fewest, before, after)

		// Steady creating and destroying hides nothing, yet seldom lets the numbers meet.
		slack := max(4, after/100)
		near := listed >= fewest && max(listed, before, after)-min(listed, before, after) <= slack
		if before <= listed && listed <= after || try > exactTries && near {
			return t, nil
		}
		if try == maxTries {
			return nil, fmt.Errorf(
				"it listed %d objects where the kernel counted %d before and %d after, in the last of %d tries",
				listed, before, after, maxTries)
		}
		if after != before {
			if err := d.settle(kind, time.Duration(try)*settlePause); err != nil {
				return nil, err
			}
		}
	}
}

// settle waits for a dying process to give up its objects. Counting them takes no firmware.
func (d *dumper) settle(kind nldev.Kind, pause time.Duration) error {
	for {
		before, _ := d.count(kind)
		if err := guard.Wait(d.ctx, pause); err != nil {
			return err
		}
		if err := d.recount(); err != nil {
			return err
		}
		if after, _ := d.count(kind); after >= before {
			return nil
		}
	}
}
