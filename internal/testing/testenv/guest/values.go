//go:build linux

package guest

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"
)

// Table is a set of a simulated card's counters.
type Table struct {
	card   *Card
	kind   string
	number int
	names  []string
}

// Device returns the hardware counters of the device itself.
func (c *Card) Device() Table { return Table{c, "hw", 0, c.DeviceCounters} }

// BoundSet returns the counters of the bound set with an id, which "rdma statistic qp" calls cntn.
func (c *Card) BoundSet(id int) Table { return Table{c, "bound", id, c.Port(1).HWCounters.names} }

// pmaCounters names the files of counters/.
func (c *Card) pmaCounters() []string {
	names := strings.Fields(`local_link_integrity_errors excessive_buffer_overrun_errors symbol_error
		link_error_recovery link_downed port_rcv_errors port_rcv_remote_physical_errors
		port_rcv_switch_relay_errors port_xmit_discards port_xmit_constraint_errors port_rcv_constraint_errors
		VL15_dropped port_xmit_wait port_xmit_data port_rcv_data port_xmit_packets port_rcv_packets`)
	if slices.Contains(c.Quirks, NarrowPMA) {
		return names
	}
	return append(names, "unicast_xmit_packets", "unicast_rcv_packets", "multicast_xmit_packets", "multicast_rcv_packets")
}

// Set gives one counter a value.
func (tb Table) Set(t testing.TB, name string, value uint64) {
	t.Helper()
	tb.send(t, tb.order(name, "= %d", value))
}

// Fill gives the counters the values first, first+1 and so on, and returns them by name.
func (tb Table) Fill(t testing.TB, first int64) map[string]int64 {
	t.Helper()
	values := map[string]int64{}
	var orders []string
	for i, name := range tb.names {
		values[name] = first + int64(i)
		orders = append(orders, tb.order(name, "= %d", values[name]))
	}
	tb.send(t, orders...)
	return values
}

// Pace is how fast something grows. The zero Pace stops it.
type Pace struct {
	PerSecond uint64
	// With a Period, it grows at that pace only for the Burst with which each period begins.
	// Periods count from the start of CLOCK_MONOTONIC.
	Burst, Period time.Duration
}

// Run lets a counter grow from its present value, by the kernel's clock.
func (tb Table) Run(t testing.TB, name string, pace Pace) {
	t.Helper()
	tb.send(t, tb.run(name, pace, 1))
}

// PacketBytes is the size of the packets of [Port.Send] and [Port.Receive].
const PacketBytes = 4096

// Send lets the port's counters/ show that it sends bytes at a pace.
func (p Port) Send(t testing.TB, bytes Pace) {
	t.Helper()
	p.Counters.carry(t, "xmit", bytes)
}

// Receive is [Port.Send] for the other direction.
func (p Port) Receive(t testing.TB, bytes Pace) {
	t.Helper()
	p.Counters.carry(t, "rcv", bytes)
}

func (tb Table) carry(t testing.TB, direction string, bytes Pace) {
	t.Helper()
	tb.send(t,
		tb.run("port_"+direction+"_data", bytes, 4), // it counts words
		tb.run("port_"+direction+"_packets", bytes, PacketBytes),
		tb.run("unicast_"+direction+"_packets", bytes, PacketBytes))
}

func (tb Table) run(name string, pace Pace, unit uint64) string {
	return tb.order(name, "+ %d %d %d", pace.PerSecond/unit, pace.Burst, pace.Period)
}

// order returns a line for test/vm/sim/rdmasim/values.c.
func (tb Table) order(name, format string, args ...any) string {
	return fmt.Sprintf("%s %d %s:%s\n", tb.kind, tb.number, fmt.Sprintf(format, args...), name)
}

func (tb Table) send(t testing.TB, orders ...string) {
	t.Helper()
	write(t, tb.card.control("set"), strings.Join(orders, ""))
}
