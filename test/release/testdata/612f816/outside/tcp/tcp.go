// Package tcp is an output that sends line protocol over TCP. TCP does not tell whether the server
// has stored it; a real output should wait for an answer.
package tcp

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"time"

	"github.com/rdmastat/rdmastat/plugins/outputs"
)

func init() {
	outputs.RegisterSender(outputs.Plugin{
		Name:    "tcp",
		Summary: "Send line protocol over TCP",
		Sample: `# [[outputs.tcp]]
#   ## Required; this is an example
#   address = "127.0.0.1:8094"`,
	}, newSender)
}

const timeout = 5 * time.Second

type config struct {
	Address string `toml:"address"`
}

type sender struct{ config }

func newSender(cfg config, _ *slog.Logger) (outputs.Sender, error) {
	if cfg.Address == "" {
		return nil, errors.New(`address: missing; write one such as "127.0.0.1:8094"`)
	}
	return sender{cfg}, nil
}

// Send is called again with the same lines after an error.
func (s sender) Send(ctx context.Context, lines []byte) error {
	conn, err := (&net.Dialer{Timeout: timeout}).DialContext(ctx, "tcp", s.Address)
	if err != nil {
		return &outputs.RemedyError{Err: err, Remedy: "start the listener, or change address"}
	}
	defer conn.Close()
	if err := conn.SetDeadline(time.Now().Add(timeout)); err != nil {
		return err
	}
	_, err = conn.Write(lines)
	return err
}

func (s sender) Check(ctx context.Context) error { return s.Send(ctx, nil) }

func (sender) Close() {}
