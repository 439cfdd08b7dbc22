package nldev

import (
	"github.com/rdmastat/rdmastat/internal/host/nlwire"
	"github.com/rdmastat/rdmastat/pkg/kernel"
)

// Count is a number under the name that the kernel or the driver gives it.
type Count struct {
	Name  string
	Value uint64
}

// PortCounters appends a port's hardware counters to dst, with the optional ones that are
// switched on. It queries the driver once. The error matches [syscall.EMSGSIZE] if the driver
// has more counters than the kernel's reply can hold.
func (c *Client) PortCounters(dst []Count, dev Device, port uint32) ([]Count, error) {
	req := kernel.RDMARequest{Command: nlwire.CmdStatGet, Attrs: nlwire.AppendUint32(c.about(dev), nlwire.PortIndex, port)}
	return c.counts(dst, dev, req, nlwire.HWCounterTable)
}

// Resources appends to dst how many objects of each kind a device has, under names such as
// those of [Kind]. Driver-type queue pairs are included.
func (c *Client) Resources(dst []Count, dev Device) ([]Count, error) {
	req := kernel.RDMARequest{Command: nlwire.CmdResGet, Attrs: withDriverQPs(c.about(dev))}
	return c.counts(dst, dev, req, nlwire.SummaryTable)
}

// withDriverQPs asks for the queue pairs that Linux 6.10 and later otherwise hide, among them
// all of EFA's SRD ones. Older kernels ignore it.
func withDriverQPs(attrs []byte) []byte { return nlwire.AppendUint8(attrs, nlwire.DriverDetails, 1) }

func (c *Client) counts(dst []Count, dev Device, req kernel.RDMARequest, table uint16) ([]Count, error) {
	counts := dst
	err := c.ask(dev, req, func(a *nlwire.Cursor) {
		if a.Type == table {
			counts = c.appendCounts(counts, a)
		}
	})
	if err != nil {
		return dst, err
	}
	return counts, nil
}

// appendCounts decodes a table of names and values, leaving out an entry that lacks either.
func (c *Client) appendCounts(dst []Count, table *nlwire.Cursor) []Count {
	entry := nlwire.Walk(table.Data())
	for entry.Next() {
		if entry.Type != table.Type+1 {
			continue
		}
		var (
			name  string
			value Optional[uint64]
		)
		a := nlwire.Walk(entry.Data())
		for a.Next() {
			switch a.Type {
			case nlwire.HWCounterName, nlwire.SummaryName:
				name = c.intern(a.Text())
			case nlwire.HWCounterValue, nlwire.SummaryCurr:
				value = some(a.Uint64())
			}
		}
		entry.Fail(a.Err())
		if name != "" && value.Valid {
			dst = append(dst, Count{name, value.Value})
		}
	}
	table.Fail(entry.Err())
	return dst
}
