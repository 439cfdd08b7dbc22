package kernel

import (
	"context"
	"errors"
)

// MaxOutputSize is the most that a program may print for [Runner.Run].
const MaxOutputSize = 256 << 10

// Runner is what a [Host] adds if it runs programs, for what only a vendor's library can ask of a
// device. A Host that wraps another passes the calls on with [FindProgram] and [Run].
type Runner interface {
	// FindProgram gives ENOENT unless the program is in $PATH.
	FindProgram(name string) error
	// Run returns the standard output of a program that succeeds, and otherwise an error with what
	// it complained of. No shell reads the arguments. The program is killed when ctx ends or it has
	// printed too much, and Run returns only once it is gone.
	Run(ctx context.Context, name string, args ...string) ([]byte, error)
}

// FindProgram asks a host that is a [Runner], and gives [errors.ErrUnsupported] for any other.
func FindProgram(h Host, name string) error {
	runner, ok := h.(Runner)
	if !ok {
		return errors.ErrUnsupported
	}
	return runner.FindProgram(name)
}

// Run asks a host that is a [Runner], and gives [errors.ErrUnsupported] for any other.
func Run(ctx context.Context, h Host, name string, args ...string) ([]byte, error) {
	runner, ok := h.(Runner)
	if !ok {
		return nil, errors.ErrUnsupported
	}
	return runner.Run(ctx, name, args...)
}
