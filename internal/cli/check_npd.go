package cli

import (
	"cmp"
	"fmt"
	"io"
	"time"

	"github.com/rdmastat/rdmastat/internal/health"
	"github.com/rdmastat/rdmastat/internal/host/text"
	"github.com/rdmastat/rdmastat/internal/option"
)

// By default node-problem-detector keeps 80 bytes of a plugin's output, and kills it after 5 s.
const (
	detectorLine    = 80
	detectorTimeout = 4500 * time.Millisecond
)

// suitDetector changes the defaults, and leaves the flags that were given.
func (f *checkFlags) suitDetector() {
	if f.whole {
		f.window = 0
	}
	f.Gate, f.limit = true, cmp.Or(f.limit, f.window+detectorTimeout)
}

// detectorDeviceTimeout leaves the time to call a hung card CRITICAL.
func (f *checkFlags) detectorDeviceTimeout() option.Duration {
	return option.Duration(max((f.limit-f.window)/3*2, time.Second))
}

// detectorReport is a report as node-problem-detector reads it.
type detectorReport health.Report

func (r detectorReport) status() int {
	const ok, problem, unknown = 0, 1, 2
	switch r.Status {
	case health.Critical:
		return problem
	case health.Unknown:
		return unknown
	default:
		return ok
	}
}

func (r detectorReport) write(w io.Writer) error {
	var line string
	if r.Status == health.OK {
		line = text.Plural(*r.ActivePorts, "active RDMA port")
	} else {
		f := r.Findings[0]
		line = text.Join(" ", f.Place(), string(f.Check)+":", f.Message, f.Ticket())
	}
	_, err := fmt.Fprintln(w, text.Cut(line, detectorLine-len("\n")))
	return err
}
