package shipping

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rdmastat/rdmastat/internal/agent/logging"
	"github.com/rdmastat/rdmastat/internal/agent/shipping/buffer"
	"github.com/rdmastat/rdmastat/pkg/metric"
	"github.com/rdmastat/rdmastat/plugins/outputs"
)

// These tests run on synctest's clock, so their times are exact and take no time.

var errDown = errors.New("connection refused")

// database stores a request whole, unless its answer is an error.
type database struct {
	sync.Mutex
	answer   func(ctx context.Context, lines string) error
	stored   string
	attempts []time.Time
	log      bytes.Buffer
}

func (d *database) Send(ctx context.Context, lines []byte) error {
	d.Lock()
	d.attempts = append(d.attempts, time.Now())
	answer := d.answer
	d.Unlock()
	if answer != nil {
		if err := answer(ctx, string(lines)); err != nil {
			return err
		}
	}
	d.Lock()
	defer d.Unlock()
	d.stored += string(lines)
	return nil
}

func (*database) Check(context.Context) error { return nil }
func (*database) Close()                      {}

func (d *database) fail(err error) {
	d.Lock()
	defer d.Unlock()
	d.answer = func(context.Context, string) error { return err }
}

func (d *database) settings() Settings {
	return Settings{
		Sender: d, Log: logging.New(&d.log, slog.LevelInfo, false),
		Limits: buffer.Limits{Points: 100}, BatchSize: 20, FlushInterval: 10 * time.Second,
	}
}

func open(t *testing.T, settings Settings) *Shipper {
	s, err := Open(settings)
	require.NoError(t, err)
	return s
}

func poll(from, to int) (b metric.Batch) {
	for i := from; i < to; i++ {
		b.Points = append(b.Points, metric.Point{Name: "m", Time: time.Unix(0, 1), Fields: []metric.Field{metric.Int("n", int64(i))}})
	}
	return b
}

func lines(from, to int) (text string) {
	for i := from; i < to; i++ {
		text += fmt.Sprintf("m n=%di 1\n", i)
	}
	return text
}

func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func TestFlushesOnTheIntervalOrWithAFullBatch(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var db database
		s := open(t, db.settings())
		s.Start()
		s.Write(t.Context(), poll(0, 5))
		pass(9 * time.Second)
		assert.Zero(t, s.Stats().Written)
		pass(time.Second)
		assert.EqualValues(t, 5, s.Stats().Written)

		s.Write(t.Context(), poll(5, 50))
		pass(0)
		assert.EqualValues(t, 50, s.Stats().Written)
		require.NoError(t, s.Close(t.Context()))
		assert.Equal(t, lines(0, 50), db.stored)
		assert.Len(t, db.attempts, 1+3)
	})
}

func TestJitterSpreadsHostsThatPollInStep(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		hosts, shippers := make([]database, 500), make([]*Shipper, 500)
		for i := range hosts {
			settings := hosts[i].settings()
			settings.FlushJitter = 10 * time.Second
			shippers[i] = open(t, settings)
			shippers[i].Start()
			shippers[i].Write(t.Context(), poll(0, 25))
		}
		pass(20 * time.Second)
		perSecond := map[time.Duration]int{}
		for i := range hosts {
			require.NoError(t, shippers[i].Close(t.Context()))
			perSecond[hosts[i].attempts[0].Sub(start)/time.Second]++
		}
		for second := time.Duration(10); second < 20; second++ {
			assert.InDelta(t, 50, perSecond[second], 45)
		}
	})
}

func TestOutageIsRetriedWithBackoffAndLosesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var db database
		db.fail(errDown)
		s := open(t, db.settings())
		s.Start()
		for i := range 60 {
			s.Write(t.Context(), poll(i, i+1))
			pass(10 * time.Second)
		}
		db.fail(nil)
		pass(45 * time.Second)
		stats := s.Stats()
		require.NoError(t, s.Close(t.Context()))

		assert.Equal(t, lines(0, 60), db.stored)
		assert.EqualValues(t, 60, stats.Written)
		var waits []time.Duration
		for i := range int(stats.Retries) {
			waits = append(waits, db.attempts[i+1].Sub(db.attempts[i]))
		}
		assert.InDelta(t, 0.5, waits[0].Seconds(), 0.25)
		for _, wait := range waits[6:] {
			assert.InDelta(t, 30, wait.Seconds(), 15)
		}
		assert.Len(t, slices.Compact(slices.Clone(waits)), len(waits), "jittered")
		assert.LessOrEqual(t, strings.Count(db.log.String(), "E! cannot write"), 10, "once a minute at most")
		assert.Contains(t, db.log.String(), "I! writing again")
	})
}

func TestRetryAfterIsHonouredEvenWhenStopping(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var db database
		db.fail(&outputs.UnavailableError{Err: errDown, RetryAfter: 2 * time.Minute})
		s := open(t, db.settings())
		s.Start()
		for i := range 3 {
			s.Write(t.Context(), poll(i*30, i*30+30))
			pass(time.Minute)
		}
		assert.EqualError(t, s.Close(t.Context()), "90 points could not be delivered and are lost")
		require.Len(t, db.attempts, 2)
		assert.InDelta(t, 120.5, db.attempts[1].Sub(db.attempts[0]).Seconds(), 0.25)
	})
}

func TestOverflowIsCountedAndLogged(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var db database
		db.fail(errDown)
		s := open(t, db.settings())
		s.Start()
		for i := range 13 {
			s.Write(t.Context(), poll(i*10, i*10+10))
			pass(time.Second)
		}
		db.fail(nil)
		require.NoError(t, s.Close(t.Context()))
		assert.Equal(t, lines(30, 130), db.stored)
		assert.EqualValues(t, 30, s.Stats().Dropped)
		assert.Contains(t, db.log.String(), "dropped the 10 oldest points")
		assert.Contains(t, db.log.String(), "dropped the 20 oldest points of the buffer; raise metric_buffer_limit")
	})
}

func TestOnlyBadLinesAreLost(t *testing.T) {
	for name, refusal := range map[string]*outputs.RefusedError{
		"refused":   {Reason: "unable to parse"},
		"too large": {Reason: "413", TooLarge: true},
	} {
		t.Run(name, func(t *testing.T) {
			db := database{answer: func(_ context.Context, lines string) error {
				if strings.Contains(lines, "n=3i") || strings.Contains(lines, "n=19i") {
					return refusal
				}
				return nil
			}}
			s := open(t, db.settings())
			s.Write(t.Context(), poll(0, 30))
			assert.EqualError(t, s.Close(t.Context()), "2 points were rejected and 0 dropped")
			assert.Equal(t, set(lines(0, 3)+lines(4, 19)+lines(20, 30)), set(db.stored))
			assert.EqualValues(t, 28, s.Stats().Written)
			assert.Contains(t, db.log.String(), "2 points were rejected: "+refusal.Reason)
		})
	}
}

func TestOutageInTheMiddleOfASplitRepeatsNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var db database
		db.answer = func(_ context.Context, lines string) error {
			switch {
			case strings.Count(lines, "\n") > 5:
				return &outputs.RefusedError{TooLarge: true}
			case len(db.attempts) == 5:
				return errDown
			}
			return nil
		}
		s := open(t, db.settings())
		s.Write(t.Context(), poll(0, 60))
		require.NoError(t, s.Close(t.Context()))
		assert.Equal(t, lines(0, 60), db.stored)
		assert.EqualValues(t, 1, s.Stats().Retries)
	})
}

func TestPartialWriteIsNotSplit(t *testing.T) {
	var db database
	db.fail(&outputs.RefusedError{Reason: "partial write", Lost: 3})
	s := open(t, db.settings())
	s.Write(t.Context(), poll(0, 10))
	require.Error(t, s.Close(t.Context()))
	assert.Equal(t, Stats{Written: 7, Rejected: 3}, s.Stats())
	assert.Len(t, db.attempts, 1)
}

func TestRefusalOfEveryRequestIsNotBlamedOnTheLines(t *testing.T) {
	var db database
	db.fail(&outputs.RefusedError{Reason: "Client sent an HTTP request to an HTTPS server."})
	settings := db.settings()
	settings.Limits.Spool.Path, settings.Limits.SpoolBytes = t.TempDir()+"/a.spool", 1<<20
	s := open(t, settings)
	s.Write(t.Context(), poll(0, 10))
	assert.EqualError(t, s.Close(t.Context()), "10 points could not be delivered and wait in the spool")

	db.fail(nil)
	require.NoError(t, open(t, settings).Close(t.Context()))
	assert.Equal(t, lines(0, 10), db.stored)
}

func TestLinesAreKeptUnlessAnEmptyWriteClearsTheRequest(t *testing.T) {
	requests := 0
	for name, answer := range map[string]func(lines string) error{
		"numbered refusals": func(string) error {
			requests++
			return &outputs.RefusedError{Reason: fmt.Sprintf("400: blocked, request %d", requests)}
		},
		"everything is too large": func(string) error { return &outputs.RefusedError{Reason: "413", TooLarge: true} },
		"no answer to the empty write": func(lines string) error {
			if lines == "" {
				return errDown
			}
			return &outputs.RefusedError{Reason: "400"}
		},
	} {
		synctest.Test(t, func(t *testing.T) {
			db := database{answer: func(_ context.Context, lines string) error { return answer(lines) }}
			s := open(t, db.settings())
			s.Start()
			s.Write(t.Context(), poll(0, 25))
			pass(time.Minute)
			assert.Zero(t, s.Stats().Rejected, name)
			db.fail(nil)
			require.NoError(t, s.Close(t.Context()))
			assert.Equal(t, lines(0, 25), db.stored, name)
		})
	}
}

func TestReplayWaitsForASlowAndShakyDatabase(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var db database
		db.answer = func(context.Context, string) error {
			time.Sleep(time.Second)
			if len(db.attempts)%3 == 0 {
				return errDown
			}
			return nil
		}
		s := open(t, db.settings())
		s.Write(t.Context(), poll(0, 750)) // more than the buffer holds
		for i := 750; i < 1500; i += 30 {
			s.Write(t.Context(), poll(i, i+30))
		}
		require.NoError(t, s.Close(t.Context()))
		assert.Equal(t, lines(0, 1500), db.stored)
	})
}

func TestReplayGivesUpOnADeadDatabase(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var db database
		db.fail(errDown)
		s, start := open(t, db.settings()), time.Now()
		for i := 0; i < 1500; i += 30 {
			s.Write(t.Context(), poll(i, i+30))
		}
		assert.EqualError(t, s.Close(t.Context()), "100 points could not be delivered and are lost\n0 points were rejected and 1400 dropped")
		assert.LessOrEqual(t, time.Since(start), 10*time.Second)
	})
}

func TestHungDatabaseDelaysNeitherWriteNorClose(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		db := database{answer: func(ctx context.Context, _ string) error {
			<-ctx.Done()
			return ctx.Err()
		}}
		s, start := open(t, db.settings()), time.Now()
		s.Start()
		for range 10 {
			s.Write(t.Context(), poll(0, 50))
			pass(0)
		}
		ctx, cancel := context.WithTimeout(t.Context(), 5*time.Second)
		defer cancel()
		require.Error(t, s.Close(ctx))
		assert.Equal(t, 5*time.Second, time.Since(start))
		assert.EqualValues(t, 400, s.Stats().Dropped)
	})
}

func TestNewSettingsGetTheBufferAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var wrong, right database
		wrong.fail(&outputs.UnavailableError{Err: errDown, RetryAfter: 10 * time.Minute})
		s := open(t, wrong.settings())
		s.Start()
		s.Write(t.Context(), poll(0, 30))
		pass(time.Minute)

		require.NoError(t, s.Prepare(right.settings()))
		s.Apply(right.settings())
		pass(time.Second)
		assert.EqualValues(t, 30, s.Stats().Written)
		require.NoError(t, s.Close(t.Context()))
		assert.Equal(t, lines(0, 30), right.stored)
	})
}
