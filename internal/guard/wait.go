package guard

import (
	"context"
	"time"
)

// Wait waits for d, or less if ctx ends, and returns the error of ctx.
func Wait(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return ctx.Err()
}
