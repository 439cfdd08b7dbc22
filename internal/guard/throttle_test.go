package guard

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestThrottle(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var repeated, once Throttle
		assert.False(t, repeated.Reset())
		assert.True(t, repeated.Allow("lost 1"))
		assert.True(t, once.First())

		time.Sleep(59 * time.Second)
		assert.False(t, repeated.Allow("lost 20"))
		time.Sleep(time.Second)
		assert.True(t, repeated.Allow("lost 300"))
		assert.True(t, repeated.Allow("refused"))
		assert.False(t, once.First())

		assert.True(t, once.Reset())
		assert.True(t, once.First())
	})
}
