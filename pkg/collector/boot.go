package collector

import (
	"context"
	"time"

	"github.com/rdmastat/rdmastat/internal/guard"
	"github.com/rdmastat/rdmastat/internal/host/boot"
	"github.com/rdmastat/rdmastat/internal/node"
)

// bootReader reads the boot once, since our own clock then tells its age.
type bootReader struct {
	call *guard.Call
	id   string
	// ahead is by how much the age is ahead of the host's Uptime.
	ahead time.Duration
}

func (c *Collector) readBoot(ctx context.Context, now time.Duration) node.Boot {
	b := &c.boot
	if b.call == nil || c.needs.Everything && !b.call.Running() {
		b.call = guard.NewCall(ctx, c.hostDeadline(), func(context.Context) error {
			id, age, err := boot.Read(c.host) // a host may well hide its /proc
			b.id, b.ahead = id, age-c.host.Uptime()
			return err
		})
		guard.RunAll(ctx, []*guard.Call{b.call})
	}
	if b.call.Running() || b.id == "" {
		return node.Boot{}
	}
	return node.Boot{ID: b.id, Age: now + b.ahead}
}
