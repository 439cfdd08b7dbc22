//go:build !linux

package rdmastat

import "github.com/influxdata/telegraf"

type state struct{}

// Init only warns, so that one configuration serves a fleet of mixed systems.
func (r *rdmastat) Init() error {
	r.Log.Warn("This plugin is Linux only and gathers nothing on this system")
	return nil
}

func (*rdmastat) Gather(telegraf.Accumulator) error { return nil }
