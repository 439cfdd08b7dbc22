package cli

import (
	"context"
	"os"
	"os/signal"
	"syscall"
)

// untilSignal returns a context that SIGINT, SIGTERM or one of more ends. A second signal ends the process.
func untilSignal(more ...os.Signal) (context.Context, context.CancelFunc) {
	ctx, stop := signal.NotifyContext(context.Background(), append(more, os.Interrupt, syscall.SIGTERM)...)
	// A child gets Ctrl-C from the terminal and again from its parent, which does the counting.
	if !isChild() {
		context.AfterFunc(ctx, stop)
	}
	return ctx, stop
}

// inChild runs a command that reads this host in a child process, which may hang in our place.
func (f *sourceFlags) inChild(more ...os.Signal) (status int, done bool) {
	if f.demo || f.replay != "" {
		return 0, false
	}
	return inChild(more...)
}
