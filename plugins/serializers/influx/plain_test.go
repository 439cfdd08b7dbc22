package influx

import (
	"testing"
	"time"

	"github.com/influxdata/line-protocol/v2/lineprotocol"
	"github.com/stretchr/testify/require"

	"github.com/rdmastat/rdmastat/pkg/metric"
)

func TestPlainLinesAreWhatTheEncoderWrites(t *testing.T) {
	taken := 0
	for c := range 256 {
		for place := range 4 {
			texts := [4]string{"m", "k", "v", "f"}
			texts[place] = string([]byte{byte(c)})
			p := &metric.Point{
				Name: texts[0], Time: time.Unix(1700000000, int64(c)),
				Tags:   []metric.Tag{{Key: "a", Value: "b"}, {Key: texts[1], Value: texts[2]}},
				Fields: []metric.Field{metric.Int(texts[3], -1<<63), metric.Int("n", int64(c))},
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
