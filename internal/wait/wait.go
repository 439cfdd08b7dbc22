// Package wait pauses until a time has passed or a context has ended.
package wait

import (
	"context"
	"time"
)

// For waits for d, or less if ctx ends, and returns the error of ctx.
func For(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return ctx.Err()
}
