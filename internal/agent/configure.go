package agent

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"time"

	"github.com/rdmastat/rdmastat/internal/agent/config"
	"github.com/rdmastat/rdmastat/internal/agent/shipping"
	"github.com/rdmastat/rdmastat/internal/agent/shipping/buffer"
	"github.com/rdmastat/rdmastat/internal/monitor"
	"github.com/rdmastat/rdmastat/internal/option"
)

// reload reports whether the configuration was replaced.
func (a *Agent) reload() bool {
	cfg, err := a.Reload(a.Config)
	if err == nil && cfg.Input.Replay != a.Config.Input.Replay {
		err = errors.New("inputs.rdmastat.replay: changing it takes a restart")
	}
	if err == nil {
		err = a.configure(cfg)
	}
	for _, part := range option.Split(err) {
		a.Log.Error(fmt.Sprintf("not reloaded, the old configuration stays in force: %v", part))
	}
	if err == nil {
		a.Log.Info("reloaded the configuration")
	}
	return err == nil
}

// configure puts a configuration in force, or with an error leaves all as it was.
func (a *Agent) configure(cfg *config.Config) (err error) {
	// A monitor that is kept also keeps its descriptors, and what it knows of failing files.
	next := a.monitor
	if next == nil || !sameInput(a.Config, cfg) {
		next, err = cfg.NewMonitor(monitor.Options{Host: a.Recording, Log: a.Log, Brief: a.Brief})
		if err != nil {
			return err
		}
		defer func() {
			if err != nil {
				_ = next.Close() // it has not polled, and so has nothing to save
			}
		}()
	}
	oldSpools := a.outputs.spools()
	if err := a.replaceOutputs(cfg); err != nil {
		return err
	}
	// An ordinary reload must not wait for a disk that hangs. After one that turns spooling off,
	// the old spools are still being sent.
	spools := a.outputs.spools()
	if a.monitor == nil || len(spools) > 0 && !slices.Equal(spools, oldSpools) {
		a.warnOfStraySpools()
	}
	if a.monitor == nil {
		a.monitor = next
	} else if a.monitor != next {
		a.monitor.Replace(next)
	}
	a.Config = cfg
	a.Level.Set(cfg.Agent.LogLevel())
	for _, warning := range cfg.Warnings {
		a.Log.Warn(warning)
	}
	a.stamper.precision = precision(&cfg.Agent, a.Recording != nil)
	if a.Recording == nil {
		// A restart can be quicker than the precision.
		for _, o := range a.outputs.shipped {
			a.stamper.saw(o.Stats().Latest)
		}
	}
	return nil
}

func sameInput(a, b *config.Config) bool {
	return reflect.DeepEqual(a.Input, b.Input) && reflect.DeepEqual(a.Health, b.Health) && a.History == b.History &&
		reflect.DeepEqual(a.GlobalTags, b.GlobalTags) &&
		a.Agent.Hostname == b.Agent.Hostname && a.Agent.OmitHostname == b.Agent.OmitHostname
}

// undoList holds what takes back each step of a change.
type undoList []func() error

func (u *undoList) add(step func() error) { *u = append(*u, step) }

func (u *undoList) run() (err error) {
	for _, step := range slices.Backward(*u) {
		err = errors.Join(err, step())
	}
	return err
}

func (a *Agent) replaceOutputs(cfg *config.Config) error {
	made, err := cfg.NewOutputs(a.Log)
	if err != nil {
		return err
	}
	next := outputSet{direct: newDirects(made), shipped: newShipped(made)}
	if !slices.Equal(next.spools(), a.outputs.spools()) {
		a.retiring.Wait() // an output that an earlier reload removed may still hold one
	}
	removed := reuseShippers(next.shipped, a.outputs.shipped)

	heirs := findHeirs(next.direct, a.outputs.direct)

	var undo undoList
	err = a.replaceDirects(next.direct, heirs, &undo)
	if err == nil {
		err = prepareShippers(next.shipped, &cfg.Agent, &undo)
	}
	if err != nil {
		return errors.Join(err, undo.run())
	}
	for heir, old := range heirs {
		heir.takeOver(old)
	}
	for _, o := range next.shipped {
		o.Apply(settings(o.Output, &cfg.Agent))
	}
	a.outputs = next
	a.retiring.Go(func() {
		ctx, cancel := context.WithTimeout(context.Background(), StopTimeout)
		defer cancel()
		outputSet{shipped: removed}.close(ctx)
	})
	return nil
}

// replaceDirects closes the old ones first, since old and new may want the same port. It neither
// opens an heir nor closes the output that the heir will take over.
func (a *Agent) replaceDirects(next []*direct, heirs map[*direct]*direct, undo *undoList) error {
	kept := slices.Collect(maps.Values(heirs))
	for _, o := range a.outputs.direct {
		if slices.Contains(kept, o) {
			continue
		}
		if err := a.retire(o); err != nil {
			o.Log.Error(err.Error())
		}
		undo.add(o.open)
	}
	for _, o := range next {
		o.follow(a.stalled)
		// Written before it listens, it has an answer for the very first scrape.
		if o.Serves && a.latest.Points != nil {
			_ = o.Direct.Write(o.Filter.Apply(a.latest)) // the next poll's write reports any failure
		}
		if heirs[o] != nil {
			continue
		}
		if err := o.open(); err != nil {
			return err
		}
		undo.add(func() error { return a.retire(o) })
	}
	return nil
}

// prepareShippers gives each output that lacks one a shipper, and the others their new limits.
func prepareShippers(next []shipped, cfg *config.Agent, undo *undoList) (err error) {
	for i := range next {
		o := &next[i]
		if o.Shipper != nil {
			err = o.Prepare(settings(o.Output, cfg))
			undo.add(func() error { return o.Prepare(o.Settings()) })
		} else {
			o.Shipper, err = shipping.Open(settings(o.Output, cfg))
			if err == nil {
				undo.add(func() error { o.Abandon(); return nil })
			}
		}
		if err != nil {
			return fmt.Errorf("%s: %w", o.Output, err)
		}
	}
	return nil
}

// retire closes an output for a reload, and remembers it for as long as it is stalled.
func (a *Agent) retire(d *direct) error {
	ctx, cancel := context.WithTimeout(context.Background(), StopTimeout)
	defer cancel()
	err := d.close(ctx)
	a.stalled = slices.DeleteFunc(a.stalled, func(old *direct) bool { return old.place == d.place && d.stalled() })
	a.stalled = slices.DeleteFunc(append(a.stalled, d), func(old *direct) bool { return !old.stalled() })
	return err
}

// reuseShippers hands each old shipper, and so its buffer, to the new output of the same name. Failing
// that, the same target will do, for when an alias was added or changed. It returns the rest.
func reuseShippers(next, old []shipped) (removed []shipped) {
	removed = slices.Clone(old)
	for _, same := range []func(a, b shipped) bool{
		func(a, b shipped) bool { return a.Name == b.Name },
		func(a, b shipped) bool { return a.Target == b.Target },
	} {
		for i, o := range next {
			j := slices.IndexFunc(removed, func(r shipped) bool { return same(o, r) })
			if j >= 0 && o.Shipper == nil {
				next[i].Shipper = removed[j].Shipper
				removed = slices.Delete(removed, j, j+1)
			}
		}
	}
	return removed
}

func settings(o config.Output, cfg *config.Agent) shipping.Settings {
	return shipping.Settings{
		Sender: o.Sender,
		Log:    o.Log,
		Limits: buffer.Limits{
			Points:     cfg.MetricBufferLimit,
			Spool:      o.Spool,
			SpoolBytes: int64(cfg.BufferMaxBytes),
		},
		BatchSize:     cfg.MetricBatchSize,
		FlushInterval: time.Duration(cfg.FlushInterval),
		FlushJitter:   time.Duration(cfg.FlushJitter),
	}
}

// warnOfStraySpools leaves a directory alone that fails, since it may hang.
func (a *Agent) warnOfStraySpools() {
	if slices.ContainsFunc(a.outputs.shipped, func(o shipped) bool { return o.Stats().SpoolFailing }) {
		return
	}
	for _, path := range buffer.Strays(a.outputs.spools()) {
		a.Log.Warn(path + " belongs to no output here; delete it, " +
			"or send it by stopping rdmastat and putting it in the place of an output's spool")
	}
}
