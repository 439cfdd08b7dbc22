package outputs

import "errors"

// ErrReaderGone is wrapped by [Output.Write] when whoever the program was run for has stopped
// reading. The agent ends, and counts it as no failure. It logs any other error, and goes on while
// some output works.
var ErrReaderGone = errors.New("the reader has gone")

// RemedyError is a failure with what the operator can do about it. Doctor shows the two apart.
type RemedyError struct {
	Err    error
	Remedy string
}

func (e *RemedyError) Error() string { return e.Err.Error() + "; " + e.Remedy }

func (e *RemedyError) Unwrap() error { return e.Err }
