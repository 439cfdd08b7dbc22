package agent

import (
	"bufio"
	"context"
	"io"
	"os"
	"time"
)

// Execd serves Telegraf's inputs.execd: one poll for each line of stdin, until that ends.
func (a *Agent) Execd(ctx context.Context, stdin io.Reader, hangup <-chan os.Signal) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	lines := make(chan struct{})
	go readLines(ctx, stdin, lines)

	// Only the first poll waits for the owners, so that "telegraf --test" shows them.
	maxWait := time.Second
	for {
		select {
		case <-ctx.Done():
			return a.finish(ctx, nil)
		case <-hangup:
			a.reload()
			continue
		case _, ok := <-lines:
			if !ok {
				return a.finish(ctx, nil)
			}
		}
		result, err := a.collector.PollAndWait(ctx, maxWait)
		if err == nil {
			err = a.write(ctx, result, Forever)
		}
		if err != nil {
			return a.finish(ctx, err)
		}
		maxWait = 0
	}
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
