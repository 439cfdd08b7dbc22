package cli

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"time"
)

// A terminal, a shell's kill %1 and Slurm signal us and the command alike, and kill PID only us.
// The signal does not tell which it was, so we keep a process that is signalled when the command
// is. It has the command's group and arguments, and is not this program: pidof and killall would
// find that by its file, under any name.

// witnessPatience is how far apart the two of us may get a signal that was sent to both.
const witnessPatience = 250 * time.Millisecond

// witness is that process.
type witness struct {
	shell *exec.Cmd

	mu   sync.Mutex
	seen map[syscall.Signal]time.Time
}

// witnessScript prints 0 and then the number of each signal, until its input ends. A signal ends a read too.
func witnessScript(signals []os.Signal) string {
	var script strings.Builder
	for _, s := range signals {
		fmt.Fprintf(&script, "trap 'echo %d; on=1' %[1]d; ", s)
	}
	return script.String() + `on=1; echo 0; while [ "$on" ]; do on=; read -r _; done`
}

// startWitness returns once it listens. One that cannot be started sees nothing, so that the command
// may get a signal twice, but loses none.
func startWitness(signals []os.Signal, command []string) *witness {
	w := &witness{seen: map[syscall.Signal]time.Time{}}
	w.shell = exec.Command("/bin/sh", append([]string{"-c", witnessScript(signals), "signal-witness"}, command...)...)
	w.shell.Env = []string{}
	if _, err := w.shell.StdinPipe(); err != nil {
		return w
	}
	numbers, err := w.shell.StdoutPipe()
	if err == nil && w.shell.Start() == nil && w.hear(numbers) {
		go func() {
			for w.hear(numbers) {
			}
		}()
	}
	return w
}

func (w *witness) hear(numbers io.Reader) (ok bool) {
	var s syscall.Signal
	if _, err := fmt.Fscanln(numbers, &s); err != nil {
		return false
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.seen[s] = time.Now()
	return true
}

// saw reports whether it gets a signal at about the time that we did.
func (w *witness) saw(s syscall.Signal, giveUp <-chan struct{}) bool {
	for got := time.Now(); time.Since(got) < witnessPatience; {
		w.mu.Lock()
		seen := w.seen[s]
		w.mu.Unlock()
		if got.Sub(seen) < witnessPatience {
			return true
		}
		select {
		case <-giveUp:
			return false
		case <-time.After(witnessPatience / 50):
		}
	}
	return false
}

func (w *witness) stop() {
	if w.shell.Process != nil {
		_ = w.shell.Process.Kill() // it may have ended
		_ = w.shell.Wait()
	}
}
