package option

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestFloats(t *testing.T) {
	var got struct {
		Share  float64            `toml:"share"`
		Limits map[string]float64 `toml:"limits"`
	}
	require.NoError(t, Decode(map[string]any{"share": 0.1, "limits": map[string]any{"rate": int64(400)}}, &got))
	assert.Equal(t, map[string]float64{"rate": 400}, got.Limits)
	for _, bad := range []any{math.NaN(), math.Inf(1), "0.5", true} {
		assert.ErrorContains(t, Decode(map[string]any{"share": bad}, &got), "such as 0.5")
	}
	assert.InDelta(t, 0.1, got.Share, 0)
}

func TestDecodeGoesOnPastAnError(t *testing.T) {
	got := struct {
		List []string `toml:"list"`
		Name string   `toml:"name"`
	}{List: []string{"default"}}
	err := Decode(map[string]any{"a": 1, "list": []any{"x", 1}, "name": "n", "z": 1}, &got)
	var keys []string
	for _, part := range Split(Within("table", err)) {
		keys = append(keys, KeyOf(part))
	}
	assert.Equal(t, []string{"table.a", "table.list (number 2)", "table.z"}, keys)
	assert.Equal(t, []string{"default"}, got.List)
	assert.Equal(t, "n", got.Name)
}
