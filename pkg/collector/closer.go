package collector

import (
	"context"
	"sync"
	"time"

	"github.com/rdmastat/rdmastat/internal/guard"
)

// closer runs the calls that release something. They are a backend's code, or wait for the kernel.
type closer struct {
	mu      sync.Mutex
	pending []*guard.Call
}

func (c *closer) start(release func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.pending = append(c.pending, guard.Go(func() error {
		release()
		return nil
	}))
}

// wait gives the calls that have been started some time to end. None is waited for twice.
func (c *closer) wait(ctx context.Context, limit time.Duration) {
	c.mu.Lock()
	pending := c.pending
	c.pending = nil
	c.mu.Unlock()
	deadline := time.Now().Add(limit)
	for _, call := range pending {
		_ = call.Wait(ctx, time.Until(deadline)) // nobody is left to tell
	}
}
