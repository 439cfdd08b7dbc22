package shipping

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/rdmastat/rdmastat/internal/agent/shipping/buffer"
	"github.com/rdmastat/rdmastat/plugins/outputs"
)

// delivery sends one batch. If the server refuses it, halving finds the lines at fault.
// The lines that are written or rejected are always the batch's first.
type delivery struct {
	sender outputs.Sender
	// maxBytes, unless 0, is below the size of a request that was too large.
	maxBytes int
	probed   bool

	written, rejected int
	reason            string // for the first rejected line
}

func (d *delivery) send(ctx context.Context, lines []byte) error {
	n := buffer.Count(lines)
	if n > 1 && d.maxBytes > 0 && len(lines) > d.maxBytes {
		return d.sendHalves(ctx, lines, n)
	}
	err := d.sender.Send(ctx, lines)
	if err == nil {
		d.written += n
		return nil
	}
	refusal, ok := errors.AsType[*outputs.RefusedError](err)
	if !ok {
		return err
	}

	lost := refusal.Lost
	if lost <= 0 || lost > n {
		if refusal.TooLarge {
			d.maxBytes = len(lines) * 3 / 4
		}
		if !refusal.TooLarge || n == 1 {
			if err := d.probe(ctx, refusal); err != nil {
				return err
			}
		}
		if n > 1 {
			return d.sendHalves(ctx, lines, n)
		}
		lost = 1
	}
	d.written += n - lost
	d.rejected += lost
	d.reason = cmp.Or(d.reason, refusal.Reason)
	return nil
}

func (d *delivery) sendHalves(ctx context.Context, lines []byte, n int) error {
	first, second := buffer.Cut(lines, n/2)
	if err := d.send(ctx, first); err != nil {
		return err
	}
	return d.send(ctx, second)
}

// probe fails if a write of no lines is refused in the same words. The request is then at
// fault, as with plain HTTP to a TLS port, and halving would throw every line away.
func (d *delivery) probe(ctx context.Context, refusal *outputs.RefusedError) error {
	if d.probed {
		return nil
	}
	d.probed = true
	err := d.sender.Send(ctx, nil)
	again, refused := errors.AsType[*outputs.RefusedError](err)
	if !refused {
		return err
	}
	// Some servers refuse any empty write, in words of its own.
	if !slices.Equal(words(again.Reason), words(refusal.Reason)) {
		return nil
	}
	return &outputs.UnavailableError{
		Err: &outputs.RemedyError{
			Err:    errors.New(refusal.Reason),
			Remedy: "an empty write gets the same answer, so check urls and the output's other keys",
		},
		Misconfigured: true,
	}
}

// words leaves out what holds a digit, such as a time or a request's number.
func words(reason string) []string {
	hasDigit := func(word string) bool { return strings.ContainsAny(word, "0123456789") }
	return slices.DeleteFunc(strings.Fields(reason), hasDigit)
}
