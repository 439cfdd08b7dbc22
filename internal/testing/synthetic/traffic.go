package synthetic

import (
	"path"
	"strings"

	"github.com/rdmastat/rdmastat/internal/testing/fakehost"
)

// load gives what a port counts each second during a step. A key is a file of the port, or
// else a counter of its netdev.
type load func(step int) map[string]uint64

// link is a port whose counters move.
type link struct {
	host   *fakehost.Host
	device *fakehost.Device
	load   load
	totals map[string]uint64
	phy    *fakehost.PHY // nil on InfiniBand
}

func newLink(h *fakehost.Host, d *fakehost.Device, l load) *link {
	return &link{host: h, device: d, load: l, totals: map[string]uint64{}}
}

func (l *link) advance(step int) {
	stats := map[string]uint64{}
	for name, rate := range l.load(step) {
		l.totals[name] += rate * uint64(interval.Seconds())
		if strings.Contains(name, "/") {
			l.device.Set(path.Join("ports/1", name), l.totals[name])
		} else {
			stats[name] = l.totals[name]
		}
	}
	if l.phy != nil {
		l.host.SetEthtool(l.device.Netdev, stats)
		bits := stats["rx_corrected_bits_phy"]
		l.phy.FECCounters = []uint64{bits * 9 / 10, 0, bits}
	}
}

// traffic counts megabits as the hardware does: in words of 4 bytes, and packets of 4096.
func traffic(rx, tx int) map[string]uint64 {
	counts := map[string]uint64{}
	for direction, megabits := range map[string]int{"rcv": rx, "xmit": tx} {
		bytes := uint64(megabits) * 1e6 / 8
		counts["counters/port_"+direction+"_data"] = bytes / 4
		counts["counters/port_"+direction+"_packets"] = bytes / 4096
		counts["counters/unicast_"+direction+"_packets"] = bytes / 4096
	}
	return counts
}

// training swells with each exchange of gradients, at whose peak the second rail has to wait.
func training(rail int) load {
	return func(step int) map[string]uint64 {
		megabits := [...]int{41000, 168000, 352000, 371000, 236000}[step%5] + 1300*((step*7+rail*3)%9)
		counts := traffic(megabits, megabits-900*(rail+1))
		if rail == 1 && megabits > 200000 {
			counts["counters/port_xmit_wait"] = uint64(megabits) * 3
		}
		return counts
	}
}

func badCable(healthy load) load {
	return func(step int) map[string]uint64 {
		counts := healthy(step)
		for name := range counts {
			counts[name] /= 2
		}
		counts["counters/symbol_error"] = uint64(9 + step*5%7)
		counts["counters/port_rcv_errors"] = uint64(1 + step%3)
		return counts
	}
}

func checkpoints(step int) map[string]uint64 {
	megabits := [...]int{2000, 9000, 118000, 224000, 231000, 229000, 87000}[step%7]
	counts := traffic(megabits, 1200+megabits/40)
	excess := uint64(max(0, megabits-100000))
	counts["hw_counters/np_ecn_marked_roce_packets"] = excess / 20
	counts["hw_counters/np_cnp_sent"] = excess / 45
	counts["tx_prio3_pause"], counts["tx_prio3_pause_duration"] = excess/150, excess/3
	counts["rx_prio3_pause"], counts["rx_prio3_pause_duration"] = 0, 0
	counts["rx_crc_errors_phy"], counts["rx_discards_phy"], counts["link_down_events_phy"] = 0, 0, 0
	counts["rx_corrected_bits_phy"], counts["rx_pcs_symbol_err_phy"] = 1200, 0 // a bit error rate of 3e-9
	return counts
}
