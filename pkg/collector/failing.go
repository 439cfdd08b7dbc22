package collector

import (
	"errors"
	"slices"

	"github.com/rdmastat/rdmastat/internal/node"
)

// failures returns a problem for each backend that the device failed, if it failed every call: it
// gave no counter and no port's state, though that was asked for. A device that gives anything is
// up, since healthy functions refuse some of their files.
func (r *reading) failures() (problems []node.Problem) {
	answered := func(p portFacts) bool { return p.gaveCounter() || p.link.State != "" }
	if !r.stateFailed || slices.ContainsFunc(r.ports, answered) {
		return nil
	}
	for _, p := range r.problems {
		known := slices.ContainsFunc(problems, func(other node.Problem) bool { return other.Backend == p.Backend })
		if isPortFault(p) && !known {
			err := errors.New("the device fails every call: " + p.Message)
			problems = append(problems, node.NewProblem(node.Failed, r.device, p.Backend, "", err))
		}
	}
	return problems
}

// countersFailed reports whether the device has failed the counters that it was asked for.
func (r *reading) countersFailed() bool {
	return slices.ContainsFunc(r.problems, isPortFault) && !slices.ContainsFunc(r.ports, portFacts.gaveCounter)
}

func isPortFault(p node.Problem) bool {
	return p.Cause == node.Unreadable && p.Port != NoPort && p.Fault
}

func (p portFacts) gaveCounter() bool { return p.sets&(1<<Standard|1<<Hardware) != 0 }

// sparedAllCounters reports whether a device that gave no counter was asked for none, as they were not due.
func (r *reading) sparedAllCounters() bool {
	return slices.ContainsFunc(r.ports, func(p portFacts) bool { return p.hasCached }) &&
		!slices.ContainsFunc(r.problems, func(p node.Problem) bool { return p.Counter != "" })
}
