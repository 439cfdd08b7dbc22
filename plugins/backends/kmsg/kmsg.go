// Package kmsg is the backend for the kernel's log: the lines about cards and GPUs, and which cards
// have logged a fatal one and not recovered.
package kmsg

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"syscall"
	"time"

	"github.com/rdmastat/rdmastat/internal/guard"
	"github.com/rdmastat/rdmastat/internal/node"
	"github.com/rdmastat/rdmastat/pkg/collector"
	"github.com/rdmastat/rdmastat/pkg/kernel"
)

const logPath = "/dev/kmsg"

var (
	errDenied = &collector.Gap{
		What: logPath + ": permission denied, so the drivers' and the bus's errors in the kernel's log are not seen",
		Remedy: "run as root or with CAP_SYSLOG, as the packaged service does; " +
			"a container must also be allowed the device",
		Err: fs.ErrPermission, Quiet: true,
	}
	errMissing = &collector.Gap{
		What:   "no " + logPath + ", so the drivers' and the bus's errors in the kernel's log are not seen",
		Remedy: "give the container or the service's sandbox that device, and CAP_SYSLOG",
		Err:    collector.ErrAbsent,
	}
	errCopy = &collector.Gap{
		What: "host_sys is no mounted sysfs, so this kernel's log is not about its devices", Err: collector.ErrAbsent,
	}
	errNotRecorded = &collector.Gap{What: "the recording lacks the kernel's log", Err: collector.ErrAbsent}
	errBehind      = &collector.Gap{
		What: "too long to read in one poll; the next goes on", Remedy: "see dmesg for what floods the log", Quiet: true,
	}
)

type backend struct {
	env     *collector.Env
	log     kernel.Log
	backoff kernel.Backoff // a security module may log each refusal
	tally   *tally
	// read is what ReadHost leaves for AddLog. If that is not called, the same lines are read again.
	read *batch
}

func newBackend(env *collector.Env) (collector.Backend, error) {
	return &backend{env: env, log: env.Host.KernelLog(), tally: newTally()}, env.Decode(&struct{}{})
}

func (*backend) Open(*collector.Device) collector.Reader { return nil }

func (b *backend) Close() { b.log.Close() }

func (b *backend) ReadHost(ctx context.Context, r *collector.Report) error {
	b.read = nil
	// Half of the time, so that a long log makes no poll late.
	if deadline, ok := ctx.Deadline(); ok {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, time.Until(deadline)/2)
		defer cancel()
	}
	if b.env.Recording {
		b.backoff.Clear()
	}
	read := &batch{from: b.tally.next}
	err := b.backoff.Do(b.env.Host, func() (err error) {
		read.LogSpan, err = b.log.Read(ctx, read.from, read.add)
		return err
	})
	if err != nil {
		return explain(err)
	}
	if read.More {
		r.Unreadable(logPath, errBehind)
	}
	r.Fact(lostField.Of(b.tally.lost + read.Lost))
	b.read = read
	return nil
}

func explain(err error) error {
	switch {
	case errors.Is(err, guard.ErrNotAsked):
		return errNotRecorded
	case errors.Is(err, fs.ErrPermission):
		return errDenied
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, errors.ErrUnsupported):
		return errMissing
	case errors.Is(err, syscall.ENODEV):
		return errCopy
	}
	return fmt.Errorf("%s: %w", logPath, err)
}

// AddLog ties the lines to the snapshot's devices.
func (b *backend) AddLog(s *node.Snapshot, inTime bool) {
	b.tally.noteCards(s)
	if inTime && b.read != nil {
		s.KernelLog = b.tally.take(b.read)
		b.tally.addCounts(s)
	}
	b.tally.addFatalLines(s.Devices)
}

// Resume goes on where the backend before a reload left off.
func (b *backend) Resume(before collector.Backend) {
	if before, ok := before.(*backend); ok {
		b.tally = before.tally
	}
}
