package collector

import (
	"sync"
	"time"
)

// A port's hardware counters are costly while their last costlyReadings each took over costlyAbove.
// One slow reading may only have waited for a CPU. What makes them all slow is bound counter sets:
// the kernel queries each set for each counter, and no safe request counts the sets on every kernel.
const (
	costlyAbove    = 10 * time.Millisecond
	costlyReadings = 3
)

// hardwareCosts counts a device's slow readings in a row. A replay's clock stands still during a
// poll, so there nothing is ever costly.
type hardwareCosts struct {
	mu   sync.Mutex
	slow map[hardwareSource]int
}

type hardwareSource struct {
	backend string
	port    int
}

func (c *hardwareCosts) isCostly(backend string, port int) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.slow[hardwareSource{backend, port}] >= costlyReadings
}

func (c *hardwareCosts) record(backend string, port int, took time.Duration) (costly bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	source := hardwareSource{backend, port}
	if took <= costlyAbove {
		delete(c.slow, source)
		return false
	}
	if c.slow == nil {
		c.slow = map[hardwareSource]int{}
	}
	c.slow[source]++
	return c.slow[source] >= costlyReadings
}
