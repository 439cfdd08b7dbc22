package nldev

import "github.com/rdmastat/rdmastat/internal/host/nldev"

// setCounts has the number of bound counter sets, by port.
type setCounts map[int]int

// countSets takes the result of a dump. One that broke off lowers no count.
func (d *reader) countSets(sets []nldev.Object, whole bool) {
	counts := setCounts{}
	for i := range sets {
		counts[portOf(&sets[i])]++
	}
	if earlier := d.bound.Load(); !whole && earlier != nil {
		for port, n := range *earlier {
			counts[port] = max(counts[port], n)
		}
	}
	d.bound.Store(&counts)
}

// counterCalls returns the driver calls behind a STAT_GET that gives a number of counters. For each of
// them the kernel queries each bound set (get_running_counters_hwstat_sum).
func (d *reader) counterCalls(port, names int) int {
	if counts := d.bound.Load(); counts != nil {
		return 1 + names*(*counts)[port]
	}
	return 1
}

// asksDriver reports whether the kernel queries the driver for each object that it lists.
func asksDriver(kind nldev.Kind) bool { return kind == nldev.KindQP || kind == nldev.KindCounter }
