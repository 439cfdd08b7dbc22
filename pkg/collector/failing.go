package collector

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"syscall"
)

// failures returns a problem for each backend that the device failed, if it failed every call: it
// gave no counter and no port's state, though that was asked for. A device that gives anything is
// up, since healthy functions refuse some of their files.
func (r *reading) failures() (problems []Problem) {
	const raw = 1<<Standard | 1<<Hardware
	answered := func(p portFacts) bool { return p.sets&raw != 0 || p.field("state_code").Key != "" }
	if !r.stateFailed || slices.ContainsFunc(r.ports, answered) {
		return nil
	}
	for _, p := range r.problems {
		known := slices.ContainsFunc(problems, func(other Problem) bool { return other.Backend == p.Backend })
		if p.Cause == Unreadable && p.Port != NoPort && isFault(p.Err) && !known {
			// Not wrapped: the remedy for one file is not that for the device.
			err := fmt.Errorf("the device fails every call: %s", p.Err.Error())
			problems = append(problems, newProblem(Failed, r.device, p.Backend, "", err))
		}
	}
	return problems
}

// sparedAllCounters reports whether a device that gave no counter was asked for none, as they were not due.
func (r *reading) sparedAllCounters() bool {
	return slices.ContainsFunc(r.ports, func(p portFacts) bool { return p.hasOld }) &&
		!slices.ContainsFunc(r.problems, func(p Problem) bool { return p.Counter != "" })
}

// isFault leaves out the errors of a device that is healthy but restricted, or is being removed.
func isFault(err error) bool {
	harmless := []error{fs.ErrPermission, fs.ErrNotExist, errors.ErrUnsupported, syscall.EINVAL, syscall.ENODEV}
	return !slices.ContainsFunc(harmless, func(target error) bool { return errors.Is(err, target) })
}
