package burst

import (
	"sync"

	"github.com/rdmastat/rdmastat/pkg/collector"
)

// turns outlive any collector, so that the samplers of a reload wait behind a call that still hangs.
// Waiting takes no thread.
var turns = struct {
	sync.Mutex
	byDevice map[string]*turn
}{byDevice: map[string]*turn{}}

// turn lets the process have one sampling call in flight on a device.
type turn struct {
	key   string
	users int
	// inFlight holds a value during a call.
	inFlight chan struct{}
}

func joinTurn(dev *collector.Device) *turn {
	turns.Lock()
	defer turns.Unlock()
	key := dev.Path + " " + dev.NodeGUID
	if turns.byDevice[key] == nil {
		turns.byDevice[key] = &turn{key: key, inFlight: make(chan struct{}, 1)}
	}
	t := turns.byDevice[key]
	t.users++
	return t
}

func (t *turn) leave() {
	turns.Lock()
	defer turns.Unlock()
	if t.users--; t.users == 0 {
		delete(turns.byDevice, t.key)
	}
}

// take reports whether the caller got its turn before stop was closed, and so must call pass.
func (t *turn) take(stop <-chan struct{}) bool {
	select {
	case t.inFlight <- struct{}{}:
		return true
	default: // which is cheaper than a select that can wait
	}
	select {
	case t.inFlight <- struct{}{}:
		return true
	case <-stop:
		return false
	}
}

func (t *turn) pass() { <-t.inFlight }
