package collector

import (
	"reflect"
	"sync/atomic"
	"time"

	"github.com/rdmastat/rdmastat/pkg/kernel"
)

// identityLifetime is how long a change that nothing signals, such as a new node_desc, can go unseen.
const identityLifetime = time.Minute

// session is a device's identity and the readers opened for it. It closes when its last user
// lets go, which for a hung reading can be long after the device has gone.
type session struct {
	device     *Device
	readers    []Reader // by backend; nil where one has nothing to read
	background []backgroundReading
	users      atomic.Int32
	closer     *closer
	quiet      quietPorts

	// The rest belongs to the reading that is at StageCounters, of which there is one at most.
	folder     kernel.File
	stamp      kernel.Stamp
	watched    []*watchedFile
	problems   []Problem // from reading the identity
	incomplete kernel.Backoff
	readAt     time.Duration
	vpdTries   int
	eswitch    eswitch
}

func (s *session) hold() *session {
	if s != nil {
		s.users.Add(1)
	}
	return s
}

func (s *session) release() {
	if s != nil && s.users.Add(-1) == 0 {
		s.closer.start(s.close)
	}
}

func (s *session) close() {
	s.folder.Close()
	s.quiet.close()
	for _, w := range s.watched {
		w.file.Close()
	}
	for _, r := range s.readers {
		if r != nil {
			ignorePanic(r.Close)
		}
	}
}

// unchanged reports whether the device's folder and netdevs are still those that were identified.
func (s *session) unchanged() bool {
	if stamp, err := s.folder.Stamp(); err != nil || stamp != s.stamp {
		return false
	}
	for _, w := range s.watched {
		if !w.unchanged() {
			return false
		}
	}
	return true
}

// due reports whether it is time to read the identity again. An incomplete one is tried sooner,
// since the kernel shows a new device before its ports.
func (s *session) due(now time.Duration) bool {
	return now-s.readAt >= identityLifetime || s.incomplete.Failing() && s.incomplete.Pending(now) == nil
}

// adopt takes over a fresh reading of the identity if nothing has changed, so that the readers
// keep their descriptors and what they know of failing files.
func (s *session) adopt(fresh *session) bool {
	if !reflect.DeepEqual(s.device, fresh.device) {
		return false
	}
	s.watched, fresh.watched = fresh.watched, s.watched
	s.problems, s.incomplete, s.readAt, s.vpdTries = fresh.problems, fresh.incomplete, fresh.readAt, fresh.vpdTries
	s.eswitch = fresh.eswitch
	return true
}

// watchedFile is a file whose content changes when a port's netdev is renamed or replaced.
type watchedFile struct {
	file    kernel.File
	content string
	buf     [256]byte
}

func (w *watchedFile) unchanged() bool {
	content, err := w.file.Read(w.buf[:])
	return err == nil && string(content) == w.content
}
