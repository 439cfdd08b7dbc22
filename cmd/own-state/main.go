// Command own-state gives $STATE_DIRECTORY to the user whose number it is passed. It is the
// DaemonSet's init container: the kubelet makes a hostPath for root alone, and the image has no chown.
package main

import (
	"fmt"
	"os"
	"strconv"
)

func main() {
	user, err := strconv.Atoi(os.Args[len(os.Args)-1])
	if err != nil || len(os.Args) != 2 {
		fmt.Fprintln(os.Stderr, "usage: own-state UID")
		os.Exit(2)
	}
	// A node whose disk fails must still be watched, and rdmastat reports what it cannot write.
	if err := os.Lchown(os.Getenv("STATE_DIRECTORY"), user, user); err != nil {
		fmt.Fprintln(os.Stderr, "own-state:", err)
	}
}
