// Package all registers every backend. Import it for that effect.
package all

import (
	_ "github.com/rdmastat/rdmastat/plugins/backends/burst"    // peaks between polls
	_ "github.com/rdmastat/rdmastat/plugins/backends/ethtool"  // pause and link counters of netdevs
	_ "github.com/rdmastat/rdmastat/plugins/backends/kmsg"     // the kernel's log
	_ "github.com/rdmastat/rdmastat/plugins/backends/nldev"    // RDMA netlink
	_ "github.com/rdmastat/rdmastat/plugins/backends/roce"     // MTU, GID and flow control
	_ "github.com/rdmastat/rdmastat/plugins/backends/sysfs"    // /sys/class/infiniband
	_ "github.com/rdmastat/rdmastat/plugins/backends/topology" // switch ports, slots and GPUs
	_ "github.com/rdmastat/rdmastat/plugins/backends/usnic"    // Cisco usNIC flows
	_ "github.com/rdmastat/rdmastat/plugins/backends/verbs"    // a device's maxima
)
