//go:build linux

package health_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/rdmastat/rdmastat/internal/health"
	"github.com/rdmastat/rdmastat/internal/monitor"
	"github.com/rdmastat/rdmastat/internal/testing/fakehost"
	"github.com/rdmastat/rdmastat/internal/testing/polltest"
	"github.com/rdmastat/rdmastat/pkg/metric"
)

// resend has ten million packets pass in each poll, which allow for ten thousand resends.
func resend(d *fakehost.Device, poll, each int) {
	count(d, "port_rcv_packets", 5_000_000*poll)
	count(d, "port_xmit_packets", 5_000_000*poll)
	d.Set("ports/1/hw_counters/local_ack_timeout_err", each*poll)
}

// The daemon polls every ten seconds, and reads the slow counters in polls 0, 6 and 12.
func TestVerdictsAtTheSlowPace(t *testing.T) {
	const never = 99
	for name, test := range map[string]struct {
		change func(d *fakehost.Device, poll int)
		check  health.Kind
		from   int
	}{
		"saturation stands": {
			func(d *fakehost.Device, _ int) { count(d, "symbol_error", 65535) }, health.Saturated, 0,
		},
		"errors are found when they are read": {
			func(d *fakehost.Device, poll int) { count(d, "symbol_error", 5000*min(poll, 1)) }, health.Errors, 6,
		},
		"a minute's discards have a minute's allowance": {
			func(d *fakehost.Device, poll int) { count(d, "port_xmit_discards", 25*poll) }, health.Errors, 12,
		},
		"a minute's resends are held against a minute's packets": {
			func(d *fakehost.Device, poll int) { resend(d, poll, 9_000) }, health.Errors, never,
		},
		"and found if they are too many for those": {
			func(d *fakehost.Device, poll int) { resend(d, poll, 11_000) }, health.Errors, 6,
		},
		"errors of a link that was down are passed over": {
			func(d *fakehost.Device, poll int) {
				if poll == 2 {
					unplug(d)
					count(d, "symbol_error", 5000)
				} else {
					setState(d, 1, "4: ACTIVE", "5: LinkUp")
				}
			}, health.Errors, never,
		},
	} {
		h := fakehost.New(t.TempDir())
		d := h.Add("ib0", fakehost.MLX5())
		cfg := health.DefaultConfig()
		cfg.BootGrace = 0
		p := polltest.NewJudged(t, monitor.Options{Host: h}, cfg, "slow_counters = ['minor', 'local_ack_timeout_err']")
		for poll := range 14 {
			test.change(d, poll)
			all := p.Next()
			assert.Equal(t, poll >= test.from, len(all.All("rdma_finding check="+string(test.check))) > 0, "%s: %d", name, poll)
			if test.check == health.Saturated {
				assert.Contains(t, all.All("rdma_port")[0].Fields, metric.Int("saturated_counters", 1), poll)
			}
			h.Advance(10 * time.Second)
		}
	}
}
