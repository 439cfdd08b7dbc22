package timerslack

import (
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// wide is far below the 10 ms after which the calls that wait behind a hung one get another thread.
const wide = time.Millisecond

// inherited is the slack from before Widen, and 0 unless that has changed it.
var inherited atomic.Int64

// Widen gives every thread a slack of a millisecond, unless it has more. Call it once, before anything
// can hang, since it waits for all threads. Child processes inherit the slack. With cgo it does nothing.
func Widen() {
	had, err := unix.PrctlRetInt(unix.PR_GET_TIMERSLACK, 0, 0, 0, 0)
	if err != nil || time.Duration(had) >= wide {
		return
	}
	if _, _, errno := syscall.AllThreadsSyscall(unix.SYS_PRCTL, unix.PR_SET_TIMERSLACK, uintptr(wide), 0); errno == 0 {
		inherited.Store(int64(had))
	}
}

// Narrow undoes Widen for the thread that calls it. Call it before each sleep that must end on time:
// the threads that have run goroutines are those that wait for the next timer.
func Narrow() {
	if had := inherited.Load(); had != 0 {
		_, _, _ = unix.RawSyscall(unix.SYS_PRCTL, unix.PR_SET_TIMERSLACK, uintptr(had), 0) // it worked in Widen
	}
}
