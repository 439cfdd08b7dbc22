// Package health judges a host from its frames.
//
// An [Engine] first hands each frame to its memory, and then holds the frame and the memory against
// the table in rules.go.
package health

import (
	"github.com/rdmastat/rdmastat/internal/health/memory"
	"github.com/rdmastat/rdmastat/internal/node"
)

type (
	// Status is how healthy something is.
	Status = node.Status
	// Finding is one thing that is wrong, or a note.
	Finding = node.Finding
	// Kind names a rule.
	Kind = node.Check
)

// The statuses.
const (
	OK       = node.OK
	Warning  = node.Warning
	Critical = node.Critical
	Unknown  = node.Unknown
)

// The checks that code refers to. The table of rules has them all.
const (
	State      Kind = "state"
	Flaps           = memory.Flaps
	Errors     Kind = "errors"
	Saturated  Kind = "saturated"
	QPs        Kind = "qps"
	Visibility Kind = "visibility"

	answer   Kind = "answer"
	siblings Kind = "siblings"
)
