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
