package collector

import (
	"sync/atomic"

	"github.com/rdmastat/rdmastat/internal/guard"
	"github.com/rdmastat/rdmastat/internal/identity"
)

// session is a device's identity and the readers opened for it. It closes when its last user
// lets go, which for a hung reading can be long after the device has gone.
type session struct {
	// Known belongs to the reading that is at StageCounters, of which there is one at most.
	*identity.Known
	readers    []Reader // by backend; nil where one has nothing to read
	background []backgroundReading
	users      atomic.Int32
	closer     *closer
	quiet      quietPorts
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
	s.Close()
	s.quiet.close()
	for _, r := range s.readers {
		if r != nil {
			guard.IgnorePanic(r.Close)
		}
	}
}
