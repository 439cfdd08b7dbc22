package kernel

import (
	"context"
	"errors"

	"github.com/rdmastat/rdmastat/internal/guard"
)

// ErrRTNLBusy is the error of [EnterRTNL]. Report the value as unreadable, and try in the next poll.
var ErrRTNLBusy = errors.New("skipped, since another call that holds RTNL has not returned")

// Priority orders the callers that wait in [EnterRTNL].
type Priority uint8

// The priorities, highest first.
const (
	PollPriority Priority = iota // a poll waits for the call
	SlowPriority                 // it is part of a slow reading
	BulkPriority                 // it is one of many slow calls, such as the pages of a module's memory
)

var rtnl guard.Gate

// EnterRTNL admits one call at a time, over all the collectors in the process, that holds the
// kernel's RTNL lock while firmware answers: any ethtool or DCB request, and a netdev's speed or
// duplex in sysfs. A queue of such calls would keep the rest of the host from that lock.
//
// It waits for at most half of the time until the deadline of ctx. Call leave once the call has
// returned, however late.
func EnterRTNL(ctx context.Context, priority Priority) (leave func(), err error) {
	enter := rtnl.EnterLast
	switch priority {
	case PollPriority:
		enter = rtnl.Enter
	case SlowPriority:
		enter = rtnl.EnterLater
	}
	if ctx.Err() != nil || !enter(ctx) {
		return nil, ErrRTNLBusy
	}
	return leaveRTNL, nil
}

// leaveRTNL spares the allocation of a method value.
func leaveRTNL() { rtnl.Leave() }
