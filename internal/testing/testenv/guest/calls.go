//go:build linux

package guest

import (
	"context"
	"fmt"
	"os"
	"sync"
	"syscall"
	"testing"
	"time"
)

// Call is a kind of driver call that reaches the firmware on a real card.
type Call string

// The calls.
const (
	PMACall   Call = "pma"   // one file of counters/
	StatsCall Call = "stats" // the hardware counters of a port or of the device
	PortCall  Call = "port"  // a port's state, rate or LID
	QPCall    Call = "qp"    // one queue pair in a dump
	BoundCall Call = "bound" // one bound counter set
	// EthtoolCall reads a netdev's statistics. It holds RTNL, and cannot fail.
	EthtoolCall Call = "ethtool"
	// SpeedCall reads a netdev's speed, and holds RTNL.
	SpeedCall Call = "speed"
	// DCBCall reads a netdev's PFC settings, and holds RTNL.
	DCBCall Call = "dcb"
	// SensorCall reads a temperature or its limit.
	SensorCall Call = "sensor"
	// RecoverCall follows a reported fault, and holds the card's devlink lock.
	RecoverCall Call = "recover"
)

// AllCalls lists every [Call].
var AllCalls = []Call{
	PMACall, StatsCall, PortCall, QPCall, BoundCall, EthtoolCall, SpeedCall,
	FECCall, ReasonCall, ModuleCall, DCBCall,
	SensorCall, RecoverCall,
}

// Calls returns how many calls of a kind have begun since the card was added.
func (c *Card) Calls(t testing.TB, call Call) int {
	t.Helper()
	return int(ReadInt(t, c.control("calls/%s/count", call)))
}

// CallsDuring returns how many calls began while f ran, for each kind that had any.
func (c *Card) CallsDuring(t testing.TB, f func()) map[Call]int {
	t.Helper()
	before, during := map[Call]int{}, map[Call]int{}
	for _, call := range AllCalls {
		before[call] = c.Calls(t, call)
	}
	f()
	for _, call := range AllCalls {
		if n := c.Calls(t, call) - before[call]; n > 0 {
			during[call] = n
		}
	}
	return during
}

// Slow makes each such call take that long.
func (c *Card) Slow(t testing.TB, delay time.Duration, calls ...Call) {
	t.Helper()
	c.setCalls(t, calls, "delay_us", fmt.Sprint(delay.Microseconds()))
}

// Fail makes each such call fail, or with 0 work again. counters/ shows any failure as EINVAL.
func (c *Card) Fail(t testing.TB, errno syscall.Errno, calls ...Call) {
	t.Helper()
	c.setCalls(t, calls, "fail", fmt.Sprint(int(errno)))
}

// Hang makes each such call wait, deaf to signals, until release is called or the test ends.
// A process with a hung thread cannot be reaped before then.
func (c *Card) Hang(t testing.TB, calls ...Call) (release func()) {
	t.Helper()
	c.setCalls(t, calls, "hang", "1")
	release = sync.OnceFunc(func() {
		for _, call := range calls {
			_ = os.WriteFile(c.control("calls/%s/hang", call), []byte("0"), 0) // the card may be gone
		}
	})
	// The context ends before any cleanup, which might wait for the hung call.
	context.AfterFunc(t.Context(), release)
	t.Cleanup(release)
	return release
}

func (c *Card) setCalls(t testing.TB, calls []Call, file, value string) {
	t.Helper()
	if len(calls) == 0 {
		t.Fatal("name at least one call")
	}
	for _, call := range calls {
		write(t, c.control("calls/%s/%s", call, file), value)
	}
}

// BindSets has the kernel bind a counter set to each of n new processes on a card's first port.
func BindSets(t testing.TB, card *Card, n int) (holders []*Process) {
	t.Helper()
	Run(t, "rdma statistic qp set link "+card.Name+"/1 auto pid on")
	for range n {
		holders = append(holders, Hold(t, Load{Device: card.Name, UDQPs: 1}))
	}
	return holders
}
