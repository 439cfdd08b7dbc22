package influx

import (
	"math"
	"testing"
	"time"

	"github.com/influxdata/line-protocol/v2/lineprotocol"
	"github.com/stretchr/testify/require"

	"github.com/rdmastat/rdmastat/pkg/metric"
)

func TestPlainLinesAreWhatTheEncoderWrites(t *testing.T) {
	taken := 0
	floats := []float64{0, 16, -0.25, 1e6, 1e21, 1.0 / 3, 5e-324, math.MaxFloat64, math.NaN(), math.Inf(-1), 4e11}
	for c := range 256 {
		for place := range 5 {
			texts := [5]string{"m", "k", "v", "f", "t"}
			texts[place] = string([]byte{byte(c)})
			p := &metric.Point{
				Name: texts[0], Time: time.Unix(1700000000, int64(c)),
				Tags: []metric.Tag{{Key: "a", Value: "b c" + texts[2] + "d e"}, {Key: texts[1], Value: texts[2]}},
				Fields: []metric.Field{
					metric.Int(texts[3], -1<<63), metric.Int("n", int64(c)), metric.Text("s", texts[4]),
					metric.Float("x", floats[c%len(floats)]),
				},
			}
			line, ok := appendPlain(nil, p)
			if !ok {
				continue
			}
			taken++
			var enc lineprotocol.Encoder
			encode(&enc, p)
			require.NoError(t, enc.Err())
			require.Equal(t, string(enc.Bytes()), string(line))
		}
	}
	require.Greater(t, taken, 4*62)
}
