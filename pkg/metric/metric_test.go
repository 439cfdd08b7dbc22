package metric_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/rdmastat/rdmastat/pkg/metric"
)

func TestClean(t *testing.T) {
	for raw, want := range map[string]string{
		`a b,c="d" 100% é\x`: `a b,c="d" 100% é\x`,
		"\n":                 "%0A",
		"a\r\t\x00\x7fb":     "a%0D%09%00%7Fb",
		"\xff\xc3(\ufffd":    "%FF%C3(\ufffd",
		"\u0085\u2028":       "%C2%85%E2%80%A8",
		`a\,b\ c\=d\"e\\`:    `a%5C,b%5C c%5C=d%5C"e%5C%5C`,
	} {
		assert.Equal(t, want, metric.Clean(raw))
		assert.Equal(t, want, metric.Clean(want))
	}
}

func TestADeclarationDescribesAndRecordsItsField(t *testing.T) {
	m := &metric.Measurement{Name: "rdma_test", Kind: metric.Counter}
	seconds := metric.BaseUnit{Name: "wait_seconds", Divisor: 1e6}
	wait := m.Int("wait_us", "µs", "a file", "Waiting.", metric.Congestion, seconds)
	crc := m.Int("crc", "frames", "a file", "Bad frames.", metric.Damaged)
	heat := m.Float("heat", "°C", "a sensor", "Heat.")
	mode := m.Text("mode", "a file", "Mode.")

	assert.Equal(t, &metric.Measurement{
		Name: "rdma_test", Kind: metric.Counter,
		Fields: []metric.FieldInfo{
			metric.Info("wait_us", "µs", "a file", "Waiting."), metric.Info("crc", "frames", "a file", "Bad frames."),
			metric.Info("heat", "float, °C", "a sensor", "Heat."), metric.Info("mode", "text", "a file", "Mode."),
		},
		Meanings:  map[string]metric.Meaning{"wait_us": metric.Congestion, "crc": metric.Errors},
		Faults:    map[string]metric.Fault{"crc": metric.Damaged},
		BaseUnits: map[string]metric.BaseUnit{"wait_us": seconds},
	}, m)
	assert.Equal(t, metric.Point{Name: "rdma_test", Kind: metric.Counter, Fields: []metric.Field{
		metric.Int("wait_us", 1), metric.Int("crc", 2), metric.Float("heat", 3.5), metric.Text("mode", "a%0A"),
	}}, m.Point(nil, wait.Of(1), crc.Of(2), heat.Of(3.5), mode.Of("a\n")))
}
