package cli

import (
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"strconv"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// A thread that waits for a hung driver cannot be ended, and keeps its process from ending and its
// descriptors open. Whoever waits for our status or for the end of our output would wait for good.
// So a command that reads a live host and then exits runs in a child. The child shares the parent's
// streams, closes them itself, and tells the parent its status. Only the child may be left behind.

// parentEnv names the child's end of a socket to its parent.
const parentEnv = "RDMASTAT_PARENT_FD"

// parent is set in a child.
var parent struct {
	socket    *os.File
	inherited []int
	left      sync.Once
}

func isChild() bool { return parent.socket != nil }

// joinParent is called first of all, and does nothing unless this process is a child.
func joinParent() {
	fd, err := strconv.Atoi(os.Getenv(parentEnv))
	if err != nil || fd <= 2 {
		return
	}
	os.Unsetenv(parentEnv)
	syscall.CloseOnExec(fd)
	takeName()
	parent.socket, parent.inherited = os.NewFile(uintptr(fd), "parent"), inheritedDescriptors()
	go func() {
		_, _ = io.Copy(io.Discard, parent.socket) // it ends when the parent is killed
		exit(exitIncomplete)
	}()
}

// takeName is for a process that was started as /proc/self/exe, which ps would call "exe".
func takeName() {
	_ = os.WriteFile("/proc/self/comm", []byte(filepath.Base(os.Args[0])), 0) // nothing rests on it
}

// inheritedDescriptors goes by the flag that Go sets on all of its own.
func inheritedDescriptors() (fds []int) {
	entries, _ := os.ReadDir("/proc/self/fd")
	for _, e := range entries {
		fd, _ := strconv.Atoi(e.Name())
		flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0)
		if err == nil && flags&unix.FD_CLOEXEC == 0 {
			fds = append(fds, fd)
		}
	}
	return fds
}

// leaveParent lets go of all that the caller can wait for, and has the parent exit with status.
func leaveParent(status int) {
	if !isChild() {
		return
	}
	parent.left.Do(func() {
		for _, fd := range parent.inherited {
			_ = syscall.Close(fd) // the descriptor is freed regardless
		}
		_, _ = parent.socket.Write([]byte{byte(status)}) // the parent may have gone
	})
}

// inChild runs the command in a child and returns its status, unless this process must run it: it
// is the child, it cannot have one, or starting it again would do something else. Signals that end
// the command are passed on, along with those in more.
func inChild(more ...os.Signal) (status int, done bool) {
	if isChild() || !canRestart {
		return 0, false
	}
	ends, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	if err != nil {
		return 0, false
	}
	socket := os.NewFile(uintptr(ends[0]), "child")
	defer socket.Close()
	signals := make(chan os.Signal, 4)
	signal.Notify(signals, append(more, os.Interrupt, syscall.SIGTERM)...)
	defer signal.Stop(signals)

	child, err := startChild(ends[1])
	if err != nil {
		return 0, false
	}
	outcome := make(chan int, 1)
	go func() { outcome <- awaitChild(child, socket) }()
	for stopping := false; ; {
		select {
		case status := <-outcome:
			return status, true
		case s := <-signals:
			if stopping && s != syscall.SIGHUP {
				return dieOf(s.(syscall.Signal)), true
			}
			stopping = stopping || s != syscall.SIGHUP
			_ = child.Signal(s) // it may have just ended
		}
	}
}

// startChild keeps the socket's number, so that it displaces no descriptor that the caller gave us.
func startChild(socket int) (*os.Process, error) {
	defer syscall.Close(socket)
	if _, err := unix.FcntlInt(uintptr(socket), unix.F_SETFD, 0); err != nil {
		return nil, err
	}
	return os.StartProcess("/proc/self/exe", os.Args, &os.ProcAttr{
		Env:   append(os.Environ(), fmt.Sprintf("%s=%d", parentEnv, socket)),
		Files: []*os.File{os.Stdin, os.Stdout, os.Stderr},
	})
}

func awaitChild(child *os.Process, socket io.Reader) int {
	var status [1]byte
	_, err := io.ReadFull(socket, status[:])
	ended := make(chan *os.ProcessState, 1)
	go func() {
		state, _ := child.Wait()
		ended <- state
	}()
	if err == nil {
		// Unless it hangs, it is not left to an init that may never reap it.
		select {
		case <-ended:
		case <-time.After(reapPatience):
		}
		return int(status[0])
	}
	state := <-ended
	if state == nil {
		return exitIncomplete
	}
	if wait := state.Sys().(syscall.WaitStatus); wait.Signaled() {
		return dieOf(wait.Signal())
	}
	return state.ExitCode()
}

const reapPatience = 250 * time.Millisecond

// dieOf ends the process as the signal would have. If Go ignores it, it returns a shell's status for it.
func dieOf(s syscall.Signal) int {
	signal.Reset(s)
	_ = syscall.Kill(os.Getpid(), s)
	time.Sleep(reapPatience)
	return 128 + int(s)
}
