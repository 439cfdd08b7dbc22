package outputs

import (
	"context"
	"time"
)

// Sender is a database that takes line protocol. The agent gives each one a buffer and a
// goroutine, and does the batching and retrying. Writing a line twice must do no harm.
type Sender interface {
	// Send makes one attempt to write whole lines, or none. After any error but a
	// [*RefusedError], the same lines come again later. If the error has a method Timeout() bool
	// that says so, fewer come at a time.
	Send(ctx context.Context, lines []byte) error
	// Check tries the database without writing a point. Its errors are as those of [Output].
	Check(ctx context.Context) error
	// Close lets go of idle connections. Unlike the others, it may be called during a Send.
	Close()
}

// RefusedError says that the server objects to a request. Unless Lost or Schema says which lines
// are at fault, the agent splits the batch, and drops only a line that is refused again after the
// server has taken another.
type RefusedError struct {
	// Reason is the server's answer.
	Reason string
	// TooLarge is set if the server objects to the size of the request.
	TooLarge bool
	// Lost is the number of lines refused, if the server said that it stored all the others.
	Lost int
	// Schema is set if the server objects to the names or types of a line's columns, and so would
	// refuse any line with the same ones.
	Schema bool
}

func (e *RefusedError) Error() string { return e.Reason }

// UnavailableError is a failure of which the server said more than that it happened.
type UnavailableError struct {
	Err error
	// RetryAfter is how long the server asked to be left alone.
	RetryAfter time.Duration
	// Misconfigured is set if only an operator can end the failure, as with a wrong password.
	Misconfigured bool
}

func (e *UnavailableError) Error() string { return e.Err.Error() }

func (e *UnavailableError) Unwrap() error { return e.Err }
