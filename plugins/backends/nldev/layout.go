package nldev

import (
	"context"

	"github.com/rdmastat/rdmastat/internal/host/nldev"
	"github.com/rdmastat/rdmastat/pkg/collector"
)

// PortNetdevs implements [identity.LayoutReader].
func (b *backend) PortNetdevs(ctx context.Context, dev *collector.Device, ports []int) (map[int]string, error) {
	names := map[int]string{}
	err := b.withHandle(ctx, dev, func(client *nldev.Client, handle nldev.Device) error {
		for _, number := range ports {
			if err := ctx.Err(); err != nil {
				return err
			}
			port, err := client.Port(handle, uint32(number))
			if err != nil {
				return err
			}
			if port.Netdev != "" {
				names[number] = port.Netdev
			}
		}
		return nil
	})
	return names, err
}

// PlanesOf implements [identity.LayoutReader].
func (b *backend) PlanesOf(ctx context.Context, dev *collector.Device) (parent string, err error) {
	err = b.withHandle(ctx, dev, func(_ *nldev.Client, handle nldev.Device) error {
		if handle.SMI {
			parent = handle.Parent
		}
		return nil
	})
	return parent, err
}

func (b *backend) withHandle(ctx context.Context, dev *collector.Device,
	use func(*nldev.Client, nldev.Device) error) error {
	client, err := b.pool.get()
	if err != nil {
		return err
	}
	defer b.pool.handOn(ctx, client)
	handle, err := b.directory.peek(ctx, client, dev)
	if err != nil {
		return err
	}
	return use(client, handle)
}
