package nldev

import (
	"errors"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"github.com/rdmastat/rdmastat/internal/host/nldev"
	"github.com/rdmastat/rdmastat/internal/node"
	"github.com/rdmastat/rdmastat/pkg/collector"
	"github.com/rdmastat/rdmastat/pkg/kernel"
)

// This file finds out whether the system, which is the kernel's modules and the services, may have
// moved data. Polls dump no queue pairs, so they go by the CM ids, IPoIB's counts and the last survey.

const ipoibModule = "ib_ipoib"

// modulesWithoutCMIDs connect their queue pairs in ways that only a dump of those shows.
var modulesWithoutCMIDs = []string{"ib_srp", "ib_srpt", "smc"}

// connections is what a survey's dump of queue pairs found.
type connections struct {
	qps int64
	// module says that one without CM ids has a connected queue pair.
	module bool
	// processes says of each, by pid, whether it has one. The unknown owner is 0.
	processes map[uint32]bool
}

// newConnections returns nil unless the queue pairs were dumped.
func newConnections(tallies []*tally) *connections {
	i := slices.IndexFunc(tallies, func(t *tally) bool { return t.kind == nldev.KindQP })
	if i < 0 {
		return nil
	}
	c := &connections{processes: map[uint32]bool{}}
	for _, u := range tallies[i].usage {
		c.qps += u.objects
	}
	for _, t := range tallies {
		for who, u := range t.usage {
			if who.names.Kind == node.KernelOwner {
				c.module = c.module || u.connected
			} else {
				c.processes[who.pid] = c.processes[who.pid] || u.connected
			}
		}
	}
	return c
}

// isConnected passes over the datagrams that manage the fabric, such as ibacm's, over the queue pairs
// that a driver makes for itself, and over those that the polls see by their CM ids.
func isConnected(qp *nldev.Object) bool {
	const rtr, sqe, ud = 2, 5, 4
	state, transport := qp.QPState.Value, qp.QPType.Value
	switch {
	case state < rtr || state > sqe || qp.KernelName == connectionManager:
		return false
	case qp.KernelName != "":
		return transport == nldev.QPTypeRC || qp.KernelName == ipoibModule
	}
	return transport != ud
}

// findsIdle reports whether a process is known to have no connected queue pair, at a time when the
// kernel counted so many. Any that came or went since the survey may be its own.
func (c *connections) findsIdle(pid uint32, qps node.Optional[int64]) bool {
	if c == nil || !qps.Known || qps.Value != c.qps {
		return false
	}
	connected, seen := c.processes[pid]
	return seen && !connected && !c.processes[0]
}

// systemState is what one poll saw of the system on a device.
type systemState struct {
	// modules says that one of them is connected, or that this cannot be told.
	modules bool
	// services has the pids of those that hold a context, and qps is the kernel's count.
	services []uint32
	qps      node.Optional[int64]
	// ipoib has the packet counts of IPoIB's netdevs, by file.
	ipoib map[string]string
}

func (s systemState) busy(surveyed *connections) bool {
	return s.modules || slices.ContainsFunc(s.services, func(pid uint32) bool { return !surveyed.findsIdle(pid, s.qps) })
}

// mayHaveSent is about the time since an earlier state. That is judged anew, by a survey that may have followed it.
func (s systemState) mayHaveSent(earlier systemState, surveyed *connections) bool {
	return s.busy(surveyed) || earlier.busy(surveyed) || !maps.Equal(s.ipoib, earlier.ipoib)
}

// readSystem fills in all but the services.
func (d *dumper) readSystem(dev *collector.Device, surveyed *connections) (s systemState) {
	s.qps.Value, s.qps.Known = d.count(nldev.KindQP)
	ipoib, counted := readIPoIB(d.host, dev)
	s.ipoib, s.modules = ipoib, !counted || d.moduleHasCMQP()
	if surveyed != nil {
		s.modules = s.modules || surveyed.module
	} else {
		s.modules = s.modules || slices.ContainsFunc(modulesWithoutCMIDs, func(m string) bool { return isLoaded(d.host, m) })
	}
	return s
}

// moduleHasCMQP finds Lustre, NFS, NVMe-oF and iSER on any kernel. One that only listens has no queue pair.
func (d *dumper) moduleHasCMQP() (found bool) {
	if n, known := d.count(nldev.KindCMID); known && n == 0 {
		return false
	}
	_, err := d.dump(nldev.KindCMID, func(o *nldev.Object) { found = found || o.KernelName != "" && o.LQPN.Valid })
	return found || err != nil
}

// readIPoIB goes by the netdevs, partitions included, since mlx5 lists no queue pair for them. Their
// counts are the driver's own, and cost no firmware command.
func readIPoIB(host kernel.Host, dev *collector.Device) (counts map[string]string, counted bool) {
	if !slices.ContainsFunc(dev.Ports, func(p collector.Port) bool { return p.LinkLayer == collector.InfiniBand }) {
		return nil, true
	}
	directory := dev.Path + "/device/net"
	netdevs, err := host.ReadDir(directory)
	if len(netdevs) == 0 {
		// The directory is empty, and not absent, if they are in another network namespace.
		return nil, errors.Is(err, fs.ErrNotExist) || !isLoaded(host, ipoibModule)
	}
	counts = map[string]string{}
	for _, netdev := range netdevs {
		path := directory + "/" + netdev.Name
		const ethernet = "1" // that of the card's other port
		if linkType, _ := host.ReadFile(path + "/type"); strings.TrimSpace(string(linkType)) == ethernet {
			continue
		}
		for _, file := range []string{path + "/statistics/rx_packets", path + "/statistics/tx_packets"} {
			count, err := host.ReadFile(file)
			if err != nil {
				return nil, false
			}
			counts[file] = string(count)
		}
	}
	return counts, true
}

func isLoaded(host kernel.Host, module string) bool {
	_, err := host.ReadFile("/sys/module/" + module + "/initstate")
	return err == nil
}
