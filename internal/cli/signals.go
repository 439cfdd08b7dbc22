package cli

import (
	"context"
	"os"
	"os/signal"
	"sync"
	"syscall"
	"time"

	"github.com/rdmastat/rdmastat/internal/agent"
)

// lastResort is how long a command gets to end after a signal. A disk, a pipe or a terminal may never answer.
const lastResort = agent.StopTimeout + 3*time.Second

// untilSignal returns a context that SIGINT, SIGTERM or one of more ends. A second signal ends the
// process, and so does lastResort.
func untilSignal(more ...os.Signal) (context.Context, context.CancelFunc) {
	ctx, stop := signal.NotifyContext(context.Background(), append(more, os.Interrupt, syscall.SIGTERM)...)
	// A child gets Ctrl-C from the terminal and again from its parent, which does the counting.
	if !isChild() {
		context.AfterFunc(ctx, stop)
	}
	ended := make(chan struct{})
	context.AfterFunc(ctx, func() {
		select {
		case <-ended:
		case <-time.After(lastResort):
			exit(exitIncomplete)
		}
	})
	return ctx, sync.OnceFunc(func() {
		close(ended)
		stop()
	})
}

// inChild runs a command that reads this host in a child process, which may hang in our place.
func (f *sourceFlags) inChild(more ...os.Signal) (status int, done bool) {
	if f.replaying() {
		return 0, false
	}
	return inChild(more...)
}
