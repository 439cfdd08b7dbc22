//go:build linux

package collector_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/rdmastat/rdmastat/pkg/collector"
	"github.com/rdmastat/rdmastat/pkg/metric"
)

// pkeys is a backend that reports the size of each port's partition table.
type pkeys struct {
	env         *collector.Env
	Measurement string `toml:"measurement"`
}

func init() {
	collector.Register("pkeys", func(env *collector.Env) (collector.Backend, error) {
		b := &pkeys{env: env, Measurement: "rdma_pkeys"}
		return b, env.Decode(b)
	})
}

func (b *pkeys) Open(dev *collector.Device) collector.Reader     { return pkeyReader{b, dev} }
func (*pkeys) ReadHost(context.Context, *collector.Report) error { return nil }
func (*pkeys) Close()                                            {}

type pkeyReader struct {
	*pkeys
	dev *collector.Device
}

func (d pkeyReader) Read(ctx context.Context, stage collector.Stage, r *collector.Report) error {
	for _, port := range d.dev.Ports {
		if stage != collector.StageState || ctx.Err() != nil {
			break
		}
		entries, err := d.env.Host.ReadDir(port.Path + "/pkeys")
		if err != nil {
			r.Unreadable(port.Path+"/pkeys", err)
			continue
		}
		r.Add(port.Number, metric.Point{Name: d.Measurement, Fields: []metric.Field{metric.Int("slots", int64(len(entries)))}})
	}
	return nil
}

func ExampleRegister() {
	cfg := collector.DefaultConfig()
	cfg.Backends, cfg.HostSys = []string{"pkeys"}, "testdata/sys"
	c, err := collector.New(cfg, collector.Options{OmitHostname: true})
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()

	result, err := c.Poll(context.Background())
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		return
	}
	for _, p := range result.Points {
		if slots, ok := p.Field("slots"); ok {
			fmt.Println(p.Name, p.Tags, slots.Int())
		}
	}
	// Output: rdma_pkeys [{device mlx5_0} {driver mlx5} {port 1} {vendor mellanox}] 2
}
