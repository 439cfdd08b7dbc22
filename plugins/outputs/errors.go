package outputs

import "errors"

// Errors that [Output.Write] may wrap. After any other, the agent logs it and goes on while some
// output works.
var (
	// ErrReaderGone says that whoever the program was run for has stopped reading. The agent ends,
	// and counts it as no failure.
	ErrReaderGone = errors.New("the reader has gone")
	// ErrPartial says that a part of the destination took the poll, so the output still works.
	ErrPartial = errors.New("only a part was written")
)

// RemedyError is a failure with what the operator can do about it. Doctor shows the two apart.
type RemedyError struct {
	Err    error
	Remedy string
}

func (e *RemedyError) Error() string { return e.Err.Error() + "; " + e.Remedy }

func (e *RemedyError) Unwrap() error { return e.Err }
