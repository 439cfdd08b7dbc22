package guard

import (
	"context"
	"sync"
	"sync/atomic"
	"time"
)

// Gate is a lock for calls that can hang. Waiting for it never makes a healthy device late.
// The zero value is open.
type Gate struct {
	mu    sync.Mutex
	freed chan struct{} // nil while open
	since time.Time
	// The callers that are inside Enter, and inside EnterLater.
	urgent, later atomic.Int32
}

// Enter reports whether the caller got through, and so must call Leave. It waits for at most half
// of the time that ctx has left, and not at all for a holder who has taken that long already.
func (g *Gate) Enter(ctx context.Context) bool {
	g.urgent.Add(1)
	defer g.urgent.Add(-1)
	return g.enter(ctx, func() bool { return false })
}

// EnterLater is like Enter for work in the background, and lets all who wait in Enter go first.
func (g *Gate) EnterLater(ctx context.Context) bool {
	g.later.Add(1)
	defer g.later.Add(-1)
	return g.enter(ctx, func() bool { return g.urgent.Load() > 0 })
}

// EnterLast is for long runs of slow calls, and lets those in EnterLater go first as well.
func (g *Gate) EnterLast(ctx context.Context) bool {
	return g.enter(ctx, func() bool { return g.urgent.Load() > 0 || g.later.Load() > 0 })
}

func (g *Gate) enter(ctx context.Context, yields func() bool) bool {
	deadline, _ := ctx.Deadline()
	patience := time.Until(deadline) / 2
	giveUp := time.Now().Add(patience)
	for {
		for yields() {
			if Wait(ctx, time.Millisecond) != nil || time.Now().After(giveUp) {
				return false
			}
		}
		g.mu.Lock()
		freed, since := g.freed, g.since
		if freed == nil {
			g.freed, g.since = make(chan struct{}), time.Now()
		}
		g.mu.Unlock()
		if freed == nil {
			return true
		}
		select {
		case <-freed:
		case <-ctx.Done():
			return false
		case <-time.After(min(time.Until(giveUp), patience-time.Since(since))):
			return false
		}
	}
}

// Leave opens the gate.
func (g *Gate) Leave() {
	g.mu.Lock()
	defer g.mu.Unlock()
	close(g.freed)
	g.freed = nil
}
