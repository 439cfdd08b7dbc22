package kubernetes

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/rdmastat/rdmastat/internal/guard"
	"github.com/rdmastat/rdmastat/plugins/outputs"
)

const (
	// heartbeat is that of node-problem-detector, and of the kubelet for a status that has not changed.
	heartbeat = 5 * time.Minute
	// rewording is the least time between two messages of one status. Their figures can change in each poll.
	rewording = time.Minute

	firstBackoff = time.Second
	maxBackoff   = time.Minute
)

// server is what a keeper needs of an [api].
type server interface {
	read(ctx context.Context) (condition, error)
	patch(ctx context.Context, query string, conditions ...condition) ([]byte, error)
}

// keeper brings the node's condition up to date, on a goroutine of its own. It sends only what
// a poll has offered, so the heartbeat stops when the polls do.
type keeper struct {
	server server
	log    *slog.Logger

	offers  chan condition // has the latest that has not been taken
	offered bool
	cancel  context.CancelFunc
	// tried is closed after the first attempt, and ended with the goroutine.
	tried, ended chan struct{}

	// These belong to the goroutine. sent is the last that the server took.
	sent       condition
	failure    error
	failureLog guard.Throttle
	// found is the node's condition from before this process, and began when our first status did.
	found *condition
	began time.Time
}

func startKeeper(s server, log *slog.Logger) *keeper {
	ctx, cancel := context.WithCancel(context.Background())
	k := &keeper{
		server: s, log: log, cancel: cancel,
		offers: make(chan condition, 1), tried: make(chan struct{}), ended: make(chan struct{}),
	}
	go k.run(ctx)
	return k
}

// offer never waits.
func (k *keeper) offer(c condition) {
	k.offered = true
	k.newest(c) // makes room
	k.offers <- c
}

// newest takes the offer that waits, and otherwise returns c.
func (k *keeper) newest(c condition) condition {
	select {
	case c = <-k.offers:
	default:
	}
	return c
}

// stop waits only for the very first attempt, which is the one of -once. It fails if none has worked.
func (k *keeper) stop(ctx context.Context) error {
	if k.offered {
		select {
		case <-k.tried:
		case <-ctx.Done():
		}
	}
	k.cancel()
	if <-k.ended; k.hasSent() {
		return nil
	}
	return k.failure
}

func (k *keeper) run(ctx context.Context) {
	defer close(k.ended)
	for ctx.Err() == nil {
		select {
		case <-ctx.Done():
		case c := <-k.offers:
			if k.isDue(c) {
				k.deliver(ctx, c)
			}
		}
	}
}

func (k *keeper) hasSent() bool { return k.sent.Status != "" }

func (k *keeper) isDue(c condition) bool {
	age := c.Heartbeat.Sub(k.sent.Heartbeat)
	return c.Status != k.sent.Status || age >= heartbeat || c.Message != k.sent.Message && age >= rewording
}

// deliver tries until the server has the newest condition, or ctx ends.
func (k *keeper) deliver(ctx context.Context, c condition) {
	delays := backoff.ExponentialBackOff{
		InitialInterval: firstBackoff, MaxInterval: maxBackoff, Multiplier: 2, RandomizationFactor: 0.5,
	}
	delays.Reset()
	for ; ; c = k.newest(c) {
		isFirst := !k.hasSent() && k.failure == nil
		if k.failure = k.send(ctx, c); isFirst {
			close(k.tried)
		}
		if k.failure == nil || ctx.Err() != nil {
			return
		}
		if k.failureLog.Allow(k.failure.Error()) {
			k.log.Error("the condition is not set, and is tried again: " + k.failure.Error())
		}
		delay := delays.NextBackOff()
		if refusal, ok := errors.AsType[*outputs.UnavailableError](k.failure); ok {
			delay += min(refusal.RetryAfter, heartbeat)
		}
		if guard.Wait(ctx, delay) != nil {
			return
		}
	}
}

func (k *keeper) send(ctx context.Context, c condition) error {
	if k.began.IsZero() {
		k.began = c.Transition
	}
	if k.found == nil {
		found, err := k.server.read(ctx)
		if err != nil {
			return err
		}
		k.found = &found
	}
	// Remediation waits for a status to have lasted, so a restart must not begin that time anew.
	if c.Transition.Equal(k.began) && c.Status == k.found.Status && !k.found.Transition.IsZero() {
		c.Transition = k.found.Transition
	}
	if _, err := k.server.patch(ctx, forReal, c); err != nil {
		return err
	}
	if k.failureLog.Reset() || c.Status != k.sent.Status {
		k.log.Info("the node's condition " + c.Type + " is " + c.Status)
	}
	k.sent = c
	return nil
}
