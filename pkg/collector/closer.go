package collector

import (
	"context"
	"sync"
	"time"
)

// closer runs the calls that release something, each on a goroutine of its own: they are a
// backend's code, or wait for the kernel, and so can block or panic.
type closer struct {
	mu      sync.Mutex
	pending []chan struct{}
}

func (c *closer) start(release func()) {
	done := make(chan struct{})
	c.mu.Lock()
	c.pending = append(c.pending, done)
	c.mu.Unlock()
	go func() {
		defer close(done)
		ignorePanic(release)
	}()
}

// wait gives the calls that have been started some time to end. None is waited for twice.
func (c *closer) wait(ctx context.Context, limit time.Duration) {
	c.mu.Lock()
	pending := c.pending
	c.pending = nil
	c.mu.Unlock()
	if len(pending) == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	for _, done := range pending {
		select {
		case <-done:
		case <-ctx.Done():
		}
	}
}

// ignorePanic contains a panic where no report is left to hold it.
func ignorePanic(call func()) {
	defer func() { _ = recover() }()
	call()
}
