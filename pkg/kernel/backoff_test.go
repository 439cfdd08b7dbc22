package kernel_test

import (
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/rdmastat/rdmastat/pkg/kernel"
)

type clock struct {
	kernel.Host
	now time.Duration
}

func (c *clock) Uptime() time.Duration { return c.now }

// tries returns the seconds of a minute in which a call that is wanted each second was made.
func tries(t *testing.T, b kernel.Backoff, outcome func(second int) error) (seconds []int) {
	var last error
	for second := range 60 {
		err := b.Do(&clock{now: time.Duration(second) * time.Second}, func() error {
			seconds, last = append(seconds, second), outcome(second)
			return last
		})
		assert.Equal(t, last, err)
	}
	return seconds
}

func TestBackoffPausesForAsLongAsACallHasFailed(t *testing.T) {
	failing := func(int) error { return syscall.EIO }
	assert.Equal(t, []int{0, 1, 2, 7, 14, 28, 56}, tries(t, kernel.Backoff{}, failing))
	assert.Equal(t, []int{0, 1, 2, 7, 14, 28, 43, 58}, tries(t, kernel.EagerBackoff(), failing))

	worksOnce := func(second int) error {
		if second == 28 {
			return nil
		}
		return syscall.EIO
	}
	assert.Equal(t, []int{0, 1, 2, 7, 14, 28, 29, 30, 31, 36, 43, 57}, tries(t, kernel.Backoff{}, worksOnce))
}

func TestABusyGateIsNoFailure(t *testing.T) {
	assert.Len(t, tries(t, kernel.Backoff{}, func(int) error { return kernel.ErrRTNLBusy }), 60)
}
