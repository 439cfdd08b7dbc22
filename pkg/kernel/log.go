package kernel

import (
	"context"
	"time"
)

// Log is a handle from [Host.KernelLog]. Read must not be called concurrently.
type Log interface {
	// Read calls each for the kernel's own records, from a sequence number on, and never for what a
	// program wrote to the log. It stops at the log's end, or without an error when ctx ends.
	// A recording keeps only the records that each wants, since the rest may be private.
	//
	// The error is ENOENT if there is no log, and ENODEV if the host is a copied tree.
	Read(ctx context.Context, from uint64, each func(LogRecord) (wanted bool)) (LogSpan, error)
	Close()
}

// LogRecord is one line of the kernel's log.
type LogRecord struct {
	// Sequence counts from 0 at each boot.
	Sequence uint64
	// Time is between the last two reads. For a line from before the first it is an estimate, since the
	// log's clock drifts.
	Time time.Time
	// Device is the record's DEVICE key, such as +pci:0000:3b:00.0, if it has one.
	Device string
	Text   string
}

// LogSpan says how far a [Log.Read] came.
type LogSpan struct {
	// Next is the sequence number to go on from.
	Next uint64
	// Lost counts the records on the way that the kernel had overwritten.
	Lost int64
	// More says that it stopped before the log's end.
	More bool
}
