//go:build linux

package guest

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// Link is what a simulated card's ports are.
type Link string

// The links.
const (
	InfiniBand Link = "ib"
	RoCE       Link = "roce"
	// IWARP has no counters/, and is ACTIVE only once its netdev has an IPv4 address.
	IWARP Link = "iwarp"
	// Switchdev is mlx5 in that mode: no GIDs, and every port's counters/ are those of port 1.
	Switchdev Link = "switchdev"
)

// Quirk is a way in which a driver differs from mlx5.
type Quirk string

// The quirks.
const (
	NoPMA     Quirk = "no_pma"      // no counters/
	NarrowPMA Quirk = "narrow_pma"  // the traffic in counters/ stops at 32 bits
	NoQueryQP Quirk = "no_query_qp" // as mana
	// RateFromNetdev has ib_core work out the port's rate from the netdev's speed, as irdma does.
	RateFromNetdev Quirk = "rate_from_netdev"
)

// CardOptions describes a simulated card. Its ports begin ACTIVE at 100 Gb/s, and its counters at 0.
type CardOptions struct {
	Name  string
	Link  Link // InfiniBand if empty
	Ports int  // 1 if zero
	// Driver names the driver of the card's PCI function. Without one, the card has no parent.
	Driver string
	// PCI is the function, such as one from [Card.AddVFs]. If empty, a free one of the four cards.
	PCI      string
	NodeDesc string
	Quirks   []Quirk

	HWCounters       []string // of each port
	OptionalCounters []string // of each port, and off until "rdma statistic set"
	DeviceCounters   []string
	Statistics       []string // ethtool's, of each netdev

	// Sensors are the labels of a hwmon's temperatures, and Reporters devlink's. Both need a Driver.
	Sensors, Reporters []string

	// PortNames gives a Switchdev card one port for each phys_port_name. One with "" has no netdev.
	PortNames []string
	// SpareNetdevs belong to no port, as the second member of a bond. They are numbered after the ports.
	SpareNetdevs int
	// IPoIB gives each InfiniBand port a netdev with IPoIB's type and length of address.
	IPoIB bool
	// Planes adds the SMI sub-device <Name>_smi with that many ports. It needs Linux 6.12.
	Planes int
}

// MLX5 describes a card with the driver and the counter names of mlx5. As Switchdev it has the PF's
// vport, which has no netdev, two representors, and the uplink as port 4.
func MLX5(name string, link Link) CardOptions {
	counters := strings.Fields(`rx_write_requests rx_read_requests rx_atomic_requests out_of_buffer
		out_of_sequence duplicate_request rnr_nak_retry_err packet_seq_err implied_nak_seq_err
		local_ack_timeout_err resp_local_length_error resp_cqe_error req_cqe_error req_remote_invalid_request
		req_remote_access_errors resp_remote_access_errors resp_cqe_flush_error req_cqe_flush_error
		req_transport_retries_exceeded req_rnr_retries_exceeded rp_cnp_ignored rp_cnp_handled
		np_ecn_marked_roce_packets np_cnp_sent rx_icrc_encapsulated`)
	card := CardOptions{Name: name, Link: link, Driver: "mlx5_core", Statistics: strings.Fields(`
		rx_prio3_pause rx_prio3_pause_duration tx_prio3_pause tx_prio3_pause_duration rx_prio3_discards
		rx_crc_errors_phy`)}
	if link == Switchdev {
		card.DeviceCounters, card.PortNames = counters, []string{"", "pf0vf0", "pf0vf1", "p0"}
	} else {
		card.HWCounters = counters
	}
	return card
}

// Card is a simulated card. Its options have their defaults filled in.
type Card struct {
	CardOptions
	removed bool
}

// AddCard registers a simulated card with the kernel's ib_core, and brings its netdevs up.
func AddCard(t testing.TB, options CardOptions) *Card {
	t.Helper()
	loadSimulator(t)
	c := &Card{CardOptions: options}
	c.Link = cmp.Or(c.Link, InfiniBand)
	c.Ports = cmp.Or(len(c.PortNames), c.Ports, 1)
	if c.Driver != "" {
		if c.PCI == "" {
			c.PCI = freeSlot(t)
		}
		addDriver(t, c.Driver)
		bind(t, c.PCI, c.Driver)
	}
	write(t, simulator+"add", c.description())
	t.Cleanup(func() { c.Remove(t) })
	return c
}

// description is what test/vm/sim/rdmasim/card.c parses.
func (c *Card) description() string {
	var text strings.Builder
	add := func(key string, values ...string) {
		for _, value := range values {
			if value != "" {
				fmt.Fprintf(&text, "%s %s\n", key, value)
			}
		}
	}
	fmt.Fprintf(&text, "name %s\nlink %s\nports %d\n", c.Name, c.Link, c.Ports)
	if c.Planes > 0 {
		fmt.Fprintf(&text, "smi %s_smi\nplanes %d\n", c.Name, c.Planes)
	}
	add("pci", c.PCI)
	add("node_desc", c.NodeDesc)
	add("counter", c.HWCounters...)
	add("optional", c.OptionalCounters...)
	add("device_counter", c.DeviceCounters...)
	add("statistic", c.Statistics...)
	add("sensor", c.Sensors...)
	add("reporter", c.Reporters...)
	for _, quirk := range c.Quirks {
		add("quirk", string(quirk))
	}
	for n := 1; (c.Link != InfiniBand || c.IPoIB) && n <= c.Ports+c.SpareNetdevs; n++ {
		netdev := fmt.Sprint(n, " ", c.Netdev(n).Name)
		switch {
		case n > len(c.PortNames):
			add("netdev", netdev)
		case c.PortNames[n-1] != "":
			add("netdev", netdev+" "+c.PortNames[n-1])
		}
	}
	return text.String()
}

// Remove unregisters the card. That waits for its hung calls.
func (c *Card) Remove(t testing.TB) {
	t.Helper()
	if !c.removed {
		c.removed = true
		write(t, simulator+"del", c.Name)
	}
}

// control returns the path of one of the card's files in debugfs.
func (c *Card) control(format string, args ...any) string {
	return simulator + c.Name + "/" + fmt.Sprintf(format, args...)
}

// Event dispatches an enum ib_event_type for port 1, such as 8 for DEVICE_FATAL. It changes no state.
func (c *Card) Event(t testing.TB, event int) {
	t.Helper()
	write(t, c.control("event"), fmt.Sprint(event))
}

// Log has the card's Driver write a line to the kernel's log, so many times. It stays there for later tests.
func (c *Card) Log(t testing.TB, line string, times int) {
	t.Helper()
	f, err := os.OpenFile(c.control("log"), os.O_WRONLY, 0)
	require.NoError(t, err)
	defer f.Close()
	for range times {
		_, err := f.WriteString(line)
		require.NoError(t, err)
	}
}

// Port is one port of a simulated card.
type Port struct {
	// Counters is counters/, whose values stop at the maximum that the standard gives each.
	Counters   Table
	HWCounters Table

	dir string
}

// Port returns a port. The first is 1.
func (c *Card) Port(n int) Port {
	return Port{
		Counters:   Table{c, "pma", n, c.pmaCounters()},
		HWCounters: Table{c, "hw", n, slices.Concat(c.HWCounters, c.OptionalCounters)},
		dir:        c.control("ports/%d/", n),
	}
}

// SetState sets the numbers in an InfiniBand port's state and phys_state: 1 and 2 are DOWN and
// Polling, 4 and 5 ACTIVE and LinkUp. An Ethernet port follows [Netdev.SetCarrier].
func (p Port) SetState(t testing.TB, state, physical int) {
	t.Helper()
	write(t, p.dir+"state", fmt.Sprint(state))
	write(t, p.dir+"phys_state", fmt.Sprint(physical))
}

// SetRate sets an enum ib_port_width, where 1 is 1X and 2 is 4X, and an enum ib_port_speed, where
// 32 is EDR, 64 HDR and 128 NDR.
func (p Port) SetRate(t testing.TB, width, speed int) {
	t.Helper()
	write(t, p.dir+"width", fmt.Sprint(width))
	write(t, p.dir+"speed", fmt.Sprint(speed))
}

// Netdev is one netdev of a simulated card.
type Netdev struct {
	Name       string
	Statistics Table

	dir string
}

// Netdev returns the netdev of a port, or a spare one. It is named <card>n<n>.
func (c *Card) Netdev(n int) Netdev {
	return Netdev{
		Name:       fmt.Sprintf("%sn%d", c.Name, n),
		Statistics: Table{c, "ethtool", n, c.Statistics},
		dir:        c.control("netdevs/%d/", n),
	}
}

// SetCarrier plugs or pulls the cable.
func (n Netdev) SetCarrier(t testing.TB, on bool) {
	t.Helper()
	write(t, "/sys/class/net/"+n.Name+"/carrier", map[bool]string{false: "0", true: "1"}[on])
}

// SetSpeed sets the Mb/s that the netdev has while it has a link. A bond notes them when a member joins.
func (n Netdev) SetSpeed(t testing.TB, mbps int) {
	t.Helper()
	write(t, n.dir+"speed", fmt.Sprint(mbps))
}

// HideStatistics takes away the first statistics, so that the others move. 0 brings them back.
func (n Netdev) HideStatistics(t testing.TB, count int) {
	t.Helper()
	write(t, n.dir+"hidden", fmt.Sprint(count))
}

// ChangeStatistics has the first statistic come and go in turn, each time that the kernel has
// counted them this often. It counts once in each ethtool request about them. 0 ends that.
func (n Netdev) ChangeStatistics(t testing.TB, every int) {
	t.Helper()
	write(t, n.dir+"change_every", fmt.Sprint(every))
}
