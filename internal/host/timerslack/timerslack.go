// Package timerslack lets the kernel deliver the daemon's timers late, so that it wakes less often.
//
// While a goroutine runs, the Go runtime's monitor thread wakes every 20 µs, and takes the processor
// from each system call that lasts that long, as a firmware command does. The runtime has no setting
// for this, but the thread's sleep is a timer like any other.
package timerslack
