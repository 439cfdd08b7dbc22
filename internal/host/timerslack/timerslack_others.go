//go:build !linux

package timerslack

// Widen does nothing, since only Linux has timer slack.
func Widen() {}

// Narrow does nothing either.
func Narrow() {}
