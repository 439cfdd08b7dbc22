package cli

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"syscall"
)

// This process runs the command and never reads a device. That is left to an observer, which may
// hang or fail at no cost to the command.

// The statuses that shells give for a command that they cannot run.
const (
	exitCannotRun = 126
	exitNotFound  = 127
)

func (f *reportFlags) reportOnCommand() int {
	keepSmall()
	if socket := joinAsObserver(); socket != nil {
		return f.observe(socket)
	}
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) // a closed stream must not cost the status
	path, err := exec.LookPath(f.command[0])
	if err != nil && !errors.Is(err, exec.ErrDot) {
		return cannotRun(f.command[0], err)
	}
	o := startObserver()
	defer o.stop()
	observed := o.failure == nil
	if !observed {
		fail(exitIncomplete, fmt.Errorf("the command runs without a report: %w", o.failure))
	}

	signals := catchSignals()
	command, err := startCommand(path, f.command)
	if err != nil {
		return cannotRun(f.command[0], err)
	}
	ignoreUncatchable()
	// These may have come before it was there to get them.
	for range len(signals) {
		_ = command.Signal(<-signals) // it may have just ended
	}
	o.tell(command.Pid)
	ended, err := awaitCommand(command, signals, o.signals)
	if err != nil {
		return fail(exitIncomplete, err)
	}

	status := ended.ExitStatus()
	if ended.Signaled() {
		status = 128 + int(ended.Signal())
	}
	if observed {
		unlessInterrupted(signals, func() { f.printObserved(o, status) })
	}
	if ended.Signaled() {
		o.stop()
		dieAs(ended.Signal())
	}
	return status
}

func cannotRun(name string, err error) int {
	if errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist) {
		return fail(exitNotFound, fmt.Errorf("%s: command not found", name))
	}
	return fail(exitCannotRun, fmt.Errorf("%s: cannot be run: %w", name, errors.Unwrap(err)))
}

// startCommand leaves it in our process group, so that it has the terminal. It also gets whatever
// further descriptors we were given, such as the PMI socket of an MPI rank.
func startCommand(path string, args []string) (*os.Process, error) {
	// SIGKILL cannot be passed on, so the kernel does that when this thread ends.
	runtime.LockOSThread()
	attr := &os.ProcAttr{
		Files: []*os.File{os.Stdin, os.Stdout, os.Stderr},
		Sys:   &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL},
	}
	command, err := os.StartProcess(path, args, attr)
	if errors.Is(err, syscall.ENOEXEC) { // a script without #!
		return os.StartProcess("/bin/sh", append([]string{"sh", path}, args[1:]...), attr)
	}
	return command, err
}

// awaitCommand passes on the signals that the command has not had already.
func awaitCommand(command *os.Process, signals, observed <-chan os.Signal) (syscall.WaitStatus, error) {
	var (
		state *os.ProcessState
		err   error
	)
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		state, err = command.Wait()
	}()
	relaySignals(command, signals, observed, ended)
	if err != nil {
		return 0, err
	}
	return state.Sys().(syscall.WaitStatus), nil
}

func (f *reportFlags) printObserved(o *observer, status int) {
	r, err := o.finish()
	if err != nil {
		fail(exitIncomplete, fmt.Errorf("no report: %w", err))
		return
	}
	r.Status = &status
	f.print(r, os.Stderr)
}
