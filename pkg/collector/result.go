package collector

import (
	"slices"

	"github.com/rdmastat/rdmastat/pkg/metric"
)

// Result is all that one poll found.
type Result struct {
	metric.Batch
	// Devices are the devices that passed the filters, by name. One that has never answered
	// has only its Name.
	Devices []*Device
	// Excluded names the devices that the filters kept out.
	Excluded []string
	// Problems says what was left out and why. The collector logs each when it first occurs.
	Problems []Problem
	// Status is nil unless [Options.Status] is set.
	Status *Status
}

// Failed reports whether a device timed out or a backend failed.
func (r *Result) Failed() bool {
	return slices.ContainsFunc(r.Problems, func(p Problem) bool { return p.Cause >= TimedOut })
}

// Append adds a point of the caller's to the latest result, under the rules of all others and with the
// tags of the host, or of a device and its port. The device need not be there.
func (c *Collector) Append(r *Result, device string, port int, p metric.Point) {
	tags := c.tagger.host
	if i, ok := c.find(device); ok {
		tags = c.devices[i].tags.forPort(port)
	} else if device != "" {
		tags = c.tagger.forDevice(&Device{Name: device}).forPort(port)
	}
	if point, ok := c.tagger.conform(p, tags, r.Time); ok {
		r.Points = append(r.Points, point)
		c.lastPoints = len(r.Points)
	}
}
