package kubernetes

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rdmastat/rdmastat/internal/node"
	"github.com/rdmastat/rdmastat/pkg/metric"
	"github.com/rdmastat/rdmastat/plugins/outputs"
)

const interval = 10 * time.Second

var errAway = errors.New("connection refused")

// scene is an open output, and the server that it writes to.
type scene struct {
	output
	t     *testing.T
	began time.Time

	mu       sync.Mutex
	fail     func(context.Context) error
	attempts []time.Duration
	taken    []condition
}

func play(t *testing.T, test func(*scene)) {
	synctest.Test(t, func(t *testing.T) {
		s := &scene{t: t, began: time.Now()}
		s.keeper = startKeeper(s, slog.New(slog.DiscardHandler))
		defer s.keeper.cancel()
		test(s)
	})
}

func (*scene) read(context.Context) (condition, error) { return condition{}, nil }

func (s *scene) patch(ctx context.Context, _ string, conditions ...condition) ([]byte, error) {
	s.mu.Lock()
	fail := s.fail
	s.attempts = append(s.attempts, time.Since(s.began))
	if fail == nil {
		s.taken = append(s.taken, conditions...)
	}
	s.mu.Unlock()
	if fail != nil {
		return nil, fail(ctx)
	}
	return nil, nil
}

func (s *scene) failWith(fail func(context.Context) error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.fail = fail
}

// poll goes on for a time. A CRITICAL has new figures in each poll.
func (s *scene) poll(span time.Duration, status node.Status) {
	for range span / interval {
		points := []metric.Point{verdict(status)}
		if status != node.OK {
			points = append(points, finding(status, node.BlameLink, "ib0", time.Now().String()))
		}
		before := time.Now()
		require.NoError(s.t, s.Write(metric.Batch{Points: points}))
		require.Equal(s.t, before, time.Now(), "the poll was delayed")
		time.Sleep(interval)
	}
	synctest.Wait()
}

func TestAChangeGoesAtOnceAndTheRestSeldom(t *testing.T) {
	play(t, func(s *scene) {
		s.poll(11*time.Minute, node.OK)
		s.poll(150*time.Second, node.Critical)
		s.poll(interval, node.OK)
		time.Sleep(time.Hour) // the polls have stopped
		synctest.Wait()
		const m = time.Minute
		assert.Equal(t, []time.Duration{0, 5 * m, 10 * m, 11 * m, 12 * m, 13 * m, 13*m + m/2}, s.attempts)
		assert.Equal(t, 10*m, s.taken[2].Heartbeat.Sub(s.taken[2].Transition))
		assert.Equal(t, 2*m, s.taken[5].Heartbeat.Sub(s.taken[5].Transition))
	})
}

func TestAnOutageIsWaitedOutAndEndsWithTheNewestVerdict(t *testing.T) {
	play(t, func(s *scene) {
		s.failWith(func(context.Context) error { return errAway })
		s.poll(30*time.Minute, node.OK)
		s.poll(30*time.Minute, node.Critical)
		s.failWith(nil)
		s.poll(100*time.Second, node.Critical)
		assert.InDelta(t, 67, len(s.attempts), 20, "about one a minute")
		require.NotEmpty(t, s.taken)
		assert.Equal(t, "True", s.taken[0].Status)
		assert.Equal(t, 30*time.Minute, s.taken[0].Transition.Sub(s.began))
	})
}

func TestRetryAfterIsHeeded(t *testing.T) {
	play(t, func(s *scene) {
		s.failWith(func(context.Context) error { return &outputs.UnavailableError{Err: errAway, RetryAfter: time.Minute} })
		s.poll(time.Minute, node.OK)
		assert.ErrorIs(t, s.Close(s.t.Context()), errAway)
		assert.Len(t, s.attempts, 1)
	})
}

func TestAServerThatHangsDelaysNoPollAndNoReload(t *testing.T) {
	play(t, func(s *scene) {
		s.poll(interval, node.OK)
		s.failWith(func(ctx context.Context) error {
			<-ctx.Done()
			return ctx.Err()
		})
		s.poll(time.Minute, node.Critical)
		before := time.Now()
		assert.NoError(t, s.Close(s.t.Context()))
		assert.Equal(t, before, time.Now())
	})
}
