//go:build linux

package node_test

import (
	"encoding/json"
	"reflect"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rdmastat/rdmastat/internal/health"
	"github.com/rdmastat/rdmastat/internal/monitor"
	"github.com/rdmastat/rdmastat/internal/node"
	"github.com/rdmastat/rdmastat/internal/points"
	"github.com/rdmastat/rdmastat/internal/testing/polltest"
)

// impurities names the types within t that are not plain data, or that lead back to one above them.
func impurities(t reflect.Type, above ...reflect.Type) (found []string) {
	switch kind := t.Kind(); {
	case t.PkgPath() == "time":
	case kind == reflect.Func || kind == reflect.Interface || kind == reflect.Chan || slices.Contains(above, t):
		return []string{t.String()}
	case kind == reflect.Pointer || kind == reflect.Slice || kind == reflect.Map || kind == reflect.Array:
		return impurities(t.Elem(), append(above, t)...)
	case kind == reflect.Struct:
		for field := range t.Fields() {
			found = append(found, impurities(field.Type, append(above, t)...)...)
		}
	}
	return found
}

func TestAPollIsPlainData(t *testing.T) {
	assert.Empty(t, impurities(reflect.TypeFor[node.Snapshot]()))
	assert.Empty(t, impurities(reflect.TypeFor[node.Frame]()))

	type cyclic struct {
		next *cyclic
		err  error
	}
	assert.Len(t, impurities(reflect.TypeOf(cyclic{next: nil, err: nil})), 2)
}

// A frame that was stored before the next poll still equals the one in memory after the last, so
// nothing is lost by storing it, and no later poll changes it.
func TestAStoredFrameGivesTheSamePoints(t *testing.T) {
	const config = "replay = '../../examples/synthetic.rec'\nrates = true\nbackend.nldev.usage = true"
	p := polltest.NewJudged(t, monitor.Options{}, health.DefaultConfig(), config)
	var (
		polls  []polltest.Poll
		stored [][]byte
	)
	for range 10 {
		poll := p.Next()
		content, err := json.Marshal(poll.Frame)
		require.NoError(t, err)
		polls, stored = append(polls, poll), append(stored, content)
	}
	require.NotEmpty(t, polls[9].All("rdma_usage"))
	require.NotEmpty(t, polls[9].All("rdma_finding"))

	cfg, err := polltest.Config(config)
	require.NoError(t, err)
	for i, poll := range polls {
		again, err := json.Marshal(poll.Frame)
		require.NoError(t, err)
		require.JSONEq(t, string(stored[i]), string(again), "poll %d", i)

		var loaded node.Frame
		require.NoError(t, json.Unmarshal(stored[i], &loaded))
		maker, err := points.New(cfg.Settings, nil, loaded.Host)
		require.NoError(t, err)
		batch, _ := maker.Make(&loaded)
		want, err := json.Marshal(poll.Batch)
		require.NoError(t, err)
		got, err := json.Marshal(batch)
		require.NoError(t, err)
		require.JSONEq(t, string(want), string(got), "poll %d", i)
	}
}
