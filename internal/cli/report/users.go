package report

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/rdmastat/rdmastat/internal/host/text"
	"github.com/rdmastat/rdmastat/internal/node"
	"github.com/rdmastat/rdmastat/pkg/kernel"
)

// maxOthers bounds the users that are named for a device.
const maxOthers = 16

// Use says whether the subject, which is the command or the job, was seen on a device.
type Use string

// The uses.
const (
	Alone Use = "alone"
	// WithSystem is like Alone, but a kernel module or a service has moved data too, or may have.
	WithSystem Use = "with_system"
	Shared     Use = "shared"
	NotSeen    Use = "not_seen"
	Unknown    Use = "unknown"
)

// User is the processes of one name, user and workload that held a context. One that could not be
// told has no names.
type User struct {
	Command      string `json:"command,omitempty"`
	User         string `json:"user,omitempty"`
	Job          string `json:"job,omitempty"`
	Pod          string `json:"pod,omitempty"`
	PodNamespace string `json:"pod_namespace,omitempty"`
	// Service says that it is a system service.
	Service bool `json:"service,omitempty"`

	kinship kinship
}

// kinship is to the command. It is not stored, since a command has no [Start].
type kinship uint8

const (
	unrelated kinship = iota
	descendant
	untraced // it ended before its parents were found
)

func (u User) String() string {
	workload := node.Owner{Job: u.Job, Pod: u.Pod, PodNamespace: u.PodNamespace}.Workload()
	if whose := text.Join(", ", u.User, workload); whose != "" {
		return u.Command + " (" + whose + ")"
	}
	return cmp.Or(u.Command, "a process that cannot be named")
}

func (u User) isOtherService() bool { return u.Service && u.kinship != descendant }

type command struct {
	host kernel.Host
	pid  int
}

// Follow makes a process and its descendants the subject, from the next poll on.
func (s *Sampler) Follow(host kernel.Host, pid int) { s.command = command{host, pid} }

func (s *Sampler) identify(o node.Owner, descendants map[node.Owner]bool) User {
	u := User{Command: o.Name, User: o.User, Job: o.Job, Pod: o.Pod, PodNamespace: o.PodNamespace}
	switch {
	case s.descendants[o]:
		u.kinship = descendant
	case s.command.pid != 0 && o.PID != 0:
		u.kinship = s.command.trace(o.PID)
	}
	descendants[o] = u.kinship == descendant
	return u
}

func (c command) trace(pid int) kinship {
	const maxDepth = 256
	for range maxDepth {
		switch pid {
		case c.pid:
			return descendant
		case 0, 1:
			return unrelated
		}
		// The kernel escapes a newline in the process's name.
		status, _ := c.host.ReadFile(fmt.Sprint("/proc/", pid, "/status"))
		_, rest, _ := strings.Cut(string(status), "\nPPid:\t")
		number, _, _ := strings.Cut(rest, "\n")
		var err error
		if pid, err = strconv.Atoi(number); err != nil {
			break
		}
	}
	return untraced
}

// sightings is who has been seen on a device.
type sightings struct {
	subject, stranger, system bool
	// doubt says that somebody could not be told, or may have been missed. A single list that is not
	// whole is no worse than the time between two polls, so lacking is only about the last one.
	doubt, lacking bool
	others         []User
	more           bool
}

func (s *sightings) add(d deviceSample, job string, first bool) {
	s.doubt = s.doubt || !d.AllUsers && (s.lacking || first)
	s.lacking = !d.AllUsers
	s.system = s.system || d.system && !first
	for _, u := range d.Users {
		// The collector does not tell of a service that is beside no job, as ours is if a service runs it.
		if s.see(u, job) && u.Service && slices.ContainsFunc(d.Users, User.isOtherService) {
			s.system = true
		}
	}
}

// see reports whether the user is the subject.
func (s *sightings) see(u User, job string) bool {
	switch inJob, sure := isJob(u.Job, job); {
	case u.kinship == descendant || inJob:
		s.subject = true
		return true
	case u.Service:
	case u.kinship == untraced || u == User{} || !sure:
		s.doubt = true
	default:
		s.stranger = true
	}
	u.kinship = unrelated
	switch {
	case slices.Contains(s.others, u):
	case len(s.others) < maxOthers:
		s.others = append(s.others, u)
	default:
		s.more = true
	}
	return false
}

func (s *sightings) use() Use {
	switch {
	case s.subject && s.stranger:
		return Shared
	case s.doubt || s.lacking:
		return Unknown
	case s.subject && s.system:
		return WithSystem
	case s.subject:
		return Alone
	}
	return NotSeen
}
