package simulator

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/rdmastat/rdmastat/internal/incident"
	"github.com/rdmastat/rdmastat/internal/node"
)

// Cause is what is planted.
type Cause int

// The causes. Those up to IdleRail are the network's.
const (
	Flap Cause = iota
	DyingCable
	SilentLoss
	DeadLeaf
	PausingHost
	IdleRail
	Xid
	DeadHost
	KilledRank
	Nothing

	// Causes is their number.
	Causes
)

func (c Cause) String() string {
	return [...]string{
		"a flap", "a dying cable", "silent loss", "a dead leaf", "a pausing host", "an idle rail", "an Xid",
		"a dead host", "a killed rank", "nothing",
	}[c]
}

// IsNetwork reports whether a link or a switch is at fault.
func (c Cause) IsNetwork() bool { return c <= IdleRail }

// watchdog is PyTorch's.
const watchdog = 600

// rank is a process, which uses the port of its rail.
type rank struct {
	*host
	rail int
}

func (r rank) port() *port { return &r.ports[r.rail] }

// plant returns the job's state in Slurm.
func (c *Cluster) plant() (state string) {
	at, r := c.between(0.35, 0.6)*c.window, rank{c.anyHost(), c.random.IntN(Rails)}
	c.Culprit.Host, c.Culprit.Device = r.name, device(r.rail)
	giveUp := 8 * c.job.timeout
	switch c.Cause {
	case Flap:
		r.port().downs = []period{{at, at + giveUp + c.between(1, 60)}}
		c.sever(at, true, r)
	case DyingCable:
		return c.dyingCable(r, at)
	case SilentLoss:
		c.sever(at, true, r)
	case DeadLeaf:
		c.deadLeaf(r, at)
	case PausingHost:
		c.pause(r, at)
		return "RUNNING"
	case IdleRail:
		if r.port().idle = true; c.chance(0.5) {
			r.port().downs = []period{{-lead / 2, never}}
		}
		return "RUNNING"
	case Xid:
		c.xid(r, at, []int{48, 74, 79, 94, 119}[c.random.IntN(5)])
		if c.job.stop = at; c.chance(0.5) {
			c.kill(r, at+c.between(1, 5))
		}
		c.end(at + watchdog)
	case DeadHost:
		c.deadHost(r.host, at)
		return "NODE_FAIL"
	case KilledRank:
		c.job.stop = at - c.between(0, 3)
		c.kill(r, at)
	case Nothing:
		return c.nothing(r, at)
	}
	return "FAILED"
}

func (c *Cluster) dyingCable(r rank, at float64) (state string) {
	from, perSecond := at-c.between(60, 400), c.between(2, 200)
	end, dies := c.window, c.chance(0.6)
	if dies {
		end = at
	}
	r.port().count(symbolErrors, from, end, perSecond*(end-from))
	r.port().count(rxErrors, from, end, perSecond*(end-from)/10)
	for _, peer := range c.peers(r) {
		peer.port().count(timeouts, from, end, perSecond*(end-from)/30)
	}
	if !dies {
		return "RUNNING"
	}
	if c.chance(0.5) {
		r.port().downs = []period{{at, never}}
	}
	c.sever(at, true, r)
	return "FAILED"
}

// deadLeaf loses its links, or only its packets.
func (c *Cluster) deadLeaf(r rank, at float64) {
	c.Culprit.Switch = r.leaf(r.rail)
	first, dark := r.index/leafNodes*leafNodes, c.chance(0.7)
	var cut []rank
	for _, h := range c.hosts[first:min(first+leafNodes, len(c.hosts))] {
		if cut = append(cut, rank{h, r.rail}); dark {
			h.ports[r.rail].downs = []period{{at + c.between(0, 2), at + c.between(200, 1000)}}
		}
	}
	c.sever(at, true, cut...)
}

func (c *Cluster) pause(r rank, at float64) {
	c.roce = true
	if c.chance(0.5) {
		at = max(-lead, c.job.start)
	}
	paused := c.between(0.25, 0.9) * (c.window - at)
	r.port().count(pauseTime, at, c.window, paused*1e6)
	r.port().count(pauseFrames, at, c.window, paused*2e4)
}

func (c *Cluster) xid(r rank, at float64, number int) {
	address := fmt.Sprintf("0000:%02x:00", 0x1b+0x1c*r.rail)
	r.lines = append(r.lines, kernelLine{at, node.KernelLine{
		Reason: "gpu_xid", PCIAddress: address + ".0",
		Text: fmt.Sprintf("NVRM: Xid (PCI:%s): %d, pid=41200", address, number),
	}})
}

// deadHost is back by the time that it is asked, or is not.
func (c *Cluster) deadHost(h *host, at float64) {
	var cut []rank
	for rail := range Rails {
		cut, h.leaves[rail] = append(cut, rank{h, rail}), at
	}
	if h.down = (period{at, at + c.between(240, 600)}); c.chance(0.5) {
		c.lose(h, "ssh: connect to host "+h.name+" port 22: No route to host", true)
	}
	c.sever(at, false, cut...)
}

func (c *Cluster) lose(h *host, reason string, silent bool) {
	if !h.missing {
		h.missing, c.Missing = true, append(c.Missing, incident.Missing{Host: h.name, Reason: reason, Silent: silent})
	}
}

// nothing is a job that runs on, ends well, has a bug or hangs.
func (c *Cluster) nothing(r rank, at float64) (state string) {
	way := c.random.IntN(4)
	if way == 0 {
		return "RUNNING"
	}
	switch c.job.stop = at; way {
	case 1:
		c.end(at + c.between(1, 60))
		return "COMPLETED"
	case 2:
		c.xid(r, at, 31)
		c.kill(r, at+c.between(2, 20))
	default:
		c.end(at + watchdog)
	}
	return "FAILED"
}

// peers are a rank's neighbours in the ring of its rail, and up to two in a tree.
func (c *Cluster) peers(r rank) (peers []rank) {
	n := len(c.hosts)
	for _, i := range []int{r.index + 1, r.index + n - 1, r.index ^ 4, r.index ^ 64}[:2+(r.index+r.rail)%3] {
		if peer := (rank{c.hosts[i%n], r.rail}); peer != r && !slices.Contains(peers, peer) {
			peers = append(peers, peer)
		}
	}
	return peers
}

// wait is a rank that has sent something on some queue pairs, and gets no answer.
type wait struct {
	rank
	peer       rank
	since      float64
	queuePairs float64
}

// inFlight has each side of a connection wait or not, by chance, as what is under way differs from moment to moment.
func (c *Cluster) inFlight(from, to rank, at, likely float64) []wait {
	if !c.chance(likely) {
		return nil
	}
	return []wait{{from, to, at + c.between(0, 1), float64(1 + c.random.IntN(4))}}
}

// sever cuts ranks off from their peers. If they are alive, they wait for those too.
func (c *Cluster) sever(at float64, alive bool, cut ...rank) {
	c.job.stop = at
	var waits []wait
	for len(waits) == 0 {
		for _, r := range cut {
			for _, peer := range c.peers(r) {
				if waits = append(waits, c.inFlight(peer, r, at, 0.75)...); alive {
					waits = append(waits, c.inFlight(r, peer, at, 0.75)...)
				}
			}
		}
	}
	c.collapse(at, waits)
}

func (c *Cluster) kill(r rank, at float64) {
	c.collapse(at, c.leave(r, at, 0.6))
}

// leave ends a rank, and as torchrun does the others of its node a little later. It returns who waits for them.
func (c *Cluster) leave(r rank, at, likely float64) (waits []wait) {
	for rail := range Rails {
		gone, when, p := rank{r.host, rail}, at+c.between(1, 30), 0.1
		if rail == r.rail {
			when, p = at, likely
		}
		if when < r.leaves[rail] {
			r.leaves[rail], r.early = when, true
			for _, peer := range c.peers(gone) {
				waits = append(waits, c.inFlight(peer, gone, when, p)...)
			}
		}
	}
	return waits
}

// collapse lets the waits run out. Each rank that gives up ends, so that its own peers wait. Most launchers
// then end the whole job, and otherwise the watchdog does.
func (c *Cluster) collapse(at float64, waits []wait) {
	giveUp, ends, lingers := 8*c.job.timeout, c.chance(0.7), c.between(2, 40)
	end := at + watchdog
	for _, h := range c.hosts {
		if first := slices.Min(h.leaves[:]); ends && first < never && h.down.to == 0 {
			end = first + c.between(5, 70)
		}
	}
	for len(waits) > 0 {
		slices.SortFunc(waits, func(a, b wait) int { return cmp.Compare(a.since, b.since) })
		w := waits[0]
		waits = waits[1:]
		alive := min(w.leaves[w.rail], end)
		for retry := 1.0; retry <= 7 && w.since+retry*c.job.timeout < alive; retry++ {
			w.port().count(timeouts, w.since+retry*c.job.timeout, 0, w.queuePairs)
		}
		if failed := w.since + giveUp; failed < alive {
			w.port().count(retriesExceeded, failed, 0, w.queuePairs)
			w.port().count(completionErrors, failed, 0, w.queuePairs)
			c.logFailure(w, failed)
			waits = append(waits, c.leave(w.rank, failed+lingers*c.between(0.8, 1.2), 0.4)...)
			if ends {
				end = min(end, failed+lingers+c.between(2, 40))
			}
		}
	}
	c.end(end)
}

func (c *Cluster) end(at float64) {
	for _, h := range c.hosts {
		if h.leaves[0] == never && at > c.job.stop+watchdog-1 {
			c.logWatchdog(h, at)
		}
		when := at + c.between(0, 3)
		for rail := range h.leaves {
			h.leaves[rail] = min(h.leaves[rail], when)
		}
	}
}
