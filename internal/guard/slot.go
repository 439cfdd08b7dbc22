package guard

// Slot lets one call be in flight. Waiting for it takes no thread.
type Slot chan struct{}

// NewSlot returns a free one.
func NewSlot() Slot { return make(Slot, 1) }

// Take reports whether the caller got the slot before stop was closed, and so must call Free.
func (s Slot) Take(stop <-chan struct{}) bool {
	select {
	case s <- struct{}{}:
		return true
	default: // which is cheaper than a select that can wait
	}
	select {
	case s <- struct{}{}:
		return true
	case <-stop:
		return false
	}
}

// Free lets the next call go.
func (s Slot) Free() { <-s }

// Taken reports whether a call is in flight.
func (s Slot) Taken() bool { return len(s) > 0 }
