// Package rig runs the built program on a made-up sysfs, as a user would.
package rig

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rdmastat/rdmastat/internal/testing/testenv"
)

// Patience bounds every wait. It is far more than any needs, as the machine may be busy.
const Patience = time.Minute

// Process is a run of rdmastat.
type Process struct {
	Cmd *exec.Cmd
	// Config is the path of its configuration, if it has one.
	Config string

	t              testing.TB
	stdout, stderr syncBuffer
	exited         chan struct{}
}

// Command prepares a run. Unless config is empty, it goes into a file that -config names.
func Command(t testing.TB, config string, args ...string) *Process {
	p := &Process{t: t, exited: make(chan struct{})}
	if config != "" {
		p.Config = filepath.Join(t.TempDir(), "rdmastat.toml")
		require.NoError(t, os.WriteFile(p.Config, []byte(config), 0o600))
		args = append(args[:len(args):len(args)], "-config", p.Config)
	}
	p.Cmd = exec.Command(testenv.Binary(t), args...)
	p.Cmd.Env = []string{"HOST_SYS=" + t.TempDir(), "STATE_DIRECTORY=" + t.TempDir(), testenv.WatchRaces(t)}
	p.Cmd.Stdout, p.Cmd.Stderr = &p.stdout, &p.stderr
	return p
}

// Start starts the process, which the test's end kills.
func (p *Process) Start() *Process {
	p.t.Helper()
	require.NoError(p.t, p.Cmd.Start())
	go func() {
		defer close(p.exited)
		_ = p.Cmd.Wait() // Wait gives the status
	}()
	p.t.Cleanup(func() {
		_ = p.Cmd.Process.Kill() // it has usually ended
		<-p.exited
		if p.t.Failed() {
			p.t.Logf("standard error of %v:\n%s", p.Cmd.Args, p.Stderr())
		}
	})
	return p
}

// Run runs the program to its end, and requires the given exit status.
func Run(t testing.TB, status int, config string, args ...string) *Process {
	t.Helper()
	p := Command(t, config, args...).Start()
	require.Equal(t, status, p.Wait())
	return p
}

// Wait returns the exit status, or -1 after death by a signal.
func (p *Process) Wait() int {
	p.t.Helper()
	select {
	case <-p.exited:
	case <-time.After(Patience):
		p.t.Fatal("the program does not end")
	}
	return p.Cmd.ProcessState.ExitCode()
}

// Stop sends a signal and waits.
func (p *Process) Stop(signal os.Signal) int {
	p.t.Helper()
	require.NoError(p.t, p.Cmd.Process.Signal(signal))
	return p.Wait()
}

// Reload replaces the configuration, sends SIGHUP and reports whether the program took it.
func (p *Process) Reload(config string) bool {
	p.t.Helper()
	before := len(p.Stderr())
	require.NoError(p.t, os.WriteFile(p.Config, []byte(config), 0o600))
	require.NoError(p.t, p.Cmd.Process.Signal(syscall.SIGHUP))
	Await(p.t, "the reload", func() bool { return strings.Contains(p.Stderr()[before:], "reloaded") })
	return !strings.Contains(p.Stderr()[before:], "not reloaded")
}

// Stdout returns what has been printed so far.
func (p *Process) Stdout() string { return p.stdout.String() }

// Stderr returns what has been logged so far.
func (p *Process) Stderr() string { return p.stderr.String() }

// AwaitLog waits until text has been logged.
func (p *Process) AwaitLog(text string) {
	p.t.Helper()
	Await(p.t, "the log to say "+text, func() bool { return strings.Contains(p.Stderr(), text) })
}

// AwaitMore waits until text has been printed n more times.
func (p *Process) AwaitMore(n int, text string) {
	p.t.Helper()
	want := strings.Count(p.Stdout(), text) + n
	Await(p.t, "more of "+text, func() bool { return strings.Count(p.Stdout(), text) >= want })
}

// AwaitOutput waits until text has been printed.
func (p *Process) AwaitOutput(text string) {
	p.t.Helper()
	Await(p.t, text, func() bool { return strings.Contains(p.Stdout(), text) })
}

// Await waits for a condition. Unlike testify's, it asks on the test's own goroutine.
func Await(t testing.TB, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(Patience); !done(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

type syncBuffer struct {
	mu  sync.Mutex
	buf bytes.Buffer
}

func (b *syncBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buf.Write(p)
}

func (b *syncBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buf.String()
}
