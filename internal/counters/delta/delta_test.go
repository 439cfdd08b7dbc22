package delta_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rdmastat/rdmastat/internal/counters/delta"
)

const interval = 10 * time.Second

// spell writes each step after the first as its delta, with ! for a reset, or as ? for a doubtful one.
func spell(most float64, values ...int64) string {
	var (
		t     delta.Tracker
		steps []string
	)
	for i, value := range values {
		switch step := t.Advance(value, delta.At(time.Duration(i)*interval), most); {
		case step.Doubtful:
			steps = append(steps, "?")
		case step.Reset:
			steps = append(steps, fmt.Sprint(step.Delta, "!"))
		case step.Known:
			steps = append(steps, fmt.Sprint(step.Delta))
		}
	}
	return strings.Join(steps, " ")
}

func TestSteps(t *testing.T) {
	for name, c := range map[string]struct {
		most   float64
		values []int64
		want   string
	}{
		"it counts":                  {0, []int64{5, 5, 8}, "0 3"},
		"one failed read":            {0, []int64{4, 0, 4, 5}, "? 0 1"},
		"three, with events between": {0, []int64{4, 0, 0, 0, 6}, "? ? ? 2"},
		"a clear":                    {0, []int64{9, 0, 0, 2, 3}, "? ? 2! 1"},
		"a clear, and events since":  {0, []int64{9, 5, 6}, "5! 1"},
		"a flap long after a clear":  {0, []int64{1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1}, "? ? ? ? ? ? ? 0! 0 1"},
		"a long failure":             {0, []int64{9, 0, 0, 0, 0, 0, 0, 0, 0, 0, 9}, "? ? ? ? ? ? ? 0! 0 0"},
		"a stale value":              {0, []int64{1000, 990, 1010}, "? 10"},
		"a failure after a slip":     {0, []int64{99, 95, 95, 95, 95, 95, 95, 95, 95, 0, 95}, "? ? ? ? ? ? ? 0! ? 0"},
		"a wrap":                     {100, []int64{1<<32 - 300, 200, 700}, "200! 500"},
		"a spike":                    {100, []int64{500, 1 << 62, 900}, "? 400"},
		"a failed first read":        {100, []int64{0, 1e15, 1e15 + 7}, "? 7!"},
		"another, large counter":     {100, []int64{1e15, 1e9, 1e9 + 7}, "? 7!"},
	} {
		assert.Equal(t, c.want, spell(c.most, c.values...), name)
	}
}

func TestRates(t *testing.T) {
	var tracker delta.Tracker
	rate := func(value int64, now delta.When) any {
		if step := tracker.Advance(value, now, 0); step.HasRate {
			return step.PerSecond
		}
		return nil
	}
	assert.Nil(t, rate(1000, delta.At(0)))
	assert.Equal(t, 10.0, rate(1100, delta.At(interval)))
	assert.Nil(t, rate(0, delta.At(2*interval)))
	assert.Equal(t, 20.0, rate(1500, delta.At(3*interval)), "over both intervals")
	assert.Nil(t, rate(1600, delta.When{Ended: 4 * interval, Vague: true}))
	assert.Equal(t, 30.0, rate(2100, delta.At(5*interval)), "over both intervals")
	assert.Nil(t, rate(2200, delta.When{Began: 6 * interval, Ended: 6*interval + 4*time.Second}))
}

// A model of a counter knows what it truly counted, whatever was read.
func TestNoMishapInventsAnEvent(t *testing.T) {
	const most = 1000
	for seed := range uint64(320) {
		random := rand.New(rand.NewPCG(seed, 21))
		var (
			glitches, clears = seed&1 != 0, seed&2 != 0
			wraps, saturates = seed&12 == 4, seed&12 == 8
			limit            = int64(1 << 20)

			tracker               delta.Tracker
			value, truth, counted = 1 + random.Int64N(limit-1), int64(0), int64(0)
			missed                int64 // what clears and wraps have hidden
			last                  = value
		)
		tracker.Advance(value, delta.At(0), most)
		for poll := 1; poll <= 200; poll++ {
			events := random.Int64N(most*10) * random.Int64N(2)
			if saturates {
				events = min(events, limit-value)
			}
			truth, value = truth+events, value+events
			// A clear is seen only if the counter is then well below its last reading.
			if clears && last > 10*most*10 && random.IntN(30) == 0 {
				missed, last, value = missed+value-last, 0, 0
			}
			if wraps && value >= limit {
				missed, last, value = missed+limit-last, 0, value-limit
			}
			read := value
			switch mishap := random.IntN(10); {
			case poll > 190 || last == 0:
			case mishap == 0:
				continue
			case mishap == 1 && glitches:
				read = 0
			}
			step := tracker.Advance(read, delta.At(time.Duration(poll)*interval), most)
			if counted += step.Delta; read == value {
				last = value
			}
			require.GreaterOrEqual(t, step.Delta, int64(0), "seed %d", seed)
			require.LessOrEqual(t, counted, truth, "seed %d, poll %d", seed, poll)
			require.LessOrEqual(t, step.PerSecond, float64(most), "seed %d, poll %d", seed, poll)
		}
		require.Equal(t, truth-missed, counted, "seed %d", seed)
	}
}
