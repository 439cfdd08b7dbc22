// Package duplex is a backend that reports the duplex mode of each port's netdev. Reading that holds
// the host-wide RTNL lock while the driver answers, so it shows how to keep such a call harmless.
package duplex

import (
	"context"
	"strings"

	"github.com/rdmastat/rdmastat/pkg/collector"
	"github.com/rdmastat/rdmastat/pkg/kernel"
	"github.com/rdmastat/rdmastat/pkg/metric"
)

var (
	duplex = &metric.Measurement{Name: "rdma_duplex", Kind: metric.Gauge, About: "One point per port with a netdev."}
	mode   = duplex.Text("mode", "the netdev's `duplex`", "full, half or unknown.")
)

func init() {
	collector.RegisterPlugin(collector.Plugin{
		Name:         "duplex",
		New:          newBackend,
		Summary:      "The duplex mode of each port's netdev, from sysfs",
		Measurements: []metric.Measurement{*duplex},
	})
}

type backend struct{ host kernel.Host }

func newBackend(env *collector.Env) (collector.Backend, error) {
	return backend{env.Host}, env.Decode(&struct{}{})
}

func (b backend) Open(dev *collector.Device) collector.Reader {
	return &reader{host: b.host, ports: dev.Ports, backoffs: make([]kernel.Backoff, len(dev.Ports))}
}

func (backend) ReadHost(context.Context, *collector.Report) error { return nil }
func (backend) Close()                                            {}

type reader struct {
	host     kernel.Host
	ports    []collector.Port
	backoffs []kernel.Backoff // by port
}

func (*reader) Read(context.Context, collector.Stage, *collector.Report) error { return nil }
func (*reader) Close()                                                         {}

// SlowReadings has the call made in the background each slow_interval, so that no poll waits for it.
func (d *reader) SlowReadings() []collector.SlowReading {
	return []collector.SlowReading{{Name: "duplex", Read: func(ctx context.Context, r *collector.Report) error {
		for i, port := range d.ports {
			if port.NetdevPath == "" {
				continue
			}
			// A call that keeps failing is made less and less often.
			err := d.backoffs[i].Do(d.host, func() error { return d.readPort(ctx, r, port) })
			r.UnreadableOn(port.Number, port.NetdevPath+"/duplex", err)
		}
		return nil
	}}}
}

func (d *reader) readPort(ctx context.Context, r *collector.Report, port collector.Port) error {
	// All backends together have one such call in flight.
	leave, err := kernel.EnterRTNL(ctx, kernel.SlowPriority)
	if err != nil {
		return err
	}
	defer leave()

	began := d.host.Uptime()
	text, err := d.host.ReadFile(port.NetdevPath + "/duplex")
	r.DriverCalls(1, d.host.Uptime()-began) // for rdma_load
	if err == nil {
		r.Add(port.Number, duplex.Point(nil, mode.Of(strings.TrimSpace(string(text)))))
	}
	return err
}
