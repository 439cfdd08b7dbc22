// Package pkeys is a backend that reports the size of each port's partition table.
package pkeys

import (
	"context"

	"github.com/rdmastat/rdmastat/pkg/collector"
	"github.com/rdmastat/rdmastat/pkg/metric"
)

// Each field is declared once, and recorded through its handle.
var (
	pkeys = &metric.Measurement{Name: "rdma_pkeys", Kind: metric.Gauge, About: "One point per port."}
	slots = pkeys.Int("slots", "entries", "sysfs `pkeys/`", "Size of the partition table.")
)

func init() {
	collector.RegisterPlugin(collector.Plugin{
		Name:         "pkeys",
		New:          newBackend,
		Summary:      "The size of each port's partition table, from sysfs",
		Default:      true,
		Measurements: []metric.Measurement{*pkeys},
		Sample: `  ## Options of the pkeys backend
  # [inputs.rdmastat.backend.pkeys]
  #   ## Also read Ethernet ports, whose table has one slot
  #   ethernet = false`,
	})
}

type backend struct {
	env      *collector.Env
	Ethernet bool `toml:"ethernet"`
}

func newBackend(env *collector.Env) (collector.Backend, error) {
	b := &backend{env: env}
	err := env.Decode(b)
	// A recording must hold all that any option could ask for.
	b.Ethernet = b.Ethernet || env.Recording
	return b, err
}

func (b *backend) Open(dev *collector.Device) collector.Reader     { return reader{b, dev} }
func (*backend) ReadHost(context.Context, *collector.Report) error { return nil }
func (*backend) Close()                                            {}

type reader struct {
	*backend
	dev *collector.Device
}

func (d reader) Read(ctx context.Context, stage collector.Stage, r *collector.Report) error {
	if stage != collector.StageState {
		return nil
	}
	for _, port := range d.dev.Ports {
		if ctx.Err() != nil || port.LinkLayer == collector.Ethernet && !d.Ethernet {
			continue
		}
		directory := port.Path + "/pkeys"
		entries, err := d.env.Host.ReadDir(directory)
		if err != nil {
			r.UnreadableOn(port.Number, directory, err)
			continue
		}
		r.Add(port.Number, pkeys.Point(nil, slots.Of(int64(len(entries)))))
	}
	return nil
}

func (reader) Close() {}
