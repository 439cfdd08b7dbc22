//go:build !linux

package capability

// Drop does nothing, since only Linux has capabilities.
func Drop() error { return nil }
