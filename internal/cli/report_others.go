//go:build !linux

package cli

import "errors"

func (*reportFlags) reportOnCommand() int {
	return fail(exitUsage, errors.New("a report on a command needs Linux"))
}
