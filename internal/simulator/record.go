package simulator

import (
	"math"
	"math/rand/v2"
	"time"

	"github.com/rdmastat/rdmastat/internal/health"
	"github.com/rdmastat/rdmastat/internal/history"
	"github.com/rdmastat/rdmastat/internal/history/view"
	"github.com/rdmastat/rdmastat/internal/node"
	"github.com/rdmastat/rdmastat/internal/schema"
	"github.com/rdmastat/rdmastat/pkg/metric"
)

// The counters of a port. InfiniBand lacks those from outOfSequence on.
const (
	rxBytes = iota
	txBytes
	rxPackets
	txPackets
	linkDowns
	symbolErrors
	rxErrors
	timeouts
	retriesExceeded
	completionErrors
	outOfSequence
	pauseFrames
	pauseTime
	counters
)

func counterInfos() (infos []*node.CounterInfo) {
	for _, f := range []schema.TrafficField{
		schema.RxBytes, schema.TxBytes, schema.RxPackets, schema.TxPackets, schema.LinkDowns, schema.SymbolErrors,
		schema.RxErrors, schema.Timeouts, schema.RetriesExceeded, schema.CompletionErrors, schema.OutOfSequence,
	} {
		id := node.CounterID{Measurement: "rdma_traffic", Name: f.String()}
		infos = append(infos, &node.CounterInfo{CounterID: id, Meaning: f.Meaning(), Fault: f.Fault(), Derived: true})
	}
	pause := func(name string, meaning metric.Meaning) *node.CounterInfo {
		id := node.CounterID{Measurement: "rdma_pause", Name: name}
		return &node.CounterInfo{CounterID: id, Label: "priority 3 pause", Meaning: meaning}
	}
	return append(infos, pause("tx_frames", metric.Pauses), pause("tx_duration_us", metric.OwnPauseTime))
}

// daemon is rdmastat on one host.
type daemon struct {
	*Cluster
	host   *host
	random *rand.Rand
	frame  node.Frame
	// lossy is the share of its packets that a port resends, on a healthy day.
	// bitErrors is its ratio of those.
	lossy, bitErrors [Rails + 1]float64
	// owed are the fractions that counters have yet to count.
	owed  [Rails + 1][counters]float64
	ranks [Rails]node.User
}

// record polls a host by a true clock, and asks it for the window.
func (c *Cluster) record(h *host) *view.History {
	d := &daemon{Cluster: c, host: h, random: rand.New(rand.NewPCG(c.Seed, uint64(h.index)))}
	d.stage()
	// The defaults are valid, and an engine without a state file touches no disk.
	engine, _ := health.New(health.DefaultConfig(), health.Options{ReadOnly: true})
	recorder, source := history.InMemory()
	interval, booted := c.Interval.Seconds(), -30*24*3600.0
	last, started, judged := math.NaN(), 0.0, c.Exact || h.ails()
	for now := -lead + interval*d.random.Float64(); now < c.window+interval; now += interval {
		if stopped := (period{last, now}); h.down.overlap(stopped) > 0 {
			now, last, booted = h.down.to+60, math.NaN(), h.down.to
			d.frame.Boot.ID = "second"
			recorder.Restart()
		} else if h.restart.overlap(stopped) > 0 {
			now, last = h.restart.to, math.NaN()
			recorder.Restart()
		}
		if math.IsNaN(last) {
			started = now
		}
		d.frame.Time, d.frame.Boot.Age = c.time(now), seconds(now-booted)
		d.poll(period{last, now})
		if d.frame.Uptime = seconds(now + lead); judged {
			d.frame.Verdict = engine.Judge(&d.frame)
		}
		d.frame.Uptime = seconds(now - started)
		recorder.Add(&d.frame, d.frame.Uptime+time.Millisecond, time.Minute)
		last = now
	}
	answer, _ := source.Read(history.Query{Now: c.time(c.window + 300), Since: c.time(0), Until: c.End}) // in memory
	return answer
}

func seconds(s float64) time.Duration { return time.Duration(s * float64(time.Second)) }

func (d *daemon) stage() {
	h, f, infos := d.host, &d.frame, counterInfos()
	f.Host, f.Boot.ID, f.KernelLog.Seen, f.Verdict = h.name, "first", true, &node.Verdict{}
	f.Addresses = &node.Addresses{Host: []string{h.address(), "172.17.0.1"}, GIDs: map[string][]string{}}
	for rail := range h.ports {
		where := h.where(rail)
		guid := where.PortGUID
		id := &node.Identity{
			Name: device(rail), Driver: "mlx5", Model: "MT4129", FWVersion: h.firmware, NodeGUID: guid, Function: "pf",
			PCIAddress: where.PCIAddress, PortCount: 1,
			Ports: []node.PortIdentity{{Number: 1, Path: device(rail), LinkLayer: node.InfiniBand, GUID: guid}},
		}
		if rail == Rails {
			id.Model = "MT4123"
		}
		p, count := &node.Port{Device: id, Where: where}, outOfSequence
		p.LID, d.bitErrors[rail] = node.Some(h.lid(rail)), math.Pow(10, -18+3.5*d.random.Float64())
		if d.roce {
			id.Ports[0].LinkLayer, f.Addresses.GIDs[device(rail)] = node.Ethernet, []string{h.gid(rail)}
			p.LID, count, d.lossy[rail] = node.Optional[int64]{}, counters, 1e-8*math.Exp(2*d.random.NormFloat64())
		}
		p.PortIdentity = id.Ports[0]
		for _, info := range infos[:count] {
			p.Counters = append(p.Counters, node.Counter{CounterInfo: info})
		}
		f.Devices = append(f.Devices, &node.Device{
			Facts: node.Facts{Identity: id, Registration: 1, Answered: true, Uverbs: node.Some(true)}, Ports: []*node.Port{p},
		})
	}
	for rail := range d.ranks {
		d.ranks[rail] = node.User{
			Owner:  node.Owner{Kind: node.ProcessOwner},
			Holder: node.Holder{Job: JobID, User: "user1", Command: "train", PID: 41200 + rail},
		}
	}
}

// poll takes the time since the poll before, which begins with NaN in a process's first.
func (d *daemon) poll(since period) {
	h, f := d.host, &d.frame
	f.KernelLog.Lines, f.KernelLog.From = nil, f.KernelLog.Next
	for _, l := range h.lines {
		if l.at <= since.to && f.KernelLog.Next == 0 {
			l.Sequence, l.Time, l.Since, l.Count = f.KernelLog.Next, d.time(l.at), d.time(l.at), 1
			f.KernelLog.Lines, f.KernelLog.Next = append(f.KernelLog.Lines, l.KernelLine), f.KernelLog.Next+1
		}
	}
	// The job's rhythm is the same on all nodes, and polls cut it differently.
	pace := d.job.load * (1 + 0.3*math.Sin(since.to/7)) * (0.9 + 0.2*d.random.Float64())
	for rail, dev := range f.Devices {
		p, script := dev.Ports[0], &h.ports[rail]
		p.State, p.PhysState, p.Rate = node.StateActive, "LinkUp", script.rate
		for _, down := range script.downs {
			if down.from <= since.to && since.to < down.to {
				p.State, p.PhysState = node.StateDown, node.PhysPolling
			}
		}
		// Each rank has its own card open, and the first one.
		dev.Users = node.UserList{Known: true, All: dev.Users.All[:0]}
		for i, leaves := range h.leaves {
			if (i == rail || rail == 0 || rail == Rails && d.job.opensAll) && d.job.start-20 <= since.to && since.to < leaves {
				dev.Users.All = append(dev.Users.All, d.ranks[i])
			}
		}
		if math.IsNaN(since.from) {
			for i := range p.Counters {
				p.Counters[i].Delta = node.Optional[int64]{}
			}
			continue
		}
		d.count(rail, since, pace)
		for i := range p.Counters {
			delta := int64(d.owed[rail][i])
			d.owed[rail][i] -= float64(delta)
			p.Counters[i].Value, p.Counters[i].Delta = p.Counters[i].Value+delta, node.Some(delta)
		}
	}
}

func (d *daemon) count(rail int, since period, pace float64) {
	script, owed := &d.host.ports[rail], &d.owed[rail]
	running := period{d.job.start, d.job.stop}
	if rail == Rails {
		running, pace = period{-never, never}, 0.002*d.random.ExpFloat64()
	}
	busy := running.overlap(since)
	for _, rest := range d.job.rests {
		if rail == Rails { // a checkpoint
			pace += 0.3 * rest.overlap(since) / (since.to - since.from)
		} else {
			busy -= rest.overlap(since)
		}
	}
	for _, down := range script.downs {
		if busy -= down.overlap(since); since.from < down.from && down.from <= since.to {
			owed[linkDowns]++
		}
	}
	if script.idle {
		busy = 0
	}
	const packet = 4096
	packets := max(busy, 0) * pace * script.bias * script.rate / 8 / packet
	if !d.roce {
		packets += since.to - since.from // the subnet manager's
	}
	owed[rxPackets], owed[txPackets] = owed[rxPackets]+packets, owed[txPackets]+packets
	owed[rxBytes], owed[txBytes] = owed[rxBytes]+packets*packet, owed[txBytes]+packets*packet
	owed[symbolErrors] += d.bitErrors[rail] * script.rate * (since.to - since.from)
	if d.roce {
		lost := packets * d.lossy[rail] * d.random.ExpFloat64()
		paused := max(busy, 0) * 0.01 * script.bias * d.random.ExpFloat64()
		owed[timeouts], owed[outOfSequence] = owed[timeouts]+lost/10, owed[outOfSequence]+lost
		owed[pauseTime], owed[pauseFrames] = owed[pauseTime]+paused*1e6, owed[pauseFrames]+paused*2e4
	}
	for _, c := range script.counts {
		if c.counter == timeouts && c.to-c.from >= 60 { // a lasting loss takes traffic
			owed[c.counter] += c.amount * min(c.overlap(since), max(busy, 0)) / (c.to - c.from)
			continue
		}
		// A hair more, so that a whole number stays whole.
		owed[c.counter] += c.amount * c.overlap(since) / (c.to - c.from) * (1 + 1e-6)
	}
}
