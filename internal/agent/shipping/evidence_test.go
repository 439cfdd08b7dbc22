package shipping

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rdmastat/rdmastat/pkg/metric"
	"github.com/rdmastat/rdmastat/plugins/outputs"
)

// set is what a database holds, since it keeps one of a line that comes twice.
func set(text string) []string { return slices.Compact(slices.Sorted(strings.Lines(text))) }

func without(text, bad string) []string {
	return slices.DeleteFunc(set(text), func(line string) bool { return strings.Contains(line, bad) })
}

// refusing refuses what isBad says without naming a line, and an empty write in other words.
func refusing(isBad func(lines string) bool) func(context.Context, string) error {
	return func(_ context.Context, lines string) error {
		switch {
		case lines == "":
			return &outputs.RefusedError{Reason: "the write was empty"}
		case isBad(lines):
			return &outputs.RefusedError{Reason: "invalid"}
		}
		return nil
	}
}

// hostPoll has a point of each of ten measurements, m0 to m9, for each device.
func hostPoll(devices, second int) (b metric.Batch, text string) {
	for device := range devices {
		for m := range 10 {
			name := fmt.Sprintf("m%d", m)
			b.Points = append(b.Points, metric.Point{
				Name: name, Time: time.Unix(0, int64(second+1)), Fields: []metric.Field{metric.Int("n", int64(device))},
			})
			text += fmt.Sprintf("%s n=%di %d\n", name, device, second+1)
		}
	}
	return b, text
}

func roomy(db *database) Settings {
	settings := db.settings()
	settings.Limits.Points, settings.BatchSize = 1_000_000, 5000
	return settings
}

func TestAServerThatRefusesEveryLineCostsNoneAndGetsFewRequests(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		db := database{answer: refusing(func(string) bool { return true })}
		s := open(t, roomy(&db))
		s.Start()
		s.Write(t.Context(), poll(0, 300))
		pass(59 * time.Minute)
		assert.Less(t, len(db.attempts), 25*int(s.Stats().Retries))
		db.fail(nil)
		require.NoError(t, s.Close(t.Context()))
		assert.Equal(t, lines(0, 300), db.stored)
		assert.Contains(t, db.log.String(), "invalid; it takes no line at all")
	})
}

func TestABatchThatIsAllBadGoesAfterAnUnbrokenHour(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var down bool
		refuse := refusing(func(string) bool { return true })
		var db database
		db.answer = func(ctx context.Context, lines string) error {
			db.Lock()
			defer db.Unlock()
			if down {
				return errDown
			}
			return refuse(ctx, lines)
		}
		s := open(t, db.settings())
		s.Start()
		s.Write(t.Context(), poll(0, 50))
		for _, next := range []bool{true, false} {
			pass(40 * time.Minute)
			db.Lock()
			down = next
			db.Unlock()
		}
		pass(59 * time.Minute)
		assert.Zero(t, s.Stats().Rejected)
		pass(3 * time.Minute)
		assert.EqualValues(t, 20, s.Stats().Rejected, "one batch")
		db.fail(nil)
		require.NoError(t, s.Close(t.Context()))
		assert.Equal(t, lines(20, 50), db.stored)
	})
}

func TestOldBadBatchesDoNotHoldUpNewGoodPoints(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		db := database{answer: refusing(func(lines string) bool { return strings.Contains(lines, "m n=") })}
		s := open(t, db.settings())
		s.Start()
		s.Write(t.Context(), poll(0, 60))
		pass(time.Minute)
		assert.Zero(t, s.Stats().Rejected)
		good, text := hostPoll(1, 0)
		s.Write(t.Context(), good)
		pass(time.Minute)
		assert.Equal(t, Stats{Written: 10, Rejected: 60, Retries: s.Stats().Retries}, s.Stats())
		require.NoError(t, s.Close(t.Context()))
		assert.Equal(t, set(text), set(db.stored))
	})
}

func TestAFaultThatBeginsOrEndsAtAnyRequestCostsNoGoodLine(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for range 300 {
		from, length, bad := r.IntN(40), r.IntN(80), fmt.Sprintf("m%d n=%di", r.IntN(10), r.IntN(6))
		synctest.Test(t, func(t *testing.T) {
			var db database
			db.answer = refusing(func(lines string) bool {
				request := len(db.attempts)
				return request > from && request <= from+length || strings.Contains(lines, bad)
			})
			s := open(t, db.settings())
			s.Start()
			batch, text := hostPoll(5, 0)
			s.Write(t.Context(), batch)
			pass(30 * time.Minute)
			require.NoError(t, s.Close(t.Context()))
			want := without(text, bad)
			require.Equal(t, want, set(db.stored), "requests %d+%d", from, length)
			require.EqualValues(t, len(want), s.Stats().Written)
			require.EqualValues(t, 50-len(want), s.Stats().Rejected)
		})
	}
}

func TestASickServerInTurnWithASoundOneCostsNoLine(t *testing.T) {
	var db database
	db.answer = refusing(func(string) bool { return len(db.attempts)%2 == 1 })
	settings := db.settings()
	settings.BatchSize = 2
	s := open(t, settings)
	s.Write(t.Context(), poll(0, 30))
	require.NoError(t, s.Close(t.Context()))
	assert.Equal(t, set(lines(0, 30)), set(db.stored))
}

// As InfluxDB 3 does on the path of 2.x, it refuses at once and takes a second to store.
func TestKeepsUpWhenOneMeasurementIsRefusedForGood(t *testing.T) {
	for _, schema := range []bool{true, false} {
		synctest.Test(t, func(t *testing.T) {
			stores := 0
			db := database{answer: func(_ context.Context, lines string) error {
				if strings.Contains(lines, "m3 ") {
					return &outputs.RefusedError{Reason: "too many columns", Schema: schema}
				}
				stores++
				time.Sleep(time.Second)
				return nil
			}}
			s := open(t, roomy(&db))
			s.Start()
			var all string
			for i := range 30 {
				batch, text := hostPoll(8, i)
				all += text
				s.Write(t.Context(), batch)
				pass(10 * time.Second)
				assert.LessOrEqual(t, s.Stats().Points, 2*80)
			}
			require.NoError(t, s.Close(t.Context()))
			assert.Equal(t, without(all, "m3 "), set(db.stored))
			assert.EqualValues(t, 30*8, s.Stats().Rejected)
			assert.Less(t, stores, 2*30+5)
			if schema {
				assert.Less(t, len(db.attempts), 2*30+10)
			}
		})
	}
}

func TestASchemaFaultSparesLinesOfAnotherShape(t *testing.T) {
	db := database{answer: func(_ context.Context, lines string) error {
		if strings.Contains(lines, "wide") || strings.Contains(lines, "n=0.5") {
			return &outputs.RefusedError{Reason: "schema", Schema: true}
		}
		return nil
	}}
	batch := poll(0, 10)
	batch.Points[2].Fields = append(batch.Points[2].Fields, metric.Int("wide", 1))
	batch.Points[3].Tags = []metric.Tag{{Key: "wide", Value: "a b"}}
	batch.Points[4].Fields = []metric.Field{metric.Float("n", 0.5)}
	s := open(t, db.settings())
	s.Write(t.Context(), batch)
	assert.EqualError(t, s.Close(t.Context()), "3 points were rejected and 0 dropped")
	assert.Equal(t, set(lines(0, 2)+lines(5, 10)), set(db.stored))
}

func TestASplitGoesOnWhereARateLimitStoppedIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var db database
		db.answer = func(_ context.Context, lines string) error {
			if len(db.attempts)%2 == 0 {
				return errDown
			}
			if strings.Contains(lines, "m0 ") {
				return &outputs.RefusedError{Reason: "schema", Schema: true}
			}
			return nil
		}
		s := open(t, roomy(&db))
		s.flusher.serverState.suspects["m0"] = true
		s.Start()
		batch, text := hostPoll(4, 0)
		s.Write(t.Context(), batch)
		pass(time.Minute)
		assert.Equal(t, Stats{Written: 36, Rejected: 4, Retries: 1}, s.Stats())
		require.NoError(t, s.Close(t.Context()))
		assert.Len(t, db.stored, len(strings.Join(without(text, "m0 "), "")), "nothing twice")
		assert.Contains(t, db.log.String(), "4 points were rejected: schema")
	})
}

func TestShapes(t *testing.T) {
	shape := func(text string) string { return (&line{text: []byte(text + " 1\n")}).shape() }
	assert.Equal(t, shape(`m,a=x\ y n=1i,s="a,b=c"`), shape(`m,a=z n=2i,s=""`))
	different := []string{`m n=1i`, `m n=1`, `m,n=1i n=1i`, `m\ n n=1i`, `m n=1i,o=1i`, `m n\=1i\,o=1i`, `m =1`, `m =2`}
	seen := map[string]bool{}
	for _, text := range different {
		seen[shape(text)] = true
	}
	assert.Len(t, seen, len(different))
}
