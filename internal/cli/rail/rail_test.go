package rail_test

import (
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/rdmastat/rdmastat/internal/cli/rail"
	"github.com/rdmastat/rdmastat/internal/node"
)

func TestLow(t *testing.T) {
	for name, c := range map[string]struct {
		gigabits []float64
		last     func(*node.Port) // changes the last port
		want     []int
	}{
		"one idle of four":          {gigabits: []float64{700, 0, 690, 710}, want: []int{1}},
		"three idle of eight":       {gigabits: []float64{0, 0, 1, 700, 700, 700, 700, 700}, want: []int{0, 1, 2}},
		"just under a quarter":      {gigabits: []float64{400, 400, 99}, want: []int{2}},
		"a quarter":                 {gigabits: []float64{400, 400, 100}},
		"one far above the others":  {gigabits: []float64{700, 20, 20, 20}},
		"a job on half of the node": {gigabits: []float64{700, 700, 700, 700, 0, 0, 0, 0}},
		"a standby":                 {gigabits: []float64{700, 0}},
		"an idle host":              {gigabits: []float64{0.9, 0.9, 0.9, 0}},
		"no ports":                  {},

		"down":            {gigabits: []float64{700, 700, 0}, last: func(p *node.Port) { p.State = node.StateDown }},
		"a representor":   {gigabits: []float64{700, 700, 0}, last: func(p *node.Port) { p.Role = node.Representor }},
		"another speed":   {gigabits: []float64{700, 700, 0}, last: func(p *node.Port) { p.Rate = 200e9 }},
		"another board":   {gigabits: []float64{700, 700, 0}, last: func(p *node.Port) { p.Device.BoardID = "storage" }},
		"another network": {gigabits: []float64{700, 700, 0}, last: func(p *node.Port) { p.LinkLayer = node.Ethernet }},
		"a VF":            {gigabits: []float64{700, 700, 0}, last: func(p *node.Port) { p.Device.Function = "vf" }},
	} {
		t.Run(name, func(t *testing.T) {
			loads := map[int]rail.Load{}
			for i, gigabits := range c.gigabits {
				p := &node.Port{Device: &node.Identity{Driver: "mlx5", Model: "MT4129"}}
				p.LinkLayer, p.State, p.Rate = node.InfiniBand, node.StateActive, 400e9
				if c.last != nil && i == len(c.gigabits)-1 {
					c.last(p)
				}
				loads[i] = rail.Load{Kind: rail.KindOf(p), BytesPerSecond: gigabits * 1e9 / 8}
			}
			assert.Equal(t, c.want, slices.Sorted(maps.Keys(rail.Low(loads))))
		})
	}
}

func TestPortsOfNoKindAreNotCompared(t *testing.T) {
	assert.Empty(t, rail.Low(map[int]rail.Load{0: {BytesPerSecond: 1e10}, 1: {BytesPerSecond: 1e10}, 2: {}}))
}
