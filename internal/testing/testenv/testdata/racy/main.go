// Racy dies by SIGKILL, so that its status says nothing. Given any argument, it first races.
package main

import (
	"os"
	"syscall"
	"time"
)

var shared int

func main() {
	if len(os.Args) > 1 {
		done := make(chan struct{})
		go func() {
			shared++
			close(done)
		}()
		time.Sleep(10 * time.Millisecond) // orders nothing, in the detector's eyes
		shared++
		<-done
	}
	_ = syscall.Kill(os.Getpid(), syscall.SIGKILL)
	time.Sleep(time.Minute)
}
