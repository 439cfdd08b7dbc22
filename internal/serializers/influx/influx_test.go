package influx

import (
	"fmt"
	"math"
	"testing"
	"time"

	"github.com/influxdata/line-protocol/v2/lineprotocol"
	"github.com/stretchr/testify/require"

	"github.com/rdmastat/rdmastat/pkg/metric"
)

// reference writes a point with InfluxData's encoder.
func reference(enc *lineprotocol.Encoder, p metric.Point) {
	enc.StartLine(p.Name)
	for _, t := range p.Tags {
		enc.AddTag(t.Key, t.Value)
	}
	for _, f := range p.Fields {
		v, ok := lineprotocol.IntValue(f.Int()), true
		switch f.Type() {
		case metric.FloatType:
			v, ok = lineprotocol.FloatValue(f.Float())
		case metric.TextType:
			v, ok = lineprotocol.StringValue(f.Text())
		}
		if ok {
			enc.AddField(f.Key, v)
		}
	}
	enc.EndLine(p.Time)
}

func requireSameAsReference(t *testing.T, p metric.Point) {
	var enc lineprotocol.Encoder
	reference(&enc, p)
	got, err := Append([]byte("before\n"), []metric.Point{p})
	require.Equal(t, enc.Err() == nil, err == nil, "%+v: %v, %v", p, enc.Err(), err)
	require.Equal(t, "before\n"+string(enc.Bytes()), string(got))
}

// requireInEveryPlace tries a text as each part of a point.
func requireInEveryPlace(t *testing.T, text string, number float64) {
	for place := range 6 {
		texts := [6]string{"m", "k", "v", "f", "t", "x"}
		texts[place] = text
		requireSameAsReference(t, metric.Point{
			Name: texts[0], Time: time.Unix(1700000000, 5),
			Tags:   []metric.Tag{{Key: "a", Value: "b c"}, {Key: texts[1], Value: texts[2]}},
			Fields: []metric.Field{metric.Float(texts[5], number), metric.Int(texts[3], math.MinInt64), metric.Text("s", texts[4])},
		})
	}
}

func FuzzSameAsReference(f *testing.F) {
	for i, number := range []float64{0, 16, -0.25, 1e6, 1e21, 1.0 / 3, 5e-324, math.MaxFloat64, math.NaN(), math.Inf(-1)} {
		f.Add([]string{"", "é", "a", `\ `, "\u2028"}[i%5], number)
	}
	f.Fuzz(requireInEveryPlace)
}

func TestEveryByteIsWrittenAsByTheReference(t *testing.T) {
	for c := range 256 {
		one := string([]byte{byte(c)})
		for _, text := range []string{one, "b" + one, "b" + one + "c", `b\` + one} {
			requireInEveryPlace(t, text, 1)
		}
	}
}

func TestTimesAndEmptyPointsAreWrittenAsByTheReference(t *testing.T) {
	for _, at := range []time.Time{{}, time.Unix(0, 0), time.Unix(-1, 0), minTime, minTime.Add(-1), maxTime, maxTime.Add(1)} {
		for _, fields := range [][]metric.Field{nil, {metric.Float("x", math.NaN())}, {metric.Int("n", 1)}} {
			requireSameAsReference(t, metric.Point{Name: "m", Time: at, Fields: fields})
		}
	}
}

// BenchmarkAppend is the reason for an encoder of our own. Its poll is nine ports' counters.
func BenchmarkAppend(b *testing.B) {
	var points []metric.Point
	for i := range 9 * 5 {
		p := metric.Point{Name: "rdma_hw_counters", Time: time.Unix(1700000000, 0), Tags: []metric.Tag{
			{Key: "device", Value: fmt.Sprint("mlx5_", i/5)}, {Key: "driver", Value: "mlx5_core"},
			{Key: "host", Value: "node-0042"}, {Key: "node_desc", Value: "node-0042 HCA-1"}, {Key: "port", Value: "1"},
		}}
		for n := range 12 {
			p.Fields = append(p.Fields, metric.Int(fmt.Sprint("rnr_nak_retry_err_", n), 1<<(3*n)))
		}
		points = append(points, p)
	}
	b.Run("ours", func(b *testing.B) {
		var lines []byte
		for b.Loop() {
			lines, _ = Append(lines[:0], points)
		}
	})
	b.Run("reference", func(b *testing.B) {
		var enc lineprotocol.Encoder
		for b.Loop() {
			enc.Reset()
			for _, p := range points {
				reference(&enc, p)
			}
		}
	})
}
