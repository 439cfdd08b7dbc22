package sysfs

import (
	"errors"
	"io/fs"
	"time"

	"github.com/rdmastat/rdmastat/pkg/kernel"
)

// meter reports a run of reads that ask the driver as the device's load. It reads the clock only at
// the run's two ends.
type meter struct {
	host  kernel.Host
	calls int
	began time.Duration
}

// start returns the pass for the run's reads.
func (m *meter) start(p pass) pass {
	m.began, p.calls = m.host.Uptime(), &m.calls
	return p
}

func (m *meter) stop(p pass) {
	if m.calls > 0 {
		p.report.DriverCalls(m.calls, m.host.Uptime()-m.began)
		m.calls = 0
	}
}

// reachedDriver tells a read that failed from a file that could not be opened.
func reachedDriver(err error) bool {
	return !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, fs.ErrPermission)
}
