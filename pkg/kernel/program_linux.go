package kernel

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"runtime"
	"strings"
	"syscall"
	"time"

	"github.com/rdmastat/rdmastat/internal/host/limit"
)

func (*liveHost) FindProgram(name string) error {
	if _, err := exec.LookPath(name); err != nil {
		return syscall.ENOENT
	}
	return nil
}

func (*liveHost) Run(ctx context.Context, name string, args ...string) ([]byte, error) {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	stdout, stderr := &output{stop: stop}, &output{stop: stop}
	cmd := exec.CommandContext(ctx, name, args...)
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = stdout, stderr, time.Second
	// The whole group is killed, as the program may be a wrapper.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	// Pdeathsig comes when the thread that started the program ends, so no other goroutine may end it.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()

	err := cmd.Run()
	complaint := strings.Join(strings.Fields(string(stderr.text)), " ")
	switch {
	case ctx.Err() != nil:
		return nil, context.Cause(ctx)
	case errors.Is(err, exec.ErrNotFound):
		return nil, syscall.ENOENT
	case err != nil && complaint != "":
		return nil, fmt.Errorf("%w: %.200s", err, complaint)
	case err != nil:
		return nil, withoutPath(err)
	}
	return stdout.text, nil
}

// output takes what a program prints, and stops one that prints too much.
type output struct {
	text []byte
	stop context.CancelCauseFunc
}

func (o *output) Write(p []byte) (int, error) {
	if len(o.text)+len(p) > limit.OutputSize {
		o.stop(ErrTooLarge)
		return 0, ErrTooLarge
	}
	o.text = append(o.text, p...)
	return len(p), nil
}
