//go:build linux

package collector_test

import (
	"fmt"
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rdmastat/rdmastat/internal/testing/fakehost"
	"github.com/rdmastat/rdmastat/internal/testing/polltest"
	"github.com/rdmastat/rdmastat/pkg/collector"
	"github.com/rdmastat/rdmastat/pkg/metric"
)

func point(name string, tags []metric.Tag, fields ...metric.Field) metric.Point {
	return metric.Point{Name: name, Tags: tags, Fields: fields}
}

func oneCard(t *testing.T) *fakehost.Host {
	h := fakehost.New(t.TempDir())
	h.Add("mlx5_0", fakehost.MLX5())
	return h
}

func TestOneMoreCounterHidesNoOther(t *testing.T) {
	stage(t, staged{read: func(r *collector.Report) { r.Counter(1, collector.Hardware, "frobs", 7) }})
	for _, name := range stagedNames {
		for _, other := range []string{"sysfs", "nldev"} {
			poll := polltest.New(t, oneCard(t), fmt.Sprintf("backends = [%q, %q]", name, other)).Next()
			assert.Len(t, poll.Fields("rdma_hw_counters"), 26, "%s beside %s", name, other)
		}
	}
}

// polltest checks in every poll that no key or series is repeated, and that line protocol holds all.
func TestTheRulesHoldWhereverABackendReports(t *testing.T) {
	many := []metric.Field{metric.Int("n", 1)}
	for i := range 100 {
		many = append(many, metric.Int(fmt.Sprint("n", i), 0))
	}
	misbehave := func(r *collector.Report) {
		lane := []metric.Tag{{Key: "lane", Value: "0"}, {Key: "time", Value: "late"}}
		r.Add(collector.NoPort, point("acme", lane,
			metric.Int("time", 1), metric.Int("lane", 2), metric.Int("lane_", 3), metric.Int("host", 4),
			metric.Int("twice", 5), metric.Int("twice", 6), metric.Float("nan", math.NaN()),
			metric.Int("a\n", 7), metric.Int("a%0A", 8)))
		r.Add(collector.NoPort, point("acme", lane, metric.Int("twice", 9), metric.Int("more", 10)))
		r.Add(collector.NoPort, point("long", nil, append(many, metric.Int("n", 2))...))
		r.Add(collector.NoPort, point("", nil, metric.Int("nameless", 1)))
	}
	for where, backend := range map[string]staged{
		"Read": {read: misbehave}, "ReadHost": {readHost: misbehave}, "Survey": {survey: misbehave},
	} {
		stage(t, backend)
		p := polltest.New(t, oneCard(t), `backends = ["acme"]`)
		poll := p.Next()
		assert.Equal(t, fields{
			"time__": 1, "lane__": 2, "lane_": 3, "host_": 4, "twice": 5, "a%0A_": 7, "a%0A": 8, "more": 10,
		}, poll.Fields("acme lane=0 time_=late"), where)
		assert.Len(t, poll.Fields("long"), 101, where)
		assert.Equal(t, 1, poll.Fields("long")["n"], where)
		assert.Len(t, polltest.Matching(p.Log(), "acme: acme: two points have the same tags"), 1, where)
		assert.LessOrEqual(t, len(p.Next().Standing), 2, where)
	}
}

func TestTheRulesHoldInTheCollectorsOwnPoints(t *testing.T) {
	stage(t, staged{
		readHost: func(r *collector.Report) {
			for _, key := range []string{"time", "backend", "up"} {
				r.Fact(metric.Int(key, 7))
			}
		},
		read: func(r *collector.Report) {
			r.Add(1, point("rdma_traffic", nil, metric.Int("rx_bytes", 7), metric.Int("frobs", 7)))
		},
	})
	poll := polltest.New(t, oneCard(t), `backends = ["acme", "sysfs"]`).Next()
	assert.Subset(t, poll.Fields("rdma_collector backend=acme"), fields{"time_": 7, "backend_": 7, "up": 1})
	assert.Subset(t, poll.Fields("rdma_traffic"), fields{"rx_bytes": 0, "frobs": 7})
}

func TestAUsersTagYieldsToOurNameInThatPointOnly(t *testing.T) {
	stage(t, staged{read: func(r *collector.Report) {
		r.Add(1, point("acme", []metric.Tag{{Key: "row", Value: "ours"}}, metric.Int("rack", 1)))
	}})
	h := oneCard(t)
	h.Add("mlx5_1", fakehost.MLX5())
	poll := polltest.New(t, h, `
		backends = ["acme", "sysfs"]
		[[device]]
		match = ["mlx5_0"]
		static_tags = { rack = "7", row = "theirs", row_ = "too", state = "CA", members = "2" }`).Next()
	require.Equal(t, fields{"rack": 1}, poll.Fields("acme device=mlx5_0 rack= rack_=7 row=ours row_=too row__=theirs state=CA"))
	require.Equal(t, fields{"rack": 1}, poll.Fields("acme device=mlx5_1 row=ours row_="))
	port := poll.Fields("rdma_port device=mlx5_0 rack=7 row=theirs state= state_=CA members= members_=2")
	assert.Equal(t, "ACTIVE", port["state"])
}

func TestAPortHasItsOwnStaticTags(t *testing.T) {
	h := fakehost.New(t.TempDir())
	h.Add("mlx4_0", fakehost.MLX4())
	poll := polltest.New(t, h, `
		device = [
			{ match = ["mlx4_0/2"], static_tags = { cable = "c17", rail = "overruled" } },
			{ match = ["mlx4_0"], static_tags = { rail = "0", row = "a" } },
			{ match = ["*/1"], static_tags = { row = "b" } },
			{ match = ["*1"], static_tags = { row = "a device's pattern" } },
		]`).Next()
	assert.Len(t, poll.All("rdma_device cable= rail=0 row=a"), 1)
	for _, name := range []string{"rdma_port", "rdma_counters", "rdma_traffic"} {
		assert.Len(t, poll.All(name+" port=1 cable= rail=0 row=b"), 1, name)
		assert.Len(t, poll.All(name+" port=2 cable=c17 rail=0 row=a"), 1, name)
	}
}
