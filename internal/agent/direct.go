package agent

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/rdmastat/rdmastat/internal/agent/config"
	"github.com/rdmastat/rdmastat/internal/guard"
	"github.com/rdmastat/rdmastat/pkg/metric"
	"github.com/rdmastat/rdmastat/plugins/outputs"
)

var errStalled = errors.New("a write has not returned; skipping polls until it does")

// splitter is an output with several destinations, each of which can stall on its own.
type splitter interface {
	// Split yields an output for each destination, under a name that outlasts a reload.
	Split() iter.Seq2[string, outputs.Output]
}

// listener is an output that can go on serving through a reload.
type listener interface {
	// Address is equal for those that listen in the same place.
	Address() string
	// TakeOver stands for closing an open output of the same kind and address, and opening this one.
	TakeOver(old outputs.Output)
}

// direct is an output without a buffer. A call to it can block for good, on a pipe that nobody
// reads or a lost file server, so each is made on another goroutine and waited for only so long.
type direct struct {
	config.Output
	// place is equal for the outputs that would block on the same thing.
	place string
	// call is the latest, and nil before the first.
	call       *guard.Call
	needsClose bool
	failureLog guard.Throttle

	isOpen bool // belongs to the call under way
}

// newDirects makes one for each destination of the outputs that have no buffer.
func newDirects(made []config.Output) (all []*direct) {
	count := map[string]int{}
	for _, o := range made {
		whole, ok := o.Direct.(splitter)
		switch {
		case ok:
			for place, part := range whole.Split() {
				o.Direct = part
				all = append(all, &direct{Output: o, place: place})
			}
		case o.Direct != nil:
			count[o.String()]++
			all = append(all, &direct{Output: o, place: fmt.Sprint(o, " ", count[o.String()])})
		}
	}
	return all
}

// findHeirs maps each new output to the open one whose address it keeps.
func findHeirs(next, old []*direct) map[*direct]*direct {
	heirs := map[*direct]*direct{}
	for _, o := range old {
		was, ok := o.Direct.(listener)
		if !ok || o.stalled() || !o.isOpen {
			continue
		}
		i := slices.IndexFunc(next, func(n *direct) bool {
			is, ok := n.Direct.(listener)
			return ok && heirs[n] == nil && n.Kind == o.Kind && is.Address() == was.Address()
		})
		if i >= 0 {
			heirs[next[i]] = o
		}
	}
	return heirs
}

func (d *direct) takeOver(old *direct) {
	d.Direct.(listener).TakeOver(old.Direct)
	d.isOpen, d.needsClose = true, true
}

// start makes a call once the previous one has returned.
func (d *direct) start(work func() error) *guard.Call {
	previous := d.call
	d.call = guard.Go(func() error {
		_ = previous.Wait(context.Background(), guard.Forever) // whoever made that call has its error
		return work()
	})
	return d.call
}

func (d *direct) stalled() bool { return d.call.Running() }

// follow has d wait for any of the others that is stalled in its place, so that reloads do not
// pile up descriptors and threads there.
func (d *direct) follow(others []*direct) {
	for _, other := range others {
		if other.place == d.place && other.stalled() {
			d.call = other.call
		}
	}
}

// open leaves a stalled output to be opened by its next write, which also reports the stall.
func (d *direct) open() error {
	if d.stalled() {
		return nil
	}
	d.needsClose = true
	if err := d.start(d.ensureOpen).Wait(context.Background(), StopTimeout); !errors.Is(err, guard.ErrLate) {
		return err
	}
	return nil
}

func (d *direct) ensureOpen() error {
	if d.isOpen {
		return nil
	}
	if err := d.Direct.Open(); err != nil {
		return fmt.Errorf("%s: %w", d.Output, err)
	}
	d.isOpen = true
	return nil
}

func (d *direct) write(ctx context.Context, batch metric.Batch, maxWait time.Duration) error {
	err := d.tryWrite(ctx, batch, maxWait)
	switch {
	case err == nil && d.failureLog.Reset():
		d.Log.Info("writing again")
	case err != nil && !errors.Is(err, outputs.ErrReaderGone) && d.failureLog.Allow(err.Error()):
		d.Log.Error(err.Error())
	}
	return err
}

func (d *direct) tryWrite(ctx context.Context, batch metric.Batch, maxWait time.Duration) error {
	if d.stalled() && maxWait != guard.Forever {
		return d.stall()
	}
	d.needsClose = true
	call := d.start(func() error {
		if err := d.ensureOpen(); err != nil {
			return err
		}
		return d.Direct.Write(batch)
	})
	err := call.Wait(ctx, maxWait)
	if ctx.Err() != nil {
		err = call.Wait(context.WithoutCancel(ctx), time.Second)
	}
	if errors.Is(err, guard.ErrLate) {
		return d.stall()
	}
	return err
}

func (d *direct) stall() error { return fmt.Errorf("%s: %w", d.place, errStalled) }

// close does not wait for a stalled output, which is closed when its call returns.
func (d *direct) close(ctx context.Context) error {
	if !d.needsClose {
		return nil
	}
	d.needsClose = false
	wasStalled := d.stalled()
	call := d.start(func() error {
		if !d.isOpen {
			return nil
		}
		d.isOpen = false
		return d.Direct.Close(ctx)
	})
	if wasStalled {
		return nil
	}
	// An output may use all the time that ctx gives it.
	late, cancel := afterGrace(ctx, time.Second)
	defer cancel()
	if err := call.Wait(late, guard.Forever); !errors.Is(err, guard.ErrLate) {
		return err
	}
	return fmt.Errorf("%s: closing it has not returned", d.place)
}
