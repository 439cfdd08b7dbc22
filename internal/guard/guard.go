// Package guard keeps calls that can fail or hang from harming the host, or holding up the rest.
package guard

import (
	"fmt"
	"syscall"
)

// ErrNotAsked is a recording's answer to what the kernel was never asked, as while a device hung.
// It reads as absent, and is no failure.
var ErrNotAsked = fmt.Errorf("not in the recording: %w", syscall.ENOENT)
