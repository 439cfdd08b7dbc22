// Package simulator makes up a cluster, a job on it and what went wrong, for "rdmastat why -demo" and for tests.
// It makes up only what the cards count, the kernel says and the job logs. The findings and the histories
// come from the code that makes them on a real node.
package simulator

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/rdmastat/rdmastat/internal/history/view"
	"github.com/rdmastat/rdmastat/internal/incident"
	"github.com/rdmastat/rdmastat/internal/node"
)

const (
	// Rails is the number of a node's ports for its GPUs. It has one more for storage.
	Rails = 8
	// leafNodes share the leaf switch of each rail.
	leafNodes = 32
	// JobID is that of the one job.
	JobID = "8812"
	// lead is how long the nodes are polled before the window.
	lead = 100.0
)

// Options are what is not left to chance.
type Options struct {
	Seed  uint64
	Nodes int
	Cause Cause
	// Interval is the time between polls, and Window that which is asked for.
	Interval, Window time.Duration
	// End is that of the window.
	End time.Time
	// Exact polls and judges every node, and not only those with something of their own.
	Exact bool
}

// Cluster is one incident. Its times are seconds from the window's start, by a true clock.
type Cluster struct {
	Options
	// Culprit is where the cause was planted, as far as that applies.
	Culprit struct{ Host, Device, Switch string }
	// Job is empty where the user gives no -job, and Log where there is no -log.
	Job incident.Job
	Log []byte
	// Missing are the nodes that give no history.
	Missing []incident.Missing

	random *rand.Rand
	window float64
	roce   bool
	// fetched says that the nodes' clocks are measured, and not read from files.
	fetched bool
	hosts   []*host
	job     job
	lines   []logLine
}

// never is a time after all others.
const never = 1e9

type job struct {
	start, stop float64
	// load is the share of a link that it fills, and rests are its checkpoints.
	load  float64
	rests []period
	// timeout is that of one retry, of which there are seven.
	timeout float64
	// timed says that NCCL is new enough to name the time and the card.
	timed bool
	// opensAll says that it holds the port for storage too.
	opensAll bool
}

func (j *job) sends(during period) bool {
	rests := func(rest period) bool { return rest.overlap(during) > 0 }
	return j.start < during.from && during.to < j.stop && !slices.ContainsFunc(j.rests, rests)
}

type period struct{ from, to float64 }

// overlap is how long two periods have in common.
func (p period) overlap(other period) float64 {
	return max(0, min(p.to, other.to)-max(p.from, other.from))
}

type host struct {
	index    int
	name     string
	skew     float64
	firmware string
	ports    [Rails + 1]port
	// leaves has when each rank ends.
	leaves [Rails]float64
	// down is when it has no power, and restart when only rdmastat is not running.
	down, restart period
	lines         []kernelLine
	// early says that a rank ended before the job did.
	early, missing bool
}

type kernelLine struct {
	at float64
	node.KernelLine
}

type port struct {
	rate, bias   float64
	idle, slowed bool
	downs        []period
	counts       []counting
}

// counting is an amount, spread evenly over a period.
type counting struct {
	period
	counter int
	amount  float64
}

// count takes 0 for the end of what is counted at once.
func (p *port) count(counter int, from, to, amount float64) {
	if to == 0 {
		to = from + 0.001
	}
	p.counts = append(p.counts, counting{period{from, to}, counter, amount})
}

// New makes up an incident. The same options give the same.
func New(opts Options) *Cluster {
	opts.Interval, opts.Window = cmp.Or(opts.Interval, 10*time.Second), cmp.Or(opts.Window, 30*time.Minute)
	opts.End = cmp.Or(opts.End, time.Date(2026, 12, 30, 2, 30, 0, 0, time.UTC))
	c := &Cluster{Options: opts, window: opts.Window.Seconds()}
	c.random = rand.New(rand.NewPCG(opts.Seed, uint64(opts.Cause)))
	c.roce, c.fetched = c.chance(0.5), c.chance(0.5)
	c.job = job{start: -never, stop: never, load: c.between(0.05, 0.6), timeout: 4.295, timed: c.chance(0.5)}
	if c.job.opensAll = c.chance(0.3); c.chance(0.3) {
		c.job.start = c.between(30, 0.2*c.window)
	}
	if c.chance(0.3) { // NCCL_IB_TIMEOUT is 18 or 22, and not 20
		c.job.timeout *= []float64{0.25, 4}[c.random.IntN(2)]
	}
	for i := range opts.Nodes {
		h := &host{index: i, name: fmt.Sprintf("gpu%03d", i+1), firmware: "28.43.1014"}
		for rail := range h.ports {
			h.ports[rail] = port{rate: 400e9, bias: c.between(0.8, 1.2)}
		}
		h.ports[Rails].rate = 200e9
		h.leaves = [Rails]float64{never, never, never, never, never, never, never, never}
		c.hosts = append(c.hosts, h)
	}
	state := c.plant()
	c.addNoise(state == "RUNNING" || state == "COMPLETED")
	if c.fetched {
		c.Job = incident.Job{ID: JobID, State: state}
	}
	if c.chance(0.6) {
		c.Log = c.writeLog()
	}
	return c
}

func (c *Cluster) chance(p float64) bool             { return c.random.Float64() < p }
func (c *Cluster) between(low, high float64) float64 { return low + (high-low)*c.random.Float64() }
func (c *Cluster) anyHost() *host                    { return c.hosts[c.random.IntN(len(c.hosts))] }

func (c *Cluster) time(at float64) time.Time { return c.End.Add(seconds(at - c.window)) }

// Histories yields each node's answer, with the skew of its clock where asking it would measure that.
func (c *Cluster) Histories(yield func(*view.History, node.Optional[time.Duration]) bool) {
	var plain []*view.History
	for _, h := range c.hosts {
		var polled *view.History
		switch {
		case h.missing:
			continue
		case c.Exact || !h.isPlain():
			polled = c.record(h)
		case len(plain) < plainPolled:
			polled = c.record(h)
			plain = append(plain, polled)
		default:
			polled = plain[h.index%plainPolled]
		}
		// Asking measures it to within the time that an answer takes.
		skew := node.Optional[time.Duration]{}
		if c.fetched {
			skew = node.Some(seconds(h.skew).Round(time.Second))
		}
		if !yield(c.as(h, polled), skew) {
			return
		}
	}
}

func (h *host) where(rail int) *node.Where {
	w := &node.Where{
		PCIAddress: fmt.Sprintf("0000:%02x:00.0", 0x18+0x1c*rail), Slot: fmt.Sprint(rail + 1),
		PortGUID: fmt.Sprintf("a088:c203:%04x:%04x", h.index, rail), CableSerial: fmt.Sprintf("MT2431%05d%d", h.index, rail),
		Switch: h.leaf(rail), SwitchPort: fmt.Sprint(h.index%leafNodes + 1),
	}
	if rail < Rails {
		w.GPU = fmt.Sprintf("0000:%02x:00.0", 0x1b+0x1c*rail)
	}
	return w
}

func (h *host) lid(rail int) int64   { return int64(1 + h.index*len(h.ports) + rail) }
func (h *host) leaf(rail int) string { return fmt.Sprintf("leaf%d-%02d", rail, h.index/leafNodes+1) }
func (h *host) address() string      { return fmt.Sprintf("10.0.%d.%d", h.index/250, h.index%250+1) }
func device(rail int) string         { return fmt.Sprint("mlx5_", rail) }

func (h *host) gid(rail int) string {
	return fmt.Sprintf("::ffff:10.%d.%d.%d", 100+rail, h.index/250, h.index%250+1)
}
