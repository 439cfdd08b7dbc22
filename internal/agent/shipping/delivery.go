package shipping

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/rdmastat/rdmastat/plugins/outputs"
)

// serverState is what is known of the server from one batch to the next.
type serverState struct {
	// maxBytes, unless 0, is below the size of a request that was too large.
	maxBytes int
	// suspects are the measurements that had bad lines when last sent. They travel apart.
	suspects map[string]bool
	// ahead holds the lines that were decided, but stay in the buffer behind one that was not.
	ahead map[string]status
	// reason is that for the first rejected line, until its batch is through.
	reason string
	// good is the last line that the server took.
	good []byte
	// refusedSince is when the server began to refuse every line, if it does.
	refusedSince time.Time
}

// delivery sends one batch. If the server refuses it, splitting finds the lines at fault.
type delivery struct {
	*serverState
	sender outputs.Sender
	// newest is a line of the latest poll.
	newest []byte

	batch    []byte
	lines    []*line
	doubtful []*line
	// accepted is set once the server has taken a line, and proven if that was after the last doubt.
	accepted, proven bool
	refusal          string // the last that decided nothing
}

// outcome counts the first lines of a batch, as far as all are decided.
type outcome struct {
	written, rejected int
	reason            string
}

func (d *delivery) run(ctx context.Context, batch []byte) (outcome, error) {
	d.batch, d.lines = batch, parseLines(batch)
	var trusted, suspected []*line
	for _, l := range d.lines {
		l.status = d.ahead[string(l.text)]
		if len(d.suspects) > 0 && d.suspects[l.measurement()] {
			suspected = append(suspected, l)
		} else {
			trusted = append(trusted, l)
		}
	}
	err := d.sendBoth(ctx, trusted, suspected)
	if err == nil {
		err = d.confirm(ctx)
	}
	err = d.limitRefusals(err)
	d.updateSuspects()
	return d.conclude(), err
}

func (d *delivery) sendBoth(ctx context.Context, first, second []*line) error {
	if err := d.send(ctx, first); err != nil {
		return err
	}
	return d.send(ctx, second)
}

func (d *delivery) send(ctx context.Context, lines []*line) error {
	lines = slices.DeleteFunc(slices.Clone(lines), (*line).decided)
	if len(lines) == 0 {
		return nil
	}
	first, second := halve(lines)
	if len(lines) > 1 && d.maxBytes > 0 && size(lines) > d.maxBytes {
		return d.sendBoth(ctx, first, second)
	}
	refusal, err := d.attempt(ctx, lines)
	switch {
	case refusal == nil:
		return err
	case len(lines) == 1:
		return d.doubt(ctx, lines[0])
	case refusal.TooLarge:
		d.maxBytes = size(lines) * 3 / 4
	default:
		first, second = splitByKind(lines)
	}
	return d.sendBoth(ctx, first, second)
}

// attempt makes one request. It returns a refusal only if that leaves the lines undecided.
func (d *delivery) attempt(ctx context.Context, lines []*line) (*outputs.RefusedError, error) {
	err := d.sender.Send(ctx, d.join(lines))
	refusal, refused := errors.AsType[*outputs.RefusedError](err)
	switch {
	case err == nil:
		d.accept(lines)
		d.good = bytes.Clone(lines[0].text)
	case !refused:
		return nil, err
	case refusal.Lost > 0 && refusal.Lost <= len(lines):
		// Which ones they are does not matter, as none will be sent again.
		d.reject(lines[:refusal.Lost], refusal.Reason)
		d.accept(lines[refusal.Lost:])
	case refusal.Schema && len(groupBy(lines, (*line).shape)) == 1:
		d.singleOut(lines, refusal.Reason)
	default:
		d.refusal = refusal.Reason
		return refusal, nil
	}
	return nil, nil
}

func (d *delivery) join(lines []*line) []byte {
	if len(lines) > 1 && len(lines) == len(d.lines) { // a lone line may be a witness from elsewhere
		return d.batch
	}
	text := make([]byte, 0, size(lines))
	for _, l := range lines {
		text = append(text, l.text...)
	}
	return text
}

func (d *delivery) accept(lines []*line) {
	for _, l := range lines {
		l.status, d.accepted, d.proven = written, true, true
	}
}

func (d *delivery) reject(lines []*line, reason string) {
	for _, l := range lines {
		l.status = rejected
	}
	d.reason = cmp.Or(d.reason, reason)
}

func (d *delivery) singleOut(lines []*line, reason string) {
	d.reject(lines, reason)
	for _, l := range lines {
		l.singledOut = true
	}
}

func (d *delivery) updateSuspects() {
	for _, l := range d.lines {
		if len(d.suspects) > 0 && l.status == written && d.reason == "" {
			delete(d.suspects, l.measurement())
		}
		if l.singledOut {
			d.suspects[l.measurement()] = true
		}
	}
}

func (d *delivery) conclude() outcome {
	result := outcome{reason: d.reason}
	rest := d.lines
	for ; len(rest) > 0 && rest[0].decided(); rest = rest[1:] {
		if rest[0].status == written {
			result.written++
		} else {
			result.rejected++
		}
	}
	if len(rest) == 0 {
		d.reason = ""
	}
	d.ahead = map[string]status{}
	for _, l := range rest {
		if l.decided() {
			d.ahead[string(l.text)] = l.status
		}
	}
	return result
}
