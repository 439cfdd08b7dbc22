package serializers_test

import (
	"bytes"
	stdjson "encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/influxdata/line-protocol/v2/lineprotocol"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rdmastat/rdmastat/internal/serializers/influx"
	"github.com/rdmastat/rdmastat/internal/serializers/json"
	"github.com/rdmastat/rdmastat/pkg/metric"
)

// randomPoints are made of the bytes that break line formats, cleaned as the collector cleans them.
func randomPoints(seed uint64) []metric.Point {
	random := rand.New(rand.NewPCG(seed, 0))
	pieces := []string{" ", ",", "=", `"`, `\`, "\n", "\r", "\t", "\x00", "\xff", "#", "n", "t", "%", "é", "\u2028", "<"}
	text := func() string {
		var b strings.Builder
		for range 1 + random.IntN(6) {
			b.WriteString(pieces[random.IntN(len(pieces))])
		}
		return metric.Clean(b.String())
	}
	points := make([]metric.Point, 20)
	for i := range points {
		points[i] = metric.Point{
			Name: "rdma_test", Time: time.Unix(0, random.Int64N(1<<62)),
			Tags: []metric.Tag{{Key: "a" + text(), Value: text()}, {Key: "b" + text(), Value: text()}},
			Fields: []metric.Field{
				metric.Int(text()+"i", int64(random.Uint64())), metric.Float(text()+"f", random.NormFloat64()*1e12), metric.Text(text()+"s", text()),
			},
		}
	}
	return points
}

func TestLineProtocolRoundTrip(t *testing.T) {
	for seed := range uint64(200) {
		want := randomPoints(seed)
		lines, err := influx.Append(nil, want)
		require.NoError(t, err)
		require.Equal(t, len(want), bytes.Count(lines, []byte("\n")))

		var got []metric.Point
		for d := lineprotocol.NewDecoderWithBytes(lines); d.Next(); {
			got = append(got, decode(t, d))
		}
		require.Equal(t, want, got, "seed %d", seed)
	}
}

func decode(t *testing.T, d *lineprotocol.Decoder) (p metric.Point) {
	name, err := d.Measurement()
	require.NoError(t, err)
	p.Name = string(name)
	for {
		key, value, err := d.NextTag()
		require.NoError(t, err)
		if key == nil {
			break
		}
		p.Tags = append(p.Tags, metric.Tag{Key: string(key), Value: string(value)})
	}
	for {
		key, value, err := d.NextField()
		require.NoError(t, err)
		switch {
		case key == nil:
			p.Time, err = d.Time(lineprotocol.Nanosecond, time.Time{})
			require.NoError(t, err)
			return p
		case value.Kind() == lineprotocol.Int:
			p.Fields = append(p.Fields, metric.Int(string(key), value.IntV()))
		case value.Kind() == lineprotocol.Float:
			p.Fields = append(p.Fields, metric.Float(string(key), value.FloatV()))
		default:
			p.Fields = append(p.Fields, metric.Text(string(key), value.StringV()))
		}
	}
}

func TestJSONRoundTrip(t *testing.T) {
	for seed := range uint64(200) {
		points := randomPoints(seed)
		text, err := json.Append(nil, points, time.Nanosecond)
		require.NoError(t, err)
		lines := strings.Split(strings.TrimSuffix(string(text), "\n"), "\n")
		require.Len(t, lines, len(points))
		for i, p := range points {
			var got struct {
				Name      string
				Timestamp int64
				Tags      map[string]string
				Fields    map[string]any
			}
			d := stdjson.NewDecoder(strings.NewReader(lines[i]))
			d.UseNumber()
			require.NoError(t, d.Decode(&got))
			require.Equal(t, p.Time.UnixNano(), got.Timestamp)
			require.Equal(t, map[string]string{p.Tags[0].Key: p.Tags[0].Value, p.Tags[1].Key: p.Tags[1].Value}, got.Tags)
			require.Equal(t, stdjson.Number(fmt.Sprint(p.Fields[0].Int())), got.Fields[p.Fields[0].Key])
			fraction, err := stdjson.Number(fmt.Sprint(got.Fields[p.Fields[1].Key])).Float64()
			require.NoError(t, err)
			require.Equal(t, math.Float64bits(p.Fields[1].Float()), math.Float64bits(fraction))
			require.Equal(t, p.Fields[2].Text(), got.Fields[p.Fields[2].Key])
		}
	}
}

func TestExactTextAndWhatCannotBeWritten(t *testing.T) {
	good := metric.Point{
		Name: "rdma_hw_counters", Time: time.Unix(1700000000, 5), Tags: []metric.Tag{{Key: "device", Value: "a b"}},
		Fields: []metric.Field{metric.Int("SwLinkUp,32", math.MaxInt64), metric.Float("nan", math.NaN()), metric.Float("f", 16), metric.Text("s", `"q"`)},
	}
	const line = `rdma_hw_counters,device=a\ b SwLinkUp\,32=9223372036854775807i,f=16,s="\"q\"" 1700000000000000005` + "\n"
	for _, bad := range []metric.Point{
		{Name: "unclean", Tags: []metric.Tag{{Key: "k", Value: "x\nforged f=1"}}, Fields: good.Fields},
		{Name: "unclean", Fields: []metric.Field{metric.Int("a", 1), metric.Int("x\nforged", 1)}},
		{Name: "unclean", Fields: []metric.Field{metric.Int("x\\", 1)}},
		{Name: "unclean", Fields: []metric.Field{metric.Float("inf", math.Inf(1))}},
	} {
		lines, err := influx.Append([]byte("before\n"), []metric.Point{good, bad, good})
		require.ErrorContains(t, err, "unclean")
		assert.Equal(t, "before\n"+line+line, string(lines))
	}

	text, err := json.Append(nil, []metric.Point{good}, time.Second)
	require.NoError(t, err)
	assert.JSONEq(t, `{"fields":{"SwLinkUp,32":9223372036854775807,"f":16,"s":"\"q\""},"name":"rdma_hw_counters","tags":{"device":"a b"},"timestamp":1700000000}`, string(text))
}
