package cli

import (
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A terminal, a shell's kill %1 and systemd signal us and the command alike, and kill PID only us.
// The signal does not tell which it was. The observer does, since it has the command's process
// group, cgroup and arguments: what reaches it too has reached the command.

const (
	lastSignal = 64
	// signalBacklog holds one of each, and as many again.
	signalBacklog = 2 * lastSignal
	// signalSpread is how far apart we and the observer may get a signal that was sent to both.
	signalSpread = 250 * time.Millisecond
)

// catchSignals returns the signals that are meant for the command.
func catchSignals() <-chan os.Signal {
	// Job control must stop us with the command. The rest are raised by what we or Go's runtime do.
	ours := []syscall.Signal{
		syscall.SIGTSTP, syscall.SIGTTIN, syscall.SIGTTOU, syscall.SIGCONT,
		syscall.SIGCHLD, syscall.SIGPIPE, syscall.SIGURG, syscall.SIGPROF,
	}
	signals := make(chan os.Signal, signalBacklog)
	for s := syscall.Signal(1); s <= lastSignal; s++ {
		// One that the command is to inherit as ignored, as under nohup, must not be caught.
		if !slices.Contains(ours, s) && !signal.Ignored(s) {
			signal.Notify(signals, s)
		}
	}
	return signals
}

// ignoreUncatchable deals with the two deadly signals that Go leaves to C libraries, and will neither
// catch nor ignore. The second is glibc's SIGRTMIN. A process that is started later inherits this.
func ignoreUncatchable() {
	setDisposition(32, sigIgnore)
	setDisposition(34, sigIgnore)
}

// disposition is SIG_DFL or SIG_IGN.
type disposition uintptr

const (
	sigDefault disposition = iota
	sigIgnore
)

// setDisposition goes past Go's runtime.
func setDisposition(s syscall.Signal, d disposition) {
	const maskSize = lastSignal / 8
	action := [8]disposition{d} // a struct sigaction, which begins with the handler
	_, _, _ = unix.RawSyscall6(unix.SYS_RT_SIGACTION, uintptr(s), uintptr(unsafe.Pointer(&action)), 0, maskSize, 0, 0)
}

// relaySignals passes on the signals that the observer does not get too, until the command has ended.
func relaySignals(command *os.Process, signals, observed <-chan os.Signal, ended <-chan struct{}) {
	type held struct {
		signal os.Signal
		until  time.Time
	}
	var queue []held
	observedAt := map[os.Signal]time.Time{}
	for {
		var due <-chan time.Time
		if len(queue) > 0 {
			due = time.After(time.Until(queue[0].until))
		}
		select {
		case s := <-signals:
			if group, _ := syscall.Getpgid(command.Pid); group != syscall.Getpgrp() {
				_ = command.Signal(s) // it may have just ended
			} else if time.Since(observedAt[s]) > signalSpread {
				queue = append(queue, held{s, time.Now().Add(signalSpread)})
			}
		case s := <-observed:
			observedAt[s] = time.Now()
			queue = slices.DeleteFunc(queue, func(h held) bool { return h.signal == s })
		case <-due:
			_ = command.Signal(queue[0].signal) // it may have just ended
			queue = queue[1:]
		case <-ended:
			return
		}
	}
}

// unlessInterrupted gives up when we are asked to end, though not at once: the signal that ended the
// command may still be on its way to us.
func unlessInterrupted(signals <-chan os.Signal, work func()) {
	ending := []os.Signal{syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM}
	done := make(chan struct{})
	go func() {
		defer close(done)
		work()
	}()
	for began := time.Now(); ; {
		select {
		case <-done:
			return
		case s := <-signals:
			if slices.Contains(ending, s) && time.Since(began) > time.Second {
				return
			}
		}
	}
}

// dieAs ends the process as the command ended. Unlike dieOf it takes the signal away from Go, which
// ignores some and prints its stacks for others. It leaves no core to replace the command's.
func dieAs(s syscall.Signal) {
	_ = unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0)
	setDisposition(s, sigDefault)
	_ = syscall.Kill(os.Getpid(), s)
	time.Sleep(reapPatience) // the init of a container outlives it
}
