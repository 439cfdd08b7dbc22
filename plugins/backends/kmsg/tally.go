package kmsg

import (
	"cmp"
	"maps"
	"path"
	"slices"

	"github.com/rdmastat/rdmastat/internal/host/vendors"
	"github.com/rdmastat/rdmastat/internal/node"
	"github.com/rdmastat/rdmastat/pkg/metric"
)

// tally is what the log has said so far. It goes by the lines' sources and not by devices, which can
// appear after their lines, and be renamed.
type tally struct {
	next uint64
	lost int64
	// caughtUp says that the log has been read to its end. Until then a recovery may be yet to come.
	caughtUp bool
	accounts map[source]*account
	xids     int64
	// cards are by PCI address. They outlast their devices, whose last lines are read when they have gone.
	cards map[string]*card
}

// account is what has been logged about one source.
type account struct {
	counts map[vendors.Reason]int64
	// fatal has the first and the latest few of each reason.
	fatal map[vendors.Reason][]node.KernelLine
	// recoveries has the sequence number of the last line of each effect. They hold for all the sources of a card.
	recoveries map[vendors.Effect]uint64
}

// card is a PCI function that has or had a device.
type card struct {
	*node.Identity
	registration uint64
	// sources are its address, its name, the functions that it stands for, and the bridges above it.
	sources []source
}

func newTally() *tally { return &tally{accounts: map[source]*account{}, cards: map[string]*card{}} }

func (t *tally) account(s source) *account {
	if t.accounts[s] == nil {
		t.accounts[s] = &account{
			counts: map[vendors.Reason]int64{}, fatal: map[vendors.Reason][]node.KernelLine{},
			recoveries: map[vendors.Effect]uint64{},
		}
	}
	return t.accounts[s]
}

// ends reports whether the source has logged a recovery from a fatal line.
func (a *account) ends(l node.KernelLine) bool {
	for effect, sequence := range a.recoveries {
		if l.Sequence < sequence && effect.Ends(vendors.Reason(l.Reason)) {
			return true
		}
	}
	return false
}

// ownsFunction is false for a device that only borrows the address of another.
func ownsFunction(d *node.Identity) bool {
	return d.PCIAddress != "" && d.Function != "sf" && d.Layout != node.Planes
}

// noteCards takes a device's new registration for a recovery, since no driver gets that far without its
// firmware. That is so even if the line that says it was overwritten.
func (t *tally) noteCards(s *node.Snapshot) {
	if len(s.Excluded) > 0 { // as it may be since a reload
		maps.DeleteFunc(t.cards, func(_ string, c *card) bool { return slices.Contains(s.Excluded, c.Name) })
	}
	for i := range s.Devices {
		d := &s.Devices[i]
		known := t.cards[d.PCIAddress]
		if !ownsFunction(d.Identity) || known != nil && known.Identity == d.Identity {
			continue
		}
		c := &card{d.Identity, d.Registration, []source{{address: d.PCIAddress}, {name: d.Name}}}
		for _, address := range d.AbsorbedFunctions {
			c.sources = append(c.sources, source{address: address})
			delete(t.cards, address)
		}
		if !d.Virtual() {
			for _, bridge := range d.PCIBridges {
				c.sources = append(c.sources, source{address: path.Base(bridge)})
			}
		}
		if known != nil && known.registration != c.registration {
			t.account(c.sources[0]).recoveries[vendors.Clears] = t.next
		}
		t.cards[d.PCIAddress] = c
	}
}

// take counts a batch, and returns its lines about cards and GPUs.
func (t *tally) take(b *batch) node.KernelLog {
	log := node.KernelLog{Seen: true, From: b.from, Next: b.Next, Lost: b.Lost}
	t.next, t.lost, t.caughtUp = b.Next, t.lost+b.Lost, t.caughtUp || !b.More
	lines := b.lines()
	if len(lines) == 0 {
		return log
	}
	bySource := map[source][]*card{}
	for _, address := range slices.Sorted(maps.Keys(t.cards)) {
		for _, s := range t.cards[address].sources {
			bySource[s] = append(bySource[s], t.cards[address])
		}
	}
	for _, l := range lines {
		t.count(l)
		cards := bySource[l.source]
		// A card that failed before this process started may have no device any more.
		if len(cards) == 0 && (l.Fatal || l.reason == vendors.GPUXid) {
			log.Lines = append(log.Lines, l.KernelLine)
		}
		for _, c := range cards {
			l.Device, l.PCIAddress = c.Name, cmp.Or(l.PCIAddress, c.PCIAddress)
			log.Lines = append(log.Lines, l.KernelLine)
		}
	}
	return log
}

func (t *tally) count(l line) {
	if l.reason == vendors.GPUXid {
		t.xids += l.Count
		return
	}
	a := t.account(l.source)
	a.counts[l.reason] += l.Count
	switch l.effect {
	case vendors.Event:
	case vendors.Fatal:
		lines := append(slices.DeleteFunc(a.fatal[l.reason], a.ends), l.KernelLine)
		if len(lines) > maxLines {
			lines = slices.Delete(lines, 1, 2)
		}
		a.fatal[l.reason] = lines
	default:
		a.recoveries[l.effect] = l.Sequence
	}
}

// sourcesOf returns none for a device that is no card.
func (t *tally) sourcesOf(d *node.Reading) []source {
	if c := t.cards[d.PCIAddress]; c != nil && c.Identity == d.Identity {
		return c.sources
	}
	return nil
}

func (t *tally) addCounts(s *node.Snapshot) {
	if t.xids > 0 {
		s.Records = append(s.Records, record(vendors.GPUXid, t.xids))
	}
	counts := map[vendors.Reason]int64{}
	for i := range s.Devices {
		d := &s.Devices[i]
		for _, from := range t.sourcesOf(d) {
			if a := t.accounts[from]; a != nil {
				for reason, n := range a.counts {
					counts[reason] += n
				}
			}
		}
		if len(counts) == 0 {
			continue
		}
		for _, reason := range slices.Sorted(maps.Keys(counts)) {
			d.Records = append(d.Records, record(reason, counts[reason]))
		}
		clear(counts)
	}
}

func record(reason vendors.Reason, count int64) node.Record {
	point := measurement.Point([]metric.Tag{{Key: reasonTag, Value: string(reason)}}, messagesField.Of(count))
	return node.Record{Backend: backendName, Port: node.NoPort, Point: point}
}

func (t *tally) addFatalLines(devices []node.Reading) {
	for i := range devices {
		d := &devices[i]
		if sources := t.sourcesOf(d); sources != nil && t.caughtUp {
			d.FatalLines, d.Recovered = t.fatalLines(sources)
			for j := range d.FatalLines {
				l := &d.FatalLines[j]
				l.Device, l.PCIAddress = d.Name, cmp.Or(l.PCIAddress, d.PCIAddress)
			}
		}
	}
}

// fatalLines lets any source clear the others: a card's error is recovered from at its bridge, and a
// bridge's by a new start of the card's driver.
func (t *tally) fatalLines(sources []source) (lines []node.KernelLine, recovered bool) {
	for _, s := range sources {
		if a := t.accounts[s]; a != nil {
			_, started := a.recoveries[vendors.Clears]
			recovered = recovered || started || len(a.fatal) > 0
			for _, ofReason := range a.fatal {
				lines = append(lines, ofReason...)
			}
		}
	}
	for _, s := range sources {
		if a := t.accounts[s]; a != nil {
			lines = slices.DeleteFunc(lines, a.ends)
		}
	}
	if len(lines) == 0 {
		return nil, recovered
	}
	slices.SortFunc(lines, func(a, b node.KernelLine) int { return cmp.Compare(a.Sequence, b.Sequence) })
	return lines, false
}
