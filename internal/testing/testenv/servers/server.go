// Package servers starts real databases for tests, on loopback and with usage reporting off.
package servers

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// startTimeout allows for an emulated or overloaded machine.
const startTimeout = 2 * time.Minute

// FreeAddress returns a loopback address that nothing listens on. Each has an IP of its own, so
// that no other test takes the port while a server is stopped.
func FreeAddress(t testing.TB) string {
	t.Helper()
	l, err := net.Listen("tcp", fmt.Sprintf("127.%d.%d.%d:0", 1+rand.IntN(254), rand.IntN(256), 1+rand.IntN(254)))
	if err != nil { // only Linux has the whole 127/8
		l, err = net.Listen("tcp", "127.0.0.1:0")
	}
	require.NoError(t, err)
	defer l.Close()
	return l.Addr().String()
}

// process is a server that can be stopped and started again, with the same address and data.
type process struct {
	t       testing.TB
	args    []string
	dir     string
	isReady func() bool
	// stopSignal is for a server that an interrupt takes too long to end.
	stopSignal os.Signal

	cmd    *exec.Cmd
	exited chan struct{}
}

// Start starts a stopped server, and waits until it answers.
func (p *process) Start() {
	p.t.Helper()
	log, err := os.Create(filepath.Join(p.dir, "log"))
	require.NoError(p.t, err)
	defer log.Close()
	cmd := exec.Command(p.args[0], p.args[1:]...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = p.dir, log, log
	cmd.Env = []string{"HOME=" + p.dir} // variables would override the configuration
	require.NoError(p.t, cmd.Start())
	exited := make(chan struct{})
	p.cmd, p.exited = cmd, exited
	go func() {
		defer close(exited)
		_ = cmd.Wait() // its log tells more
	}()

	deadline := time.After(startTimeout)
	for !p.isReady() {
		select {
		case <-time.After(20 * time.Millisecond):
			continue
		case <-exited:
		case <-deadline:
		}
		text, _ := os.ReadFile(log.Name())
		p.t.Fatalf("%s did not start:\n%s", p.args[0], text)
	}
}

// Stop shuts the server down in order. The test's end does so too.
func (p *process) Stop() {
	if p.cmd == nil {
		return
	}
	_ = p.cmd.Process.Signal(cmp.Or(p.stopSignal, os.Interrupt)) // it may have ended already
	select {
	case <-p.exited:
	case <-time.After(30 * time.Second):
		_ = p.cmd.Process.Kill()
		<-p.exited
	}
	p.cmd = nil
}
