package shipping

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/rdmastat/rdmastat/plugins/outputs"
)

// A server may refuse a good line for a fault of its own, so a refusal that names no line is no
// evidence yet. It becomes that when the server takes another line, and then refuses this one again.

const (
	// maxDoubtful lines share one proof that the server works.
	maxDoubtful = 32
	// maxSamples lines of a batch are tried, each alone, before it counts as refused whole.
	maxSamples = 8
	// maxRefusalTime is how long a batch is kept while the server answers, and refuses every line.
	maxRefusalTime = time.Hour
)

var errAllRefused = errors.New("it takes no line at all, so the fault may be its own")

// doubt notes a line that was refused alone.
func (d *delivery) doubt(ctx context.Context, l *line) error {
	d.doubtful, d.proven = append(d.doubtful, l), false
	if d.accepted && len(d.doubtful) < maxDoubtful {
		return nil
	}
	return d.confirm(ctx)
}

// confirm decides the doubtful lines, or fails.
func (d *delivery) confirm(ctx context.Context) error {
	if len(d.doubtful) == 0 {
		return nil
	}
	if err := d.proveServer(ctx); err != nil {
		return err
	}
	for _, l := range d.doubtful {
		alone := []*line{l}
		refusal, err := d.attempt(ctx, alone)
		if refusal != nil {
			// A load balancer may take turns between a healthy server and a broken one.
			refusal, err = d.attempt(ctx, alone)
		}
		if err != nil {
			return err
		}
		if refusal != nil {
			d.singleOut(alone, refusal.Reason)
		}
	}
	d.doubtful = nil
	return nil
}

// proveServer fails unless the server has taken a line since the last doubt, or takes one now.
func (d *delivery) proveServer(ctx context.Context) error {
	if d.proven {
		return nil
	}
	refusal := d.refusal
	for _, l := range d.witnesses() {
		_, err := d.attempt(ctx, []*line{l})
		if err != nil || l.status == written {
			return err
		}
	}
	if err := d.probe(ctx, refusal); err != nil {
		return err
	}
	return fmt.Errorf("%s; %w", refusal, errAllRefused)
}

// witnesses returns the lines that a healthy server is most likely to take. Those of the batch come
// first, as the others get written twice.
func (d *delivery) witnesses() []*line {
	untried := slices.DeleteFunc(slices.Clone(d.lines), func(l *line) bool {
		return l.decided() || slices.Contains(d.doubtful, l)
	})
	rand.Shuffle(len(untried), func(i, j int) { untried[i], untried[j] = untried[j], untried[i] })
	var onePerMeasurement, others []*line
	for _, group := range groupBy(untried, (*line).measurement) {
		onePerMeasurement, others = append(onePerMeasurement, group[0]), append(others, group[1:]...)
	}
	samples := slices.Concat(onePerMeasurement, others)
	return slices.Concat(samples[:min(len(samples), maxSamples)], parseLines(d.good), parseLines(d.newest))
}

// probe fails if a write of no lines is refused in the same words. The request is then at
// fault, as with plain HTTP to a TLS port, and no line is ever given up.
func (d *delivery) probe(ctx context.Context, refusal string) error {
	err := d.sender.Send(ctx, nil)
	again, refused := errors.AsType[*outputs.RefusedError](err)
	if !refused {
		return err
	}
	// Some servers refuse any empty write, in words of its own.
	if !slices.Equal(words(again.Reason), words(refusal)) {
		return nil
	}
	return &outputs.UnavailableError{
		Err: &outputs.RemedyError{
			Err:    errors.New(refusal),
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

// limitRefusals gives up one batch for each unbroken hour in which every line is refused.
func (d *delivery) limitRefusals(err error) error {
	switch {
	case !errors.Is(err, errAllRefused) || d.accepted:
		d.refusedSince = time.Time{}
	case d.refusedSince.IsZero():
		d.refusedSince = time.Now()
	case time.Since(d.refusedSince) >= maxRefusalTime:
		d.refusedSince = time.Time{}
		d.reject(slices.DeleteFunc(slices.Clone(d.lines), (*line).decided), d.refusal+"; it took no line for an hour")
		return nil
	}
	return err
}
