package vendors

import "time"

// writeIntervals has the drivers that ask their firmware to write bytes and packets only so often
// (update_period_ms of the statistics context). bng_re descends from bnxt_re, and is taken to do the same.
var writeIntervals = map[string]time.Duration{"bnxt_re": time.Second, "bng_re": time.Second}

// WriteInterval returns the time between two writes of the traffic counters, or 0 if none is known.
// Asking more often shows nothing new, and still sends firmware commands.
func (d Driver) WriteInterval() time.Duration { return writeIntervals[d.Name] }
