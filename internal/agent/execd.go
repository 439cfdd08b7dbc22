package agent

import (
	"bufio"
	"context"
	"io"
	"os"
	"time"

	"github.com/rdmastat/rdmastat/internal/guard"
	"github.com/rdmastat/rdmastat/internal/monitor"
	"github.com/rdmastat/rdmastat/internal/node"
)

// Execd serves Telegraf's inputs.execd: one poll for each line of stdin, until that ends.
func (a *Agent) Execd(ctx context.Context, stdin io.Reader, hangup <-chan os.Signal) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	lines := make(chan struct{})
	go readLines(ctx, stdin, lines)

	wait := func(ctx context.Context, _ int) bool {
		for {
			select {
			case <-ctx.Done():
				return false
			case <-hangup:
				a.reload()
			case _, open := <-lines:
				return open
			}
		}
	}
	// Only the first poll waits for the owners, so that "telegraf --test" shows them.
	pace := monitor.Pace{Wait: wait, FirstPatience: time.Second}
	return a.run(ctx, pace, func(ctx context.Context, f *node.Frame) error { return a.write(ctx, f, guard.Forever) })
}

// readLines keeps none of a line, so that any length will do.
func readLines(ctx context.Context, stdin io.Reader, lines chan<- struct{}) {
	defer close(lines)
	r := bufio.NewReader(stdin)
	for {
		c, err := r.ReadByte()
		if err != nil {
			return
		}
		if c != '\n' {
			continue
		}
		select {
		case lines <- struct{}{}:
		case <-ctx.Done():
			return
		}
	}
}
