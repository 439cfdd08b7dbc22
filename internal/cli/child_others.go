//go:build !linux

package cli

import "os"

// Only a live host can hang, and that needs Linux.

func isChild() bool                    { return false }
func joinParent()                      {}
func leaveParent(int)                  {}
func inChild(...os.Signal) (int, bool) { return 0, false }
