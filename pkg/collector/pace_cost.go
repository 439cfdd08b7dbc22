package collector

import (
	"fmt"
	"sync"
	"time"

	"github.com/rdmastat/rdmastat/pkg/kernel"
)

// A port's hardware counters are costly while their last costlyReadings each took over costlyAbove.
// What makes them slow is bound counter sets: the kernel queries each set for each counter, and no
// safe request counts the sets on every kernel. A reading may also have waited for a CPU. Finding
// out takes system calls, so that time is left out only from the readings that follow a slow one.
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

// cpuWait returns how long the calling thread has waited for a CPU so far, or 0 if that is not known.
func cpuWait(host kernel.Host) time.Duration {
	var ran, waited time.Duration
	text, _ := host.ReadFile("/proc/thread-self/schedstat")
	_, _ = fmt.Sscan(string(text), &ran, &waited)
	return waited
}

func (c *hardwareCosts) anySlow() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.slow) > 0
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
