//go:build linux

package collector_test

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rdmastat/rdmastat/internal/host/recording"
	"github.com/rdmastat/rdmastat/internal/monitor"
	"github.com/rdmastat/rdmastat/internal/node"
	"github.com/rdmastat/rdmastat/internal/testing/fakehost"
	"github.com/rdmastat/rdmastat/internal/testing/polltest"
	"github.com/rdmastat/rdmastat/pkg/collector"
	"github.com/rdmastat/rdmastat/pkg/metric"
)

// counting is a slow reading whose counter rises by 60 each time.
func counting(name string) collector.SlowReading {
	var count atomic.Int64
	return collector.SlowReading{Name: name, Read: func(_ context.Context, r *collector.Report) error {
		n := count.Add(60)
		lane := []metric.Tag{{Key: "lane", Value: "2"}}
		r.Add(1, metric.Point{Name: name, Kind: metric.Counter, Tags: lane, Fields: []metric.Field{metric.Int("n", n)}})
		return nil
	}}
}

func TestASlowReadingComesOnceEachIntervalAndStandsMeanwhile(t *testing.T) {
	stage(t, staged{slow: []collector.SlowReading{counting("optics")}})
	h := oneCard(t)
	opts := monitor.Options{Host: h, NoSurveys: true}
	p, began := polltest.NewWith(t, opts, "backends = ['acme']\nslow_interval = '30s'"), h.Now()
	for i := range 7 {
		poll, fresh := p.Next(), i%3 == 0
		assert.Equal(t, fresh, len(poll.All("optics")) == 1, i)
		assert.Equal(t, !fresh, len(poll.Standing) == 1, i)
		require.Len(t, poll.Frame.Devices[0].Details, 1)
		d := poll.Frame.Devices[0].Details[0]
		assert.Equal(t, []any{1, "lane 2", fresh}, []any{d.Port, d.Label, d.Fresh}, i)
		assert.Equal(t, began.Add(time.Duration(i/3)*30*time.Second), d.Time, i)
		if i >= 3 {
			assert.Equal(t, some(2.0), d.Values[0].PerSecond, i)
		}
		h.Advance(10 * time.Second)
	}
}

func TestASlowReadingHasDeltasHoweverLongItsInterval(t *testing.T) {
	stage(t, staged{slow: []collector.SlowReading{counting("optics")}})
	h := oneCard(t)
	p := polltest.New(t, h, "backends = ['acme']\nslow_interval = '3h'")
	for range 3 {
		p.Next()
		h.Advance(time.Hour)
	}
	assert.Equal(t, some[int64](60), p.Next().Frame.Devices[0].Details[0].Values[0].Delta)
}

func TestAReadingForOneRegistrationIsRepeatedOnlyUntilItWorks(t *testing.T) {
	calls, works := 0, counting("limits")
	stage(t, staged{slow: []collector.SlowReading{{Name: "limits", Once: true,
		Read: func(ctx context.Context, r *collector.Report) error {
			calls++
			if calls == 1 {
				return errors.New("not yet")
			}
			return works.Read(ctx, r)
		},
	}}})
	h := fakehost.New(t.TempDir())
	d := h.Add("mlx5_0", fakehost.MLX5())
	p := polltest.New(t, h, "backends = ['acme']")
	for range 5 {
		p.Next()
		h.Advance(time.Hour)
	}
	assert.Equal(t, 2, calls)
	d.Rename("ib0")
	assert.Len(t, p.Next().All("limits"), 1)
}

func TestASlowReadingThatHangsCostsOnlyItsValuesAlsoInAReplay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var calls atomic.Int32
		block := blocker(t)
		hung := collector.SlowReading{Name: "hung", Read: func(context.Context, *collector.Report) error {
			calls.Add(1)
			block()
			return nil
		}}
		stage(t, staged{slow: []collector.SlowReading{hung, counting("optics")}})
		const config = "backends = ['acme', 'nldev']\nslow_interval = '1s'"
		check := func(poll polltest.Poll) {
			assert.Equal(t, 1, poll.Fields("rdma_device")["up"])
			assert.Len(t, poll.All("optics"), 1)
			assert.Equal(t, "ok", poll.Fields("rdma_collector backend=nldev")["status"])
			late := slices.DeleteFunc(poll.Problems, func(p node.Problem) bool {
				return p.Cause != node.TimedOut || p.Backend != "acme"
			})
			require.Len(t, late, 1)
			assert.Equal(t, []any{"hung", true}, []any{late[0].Subject, late[0].Background})
		}
		var file bytes.Buffer
		h := oneCard(t)
		recorder := recording.NewRecorder(h, &file)
		live := polltest.New(t, recorder, config)
		for range 3 {
			check(live.Next())
			h.Advance(10 * time.Second)
		}
		assert.EqualValues(t, len(stagedNames), calls.Load(), "one call in flight for each backend")
		require.NoError(t, recorder.Close())

		hung.Read = func(context.Context, *collector.Report) error { return nil }
		stage(t, staged{slow: []collector.SlowReading{hung, counting("optics")}})
		player, err := recording.Read(&file)
		require.NoError(t, err)
		replay := polltest.New(t, player, config)
		for range 3 {
			check(replay.Next())
		}
	})
}
