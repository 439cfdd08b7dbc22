// Package why_test holds the rules of "rdmastat why" to made-up incidents.
package why_test

import (
	"flag"
	"os"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/rdmastat/rdmastat/internal/cli/timeline"
	"github.com/rdmastat/rdmastat/internal/incident"
	"github.com/rdmastat/rdmastat/internal/simulator"
)

var (
	incidents = flag.Int("incidents", 20, "how many to make up")
	first     = flag.Int("first", 0, "the first seed")
	nodes     = flag.Int("nodes", 40, "of each")
	show      = flag.Bool("show", false, "print each wrong answer")
)

// options has each cause in turn, and polls every 10 s and every 30 s in turn.
func options(seed int) simulator.Options {
	causes := int(simulator.Causes)
	interval := []time.Duration{10 * time.Second, 30 * time.Second}[seed/causes%2]
	return simulator.Options{Seed: uint64(seed), Nodes: *nodes, Cause: simulator.Cause(seed % causes), Interval: interval}
}

// TestRates is run at full size by "make bench".
func TestRates(t *testing.T) {
	var (
		mu      sync.Mutex
		group   errgroup.Group
		right   [simulator.Causes]int
		answers [simulator.Causes]map[incident.Answer]int
	)
	group.SetLimit(2)
	for cause := range answers {
		answers[cause] = map[incident.Answer]int{}
	}
	for seed := *first; seed < *first+*incidents; seed++ {
		group.Go(func() error {
			c := simulator.New(options(seed))
			r := incident.Explain(c.Case())
			mu.Lock()
			defer mu.Unlock()
			answers[c.Cause][r.Answer]++
			assert.False(t, r.Answer == incident.None && len(c.Missing) > 0, "seed %d: a missing node passed for healthy", seed)
			if c.IsRight(r) {
				right[c.Cause]++
				return nil
			}
			t.Logf("seed %d, %v at %v, polls every %v, log %t, %+v: %s", seed, c.Cause, c.Culprit, c.Interval, c.Log != nil, c.Job, r.Summary)
			if *show {
				return timeline.PrintIncident(os.Stdout, r)
			}
			return nil
		})
	}
	require.NoError(t, group.Wait())

	var found, innocent, accused int
	for cause := range simulator.Causes {
		t.Logf("%-15v first in %3d  %v", cause, right[cause], answers[cause])
		if found += right[cause]; !cause.IsNetwork() {
			innocent += *incidents / int(simulator.Causes)
			accused += answers[cause][incident.Link] + answers[cause][incident.Shared]
		}
	}
	t.Logf("the cause is first in %d of %d; the network is named in %d of the %d without a fault in it", found, *incidents, accused, innocent)
	assert.GreaterOrEqual(t, 100*found, 95**incidents)
	assert.Less(t, 100*accused, innocent)
}

func TestTheShortcutsChangeNoAnswer(t *testing.T) {
	for _, cause := range []simulator.Cause{simulator.SilentLoss, simulator.KilledRank, simulator.IdleRail} {
		opts := simulator.Options{Nodes: 20, Cause: cause, Interval: 30 * time.Second}
		quick := incident.Explain(simulator.New(opts).Case())
		opts.Exact = true
		exact := incident.Explain(simulator.New(opts).Case())
		assert.Equal(t, exact.Answer, quick.Answer, cause)
		assert.Equal(t, exact.Suspects, quick.Suspects, cause)
	}
}
