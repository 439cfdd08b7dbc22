package agent

import (
	"log/slog"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/rdmastat/rdmastat/internal/agent/config"
	"github.com/rdmastat/rdmastat/internal/option"
	"github.com/rdmastat/rdmastat/pkg/metric"
)

func at(ms int64) time.Time { return time.UnixMilli(ms) }

func pollAt(ms ...int64) metric.Batch {
	batch := metric.Batch{Time: at(ms[0])}
	for _, m := range ms {
		batch.Points = append(batch.Points, metric.Point{Time: at(m)})
	}
	return batch
}

func TestNoTwoPollsShareATimestamp(t *testing.T) {
	s, log := stamper{precision: time.Second}, slog.New(slog.DiscardHandler)
	s.saw(at(9000)) // by an earlier process
	var got []int64
	for _, ms := range []int64{9200, 9700, 10000, 10400, 11003, 5100} {
		got = append(got, s.stamp(pollAt(ms), log).Points[0].Time.UnixNano())
	}
	assert.Equal(t, []int64{9200e6, 10000e6, 10000e6 + 1, 10400e6, 11000e6, 5100e6}, got)

	// Late owner dumps bear the stamps of the polls that began them.
	assert.Equal(t, pollAt(12000, 10000, 10400), s.stamp(pollAt(12010, 9700, 10400), log))
}

func TestSchedule(t *testing.T) {
	for name, c := range map[string]struct {
		round      bool
		now, ticks []int64
	}{
		"on the grid":                     {true, []int64{3000, 10002, 20900}, []int64{10000, 20000, 30000}},
		"first poll rounded up to a tick": {true, []int64{9700}, []int64{20000}},
		"slow poll":                       {true, []int64{3000, 34000}, []int64{10000, 40000}},
		"early timer":                     {true, []int64{3000, 9999}, []int64{10000, 20000}},
		"clock set back":                  {true, []int64{503000, 41000}, []int64{510000, 50000}},
		"clock set back a little":         {true, []int64{3000, 1500}, []int64{10000, 10000}},
		"off the grid, without drift":     {false, []int64{3000, 13400, 47000}, []int64{13000, 23000, 53000}},
	} {
		var s schedule
		cfg := config.Agent{Interval: option.Duration(10 * time.Second), RoundInterval: c.round}
		for i, now := range c.now {
			assert.Equal(t, c.ticks[i], now+s.wait(at(now), &cfg, time.Second).Milliseconds(), name)
		}
	}
}

func TestCollectionJitterSpreadsPollsAndDoesNotAddUp(t *testing.T) {
	cfg := config.Agent{Interval: option.Duration(10 * time.Second), RoundInterval: true}
	assert.NoError(t, cfg.CollectionJitter.UnmarshalText([]byte("4s")))
	var s schedule
	now, delays := at(0), map[time.Duration]bool{}
	for i := range int64(500) {
		now = now.Add(s.wait(now, &cfg, time.Second))
		delays[now.Sub(at((i+1)*10000)).Truncate(time.Second)] = true
	}
	assert.Equal(t, map[time.Duration]bool{0: true, time.Second: true, 2 * time.Second: true, 3 * time.Second: true}, delays)
}
