package cli

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rdmastat/rdmastat/internal/agent/config"
	"github.com/rdmastat/rdmastat/internal/health"
	"github.com/rdmastat/rdmastat/internal/monitor"
	"github.com/rdmastat/rdmastat/internal/testing/fakehost"
	"github.com/rdmastat/rdmastat/internal/testing/polltest"
)

// steppingHost has a wall clock that steps after a second and a half.
type steppingHost struct {
	*fakehost.Host
	started time.Time
	step    time.Duration
}

func (h steppingHost) Uptime() time.Duration { return time.Since(h.started) }

func (h steppingHost) Now() time.Time {
	if h.Uptime() > 1500*time.Millisecond {
		return time.Now().Add(h.step)
	}
	return time.Now()
}

func TestWindowLastsAsLongWhenTheClockSteps(t *testing.T) {
	for _, step := range []time.Duration{-time.Hour, time.Hour} {
		synctest.Test(t, func(t *testing.T) {
			host := steppingHost{fakehost.New(t.TempDir()), time.Now(), step}
			host.Add("mlx4_0", fakehost.MLX4())
			cfg, err := config.Load("")
			require.NoError(t, err)

			engine, err := health.New(cfg.Health, health.Options{Check: true})
			require.NoError(t, err)
			poller := polltest.NewWith(t, monitor.Options{Host: host, Health: engine}, "")

			c := check{checkFlags: checkFlags{window: 4 * time.Second}}
			last, err := c.watch(t.Context(), &source{config: cfg}, poller.Monitor)
			require.NoError(t, err)
			assert.InDelta(t, 4, health.NewReport(last).Window, 0)
			assert.Equal(t, 4*time.Second, host.Uptime())
		})
	}
}

func TestBareForgetSaysWhatItNeeds(t *testing.T) {
	assert.ErrorContains(t, new(checkFlags).parse([]string{"-forget"}), "as in -forget mlx5_2")
}

func TestMaintenanceLastsDays(t *testing.T) {
	for typed, want := range map[string]time.Duration{"2d": 48 * time.Hour, "90m": 90 * time.Minute, "0": 0} {
		var f checkFlags
		assert.NoError(t, f.parse([]string{"-maintenance", "mlx5_2", "-for", typed}))
		assert.Equal(t, want, f.work)
	}
	assert.ErrorContains(t, new(checkFlags).parse([]string{"-maintenance", "mlx5_2", "-for", "2"}), "such as 90m")
}
