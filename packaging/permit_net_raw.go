//go:build ignore

// This is "setcap cap_net_raw=p FILE", which the golang image lacks. A container that is not root gets
// a capability only from its program's file. Without the effective bit, one that denies it still starts.
package main

import (
	"encoding/binary"
	"fmt"
	"os"
	"syscall"
)

func main() {
	const revision2, netRaw = 0x02000000, 13
	// struct vfs_cap_data
	data, _ := binary.Append(nil, binary.LittleEndian, [5]uint32{revision2, 1 << netRaw})
	if err := syscall.Setxattr(os.Args[1], "security.capability", data, 0); err != nil {
		fmt.Fprintln(os.Stderr, "the image will not hear LLDP, since its file capability cannot be set:", err)
	}
}
