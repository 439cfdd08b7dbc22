package guard

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestTimeIsForgivenOnlyWhileCallsQueueAndEnd(t *testing.T) {
	const ticks = 1000
	every := func(n int) func(int) bool { return func(i int) bool { return i%n == 0 } }
	always, once, never := every(1), every(ticks), func(int) bool { return false }
	for name, test := range map[string]struct {
		crowded, ends func(tick int) bool
		forgiven      time.Duration
	}{
		"healthy devices on a busy host": {always, always, ticks * tick},
		"the same, seen now and then":    {every(3), every(4), ticks * tick},
		"slow devices on an idle host":   {never, always, 0},
		"a hang in a busy Telegraf":      {always, never, 0},
		"the same, after other devices":  {always, once, recent},
	} {
		var cpu contention
		var settled int64
		var forgiven time.Duration
		for i := range ticks {
			if test.ends(i) {
				settled++
			}
			if cpu.cpuStarved(time.Duration(i+1)*tick, test.crowded(i), settled) {
				forgiven += tick
			}
		}
		assert.Equal(t, test.forgiven, forgiven, name)
	}
}
