package collector

import (
	"maps"
	"sync"
	"time"

	"github.com/rdmastat/rdmastat/internal/schema"
	"github.com/rdmastat/rdmastat/pkg/kernel"
)

// reloadTime is how soon after one collector is closed the next must be made, to go on with its totals.
const reloadTime = time.Minute

// leftLedgers holds those of closed collectors. A reload makes a new collector, in Telegraf too, and
// without them it would lose the traffic since the last poll and the owners that have gone.
var leftLedgers = struct {
	sync.Mutex
	byDevice map[hostDevice]leftLedger
}{byDevice: map[hostDevice]leftLedger{}}

type hostDevice struct {
	host any // a Collector's hostKey
	kernel.Entry
}

type leftLedger struct {
	history *history
	// inode is that of the device's stamp.
	inode  uint64
	closed time.Time
}

// handover is a collector's side of that.
type handover struct {
	made time.Time
	// inherited has the ledgers of the devices that have not answered yet.
	inherited map[kernel.Entry]leftLedger
}

func (c *Collector) handsOver() bool { return c.usage.maxPoints > 0 && c.hostKey != nil }

// takeLedgers is called before the first poll, by when the collector that this one replaces is closed.
func (c *Collector) takeLedgers() {
	if !c.handsOver() || c.usage.inherited != nil {
		return
	}
	c.usage.inherited = map[kernel.Entry]leftLedger{}
	leftLedgers.Lock()
	defer leftLedgers.Unlock()
	maps.DeleteFunc(leftLedgers.byDevice, func(d hostDevice, l leftLedger) bool {
		if d.host != c.hostKey {
			return false
		}
		stale, ours := c.usage.made.Sub(l.closed) > reloadTime, c.deviceFilter.Pass(d.Name)
		if ours && !stale {
			c.usage.inherited[d.Entry] = l
		}
		return ours || stale
	})
}

func (c *Collector) leaveLedgers() {
	if !c.handsOver() {
		return
	}
	c.takeLedgers()
	left := c.usage.inherited
	for _, t := range c.devices {
		if t.session != nil {
			left[t.Entry] = leftLedger{history: t.history, inode: t.session.stamp.Inode}
		}
	}
	leftLedgers.Lock()
	defer leftLedgers.Unlock()
	for entry, l := range left {
		l.closed = c.host.Now()
		leftLedgers.byDevice[hostDevice{c.hostKey, entry}] = l
	}
}

// firstHistory starts a device's history. Of an earlier collector's it takes the ledger, and the
// values from which the next rises are worked out.
func (c *Collector) firstHistory(entry kernel.Entry, s *session) *history {
	h := &history{}
	left, ok := c.usage.inherited[entry]
	delete(c.usage.inherited, entry)
	if !ok || left.inode != s.stamp.Inode {
		return h
	}
	h.ledger = left.history.ledger
	for number, port := range left.history.ports {
		for _, field := range schema.UsageFields {
			from, to := port.fields[field], &h.port(number).fields[field]
			to.valid, to.value, to.spelling = from.valid, from.value, from.spelling
		}
	}
	return h
}
