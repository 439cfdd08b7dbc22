package collector

import (
	"context"
	"time"

	"github.com/rdmastat/rdmastat/internal/host/boot"
)

// Boot tells one boot of the host from another. It is empty if it cannot be read.
type Boot struct {
	ID string
	// Age is the time since the host booted.
	Age time.Duration
}

// bootJob reads the boot once, since our own clock then tells its age.
type bootJob struct {
	job
	started bool
	id      string
	// ahead is by how much the age is ahead of the host's Uptime.
	ahead time.Duration
}

func (c *Collector) readBoot(ctx context.Context, now time.Duration) Boot {
	j := &c.boot
	due := c.needs.Everything || c.wantsStatus && !j.started
	if due && !j.running.Load() {
		j.started = true
		runJobs(ctx, []*job{j.prepare(ctx, c.hostDeadline(), func() {
			ignorePanic(func() {
				id, age, _ := boot.Read(c.host) // a host may well hide its /proc
				j.id, j.ahead = id, age-c.host.Uptime()
			})
		})})
		j.seal(0)
	}
	if !j.started || j.running.Load() || j.id == "" {
		return Boot{}
	}
	return Boot{ID: j.id, Age: now + j.ahead}
}
