package incident

import (
	"cmp"
	"slices"
	"time"

	"github.com/rdmastat/rdmastat/internal/history/view"
	"github.com/rdmastat/rdmastat/internal/host/text"
	"github.com/rdmastat/rdmastat/internal/node"
)

// What a step must show to count against a port. These are floors: no port is judged by its peers alone.
const (
	// idleShare is of what the node's other ports carry, when each carries leastLoad packets a second.
	idleShare = 0.05
	leastLoad = 100
	// pauseShare is of the time. A card that counts only frames must send pauseFrames a second.
	pauseShare  = 0.2
	pauseFrames = 5000
	// grossBitErrors is for each bit that the link can carry, and a hundred times health's limit.
	grossBitErrors = 1e-12
	leastErrors    = 100
	// resendShare and leastResends are health's.
	resendShare  = 0.001
	leastResends = 1000

	// It must show in so many steps and for so long, or for half of a shorter window.
	leastSteps = 3
	leastTime  = 2 * time.Minute

	packetBytes = 4096
)

// measures are what a port's series showed.
type measures struct {
	packets float64
	// counts says that it has a counter of traffic, and watchesErrors one of errors.
	counts, watchesErrors, saturated bool
	idle, paused, damaged, lossy     stretch
}

// stretch sums up the steps in which something was so. It is empty if that did not last.
type stretch struct {
	view.Span
	steps           int
	seconds, amount float64
	// began says that it was not so at first.
	began bool
	// counters names those that counted.
	counters string
}

func (s stretch) lasted() bool { return s.steps > 0 }

// series are the steps of one port.
type series struct {
	*view.Port
	since time.Time
	step  time.Duration
}

// where sums up the steps of which test, given one's seconds, says that they are bad.
func (s series) where(test func(step int, seconds float64) (amount float64, judged, bad bool)) (found stretch) {
	good := false
	for i, seconds := range s.Watched {
		amount, judged, bad := test(i, seconds)
		if !judged || seconds <= 0 {
			continue
		}
		if good = good || !bad; !bad {
			continue
		}
		from := s.since.Add(time.Duration(i) * s.step)
		if found.steps == 0 {
			found.From, found.began = from, good
		}
		found.To, found.steps = from.Add(s.step), found.steps+1
		found.seconds, found.amount = found.seconds+seconds, found.amount+amount
	}
	return found
}

// persistent is like where, for what counts only if it lasts.
func (s series) persistent(test func(step int, seconds float64) (amount float64, judged, bad bool)) stretch {
	found := s.where(test)
	if found.steps < leastSteps || found.seconds < min(leastTime.Seconds(), sum(s.Watched)/2) {
		return stretch{}
	}
	return found
}

func (s series) names(classes ...node.CounterClass) string {
	var names []string
	for _, c := range s.Counters {
		if slices.Contains(classes, c.Class) && c.Total > 0 {
			names = append(names, c.Name)
		}
	}
	return text.Join(", ", names...)
}

// packets are those of both directions, for each step.
func (s series) packets() []float64 {
	counted, size := s.Sum(node.ClassPacketsIn, node.ClassPacketsOut), 1.0
	if !slices.Contains(s.Classes, node.ClassPacketsIn) {
		counted, size = s.Sum(node.ClassBytesIn, node.ClassBytesOut), packetBytes
	}
	packets := make([]float64, len(counted))
	for i, n := range counted {
		packets[i] = float64(n) / size
	}
	return packets
}

func sum(values []float64) (total float64) {
	for _, v := range values {
		total += v
	}
	return total
}

func (n *Node) measure(h *view.History) {
	packets, watched := make([][]float64, len(n.ports)), 0.0
	for i, p := range n.ports {
		p.Watched = p.Watched[:min(len(p.Watched), view.MaxSteps)]
		packets[i] = series{Port: &p.Port}.packets()
		p.packets, watched = sum(packets[i]), max(watched, sum(p.Watched))
	}
	n.findMain()
	n.poll = time.Duration(watched / float64(max(h.Polls, 1)) * float64(time.Second))
	n.step = time.Duration(h.StepSeconds * float64(time.Second))

	var load [view.MaxSteps][]float64
	for i, p := range n.ports {
		for step, seconds := range p.Watched {
			if p.main && seconds > 0 {
				load[step] = append(load[step], packets[i][step]/seconds)
			}
		}
	}
	var usual [view.MaxSteps]float64
	for step := range usual {
		usual[step] = median(load[step])
	}
	for i, p := range n.ports {
		p.measure(series{&p.Port, h.Since, n.step}, packets[i], usual[:])
	}
}

// findMain takes the ports that the job held, and that worked about as much and as long as the busiest of those.
// A port that nobody was seen to hold counts too if it worked like that one, since an owner can go unseen.
func (n *Node) findMain() {
	held := map[string]bool{}
	for _, h := range n.holds {
		held[h.device] = held[h.device] || h.team[0] == n.team[0]
	}
	busy := slices.DeleteFunc(slices.Clone(n.ports), func(p *port) bool { return len(p.Busy) == 0 })
	// A service that holds an idle card says nothing of the others.
	isJobs := func(p *port) bool { return held[p.Device] && (len(p.Busy) > 0 || isScheduled(n.team)) }
	var ownerless []*port
	if slices.ContainsFunc(n.ports, isJobs) {
		ownerless = slices.DeleteFunc(slices.Clone(busy), func(p *port) bool {
			_, hasOwner := held[p.Device]
			return hasOwner
		})
		busy = slices.DeleteFunc(busy, func(p *port) bool { return !held[p.Device] })
	}
	if len(busy) == 0 {
		return
	}
	busiest := slices.MaxFunc(busy, func(a, b *port) int { return cmp.Compare(a.packets, b.packets) })
	longest := spans(busiest.Busy)
	worksAlike := func(p *port, share float64) bool {
		return p.packets >= share*busiest.packets && 2*longest.overlap(p.Busy) >= longest.overlap(longest)
	}
	for _, p := range busy {
		p.main = worksAlike(p, 0.5) || p.Model == busiest.Model && worksAlike(p, 0.1)
	}
	for _, p := range ownerless {
		p.main = p.Model == busiest.Model && worksAlike(p, 0.5)
	}
}

// measure takes the packets a second of the node's usual port, for each step.
func (m *measures) measure(s series, packets, usual []float64) {
	m.counts = slices.ContainsFunc(s.Classes, node.CounterClass.IsTraffic)
	m.watchesErrors = slices.ContainsFunc(s.Classes, node.CounterClass.IsError)
	m.saturated = slices.ContainsFunc(s.Counters, func(c view.Counter) bool { return c.Saturated && c.Class.IsError() })

	enough := max(leastLoad, slices.Max(usual)/10)
	if m.counts {
		m.idle = s.persistent(func(i int, seconds float64) (float64, bool, bool) {
			return usual[i] * seconds, usual[i] >= enough, packets[i] < idleShare*usual[i]*seconds
		})
	}

	paused, floor := s.Sum(node.ClassPauseTimeOut), pauseShare*1e6
	if !slices.Contains(s.Classes, node.ClassPauseTimeOut) {
		paused, floor = s.Sum(node.ClassPausesOut), pauseFrames
	}
	m.paused = s.persistent(func(i int, seconds float64) (float64, bool, bool) {
		return float64(paused[i]), packets[i] > 0, float64(paused[i]) >= floor*seconds
	})

	// A cable can die within one step.
	ofLink := []node.CounterClass{node.ClassBitErrors, node.ClassDamaged, node.ClassUnstable}
	damaged, rate := s.Sum(ofLink...), max(s.Rate, 100e9)
	m.damaged = s.where(func(i int, seconds float64) (float64, bool, bool) {
		return float64(damaged[i]), true, float64(damaged[i]) > grossBitErrors*rate*seconds
	})
	if m.damaged.counters = s.names(ofLink...); m.damaged.amount < leastErrors {
		m.damaged = stretch{}
	}
	// Errors that hover about the floor have not begun.
	m.damaged.began = m.damaged.began && len(damaged) > 0 && 10*damaged[0] < slices.Max(damaged)

	resent := s.Sum(node.ClassResent)
	m.lossy = s.persistent(func(i int, seconds float64) (float64, bool, bool) {
		return float64(resent[i]), packets[i] >= leastLoad*seconds, float64(resent[i]) > resendShare*packets[i]/2
	})
	if m.lossy.counters = s.names(node.ClassResent); m.lossy.amount < leastResends {
		m.lossy = stretch{}
	}
}
