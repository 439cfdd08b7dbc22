package prometheus

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rdmastat/rdmastat/internal/health"
	"github.com/rdmastat/rdmastat/pkg/metric"
)

// finding is one on a port, as a poll has it.
type finding struct {
	check         string
	at            time.Duration
	status, since int64
	message       string
}

// served returns the message on the page after that poll.
func (f finding) served(t *testing.T, o *output) string {
	p := point("rdma_finding", metric.Gauge, "check="+f.check+" device=a port=1",
		metric.Int("status", f.status), metric.Int("since", f.since), metric.Text("message", f.message))
	p.Time = time.Unix(1_800_000_000, 0).Add(f.at)
	require.NoError(t, o.Write(metric.Batch{Time: p.Time, Points: []metric.Point{p}}))
	_, rest, _ := strings.Cut(strings.Join(samples(t, o), "\n"), `message="`)
	message, _, _ := strings.Cut(rest, `"`)
	return message
}

func TestMovingFiguresMakeFewSeries(t *testing.T) {
	o, _ := open(t, config{})
	const interval = 10 * time.Second
	made, series := map[string]time.Duration{}, map[string]bool{}
	for at := time.Duration(0); at < 2*time.Hour; at += interval {
		message := fmt.Sprintf("symbol_errors +%d in %v", 7*at/interval, at)
		made[message] = at
		served := finding{check: "errors", at: at, status: 1, message: message}.served(t, o)
		require.Contains(t, made, served)
		require.LessOrEqual(t, at-made[served], min(at/10, 5*time.Minute))
		series[served] = true
	}
	assert.Len(t, made, 720)
	assert.Less(t, len(series), 60)
}

func TestNewsAboutAnOldFindingIsServedAtOnce(t *testing.T) {
	const first, later = "symbol_errors +20 in 1h", time.Hour + time.Second
	for name, next := range map[string]finding{
		"another status":   {"errors", later, 2, 5, "symbol_errors +9000 in 1h"},
		"another finding":  {"errors", later, 1, 6, "symbol_errors +3 in 10s"},
		"other words":      {"errors", later, 1, 5, "symbol_errors +20, rx_errors +1 in 1h"},
		"another name":     {"errors", later, 1, 5, "symbol_errors2 +20 in 1h"},
		"a clock set back": {"errors", time.Minute, 1, 5, "symbol_errors +21 in 1h"},
	} {
		o, _ := open(t, config{})
		finding{"errors", 0, 1, 5, "symbol_errors +1 in 10s"}.served(t, o)
		require.Equal(t, first, finding{"errors", time.Hour, 1, 5, first}.served(t, o))
		require.Equal(t, first, finding{"errors", later, 1, 5, "symbol_errors +22 in 1h1s"}.served(t, o))
		assert.Equal(t, next.message, next.served(t, o), name)
	}
}

func TestAnotherJobIsNamedAtOnce(t *testing.T) {
	o, _ := open(t, config{})
	for job, at := range []time.Duration{0, time.Hour, time.Hour + time.Second} {
		message := fmt.Sprintf("train (pid 70, alice, job %d) has 8 of 8 QPs in ERR", job)
		assert.Equal(t, message, finding{"qps", at, 1, 5, message}.served(t, o))
	}
}

func TestTheMovingChecksExist(t *testing.T) {
	assert.Subset(t, health.Optional(), movingChecks)
}
