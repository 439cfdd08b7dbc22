package incident_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rdmastat/rdmastat/internal/history/view"
	"github.com/rdmastat/rdmastat/internal/host/joblog"
	"github.com/rdmastat/rdmastat/internal/incident"
	"github.com/rdmastat/rdmastat/internal/node"
)

// A scene is an hour of eight nodes, n0 to n7, with four rails. Its times are seconds. Unless told otherwise,
// job 7 runs all the time.
const (
	hour, step, poll = 3600, 60, 10
	rails            = 4
)

func at(seconds int) time.Time {
	return time.Date(2026, 12, 30, 2, 0, seconds, 0, time.UTC)
}

type scene struct {
	hosts    []*host
	missing  []incident.Missing
	job      incident.Job
	unlisted bool
	log      strings.Builder
}

type host struct {
	view.History
	index int
	// busy has when each rail is, and leaves when the job does, or 0.
	busy   [rails][][2]int
	owner  node.Holder
	leaves int
	skew   time.Duration
	// unheld says that no owner of a rail is seen.
	unheld [rails]bool
}

func newScene() *scene {
	s := &scene{}
	for i := range 8 {
		h := &host{index: i, owner: node.Holder{Job: "7"}, History: view.History{
			Host: fmt.Sprint("n", i), Since: at(0), Until: at(hour), StepSeconds: step, Polls: hour / poll,
			Addresses: []view.Held[string]{held(fmt.Sprint("10.0.0.", i)), held("172.17.0.1")},
		}}
		for rail := range rails {
			h.busy[rail] = [][2]int{{0, hour}}
			h.Ports = append(h.Ports, view.Port{
				Device: fmt.Sprint("r", rail), Port: new(1), Watched: slices.Repeat([]float64{step}, hour/step),
				Classes: []node.CounterClass{node.ClassPacketsIn, node.ClassFailed},
				GIDs:    []view.Held[string]{held(fmt.Sprintf("::ffff:10.1.%d.%d", rail, i))},
				LIDs:    []view.Held[int64]{{Value: int64(10 + i), From: at(0), To: at(hour)}},
				Facts: view.Facts{
					Firmware: "28.43", State: node.StateActive, Rate: 400e9, Settings: map[string]string{"mtu": "4096"},
					Where: &node.Where{Switch: fmt.Sprintf("leaf%d-%d", rail, i/4)},
				},
			})
		}
		s.hosts = append(s.hosts, h)
	}
	return s
}

func held(value string) view.Held[string] {
	return view.Held[string]{Value: value, From: at(0), To: at(hour)}
}

func (s *scene) each(do func(*host)) {
	for _, h := range s.hosts {
		do(h)
	}
}

// runs says when the traffic flows everywhere, and when the job leaves.
func (s *scene) runs(leaves int, busy ...[2]int) {
	s.each(func(h *host) { h.busy, h.leaves = [rails][][2]int{busy, busy, busy, busy}, leaves })
}

// dies stops the traffic after half an hour, and ends the job a minute later.
func (s *scene) dies() { s.runs(1860, [2]int{0, 1800}) }

func (s *scene) lose(i int, silent bool) {
	s.missing = append(s.missing, incident.Missing{Host: s.hosts[i].Host, Reason: "gone", Silent: silent})
	s.hosts[i].Polls = 0
}

// complains has NCCL say on InfiniBand that a peer did not answer.
func (s *scene) complains(from, to int) {
	fmt.Fprintf(&s.log, "n%d:1:2 [0] p2p.cc:1 NCCL WARN NET/IB: Got completion from peer 10.0.0.%d<1> with status=12 hca r1\n", from, to)
}

// event adds one that the poll at a time found. Its rail is -1 for the host.
func (h *host) event(found, rail int, e node.Event) {
	if e.To = at(found); rail >= 0 {
		e.Device, e.Port = fmt.Sprint("r", rail), new(1)
	}
	if e.From.IsZero() {
		e.From = at(found - poll)
	}
	h.Events = append(h.Events, e)
}

func (h *host) down(rail, from, to int) {
	if h.event(from, rail, node.Event{Kind: node.EventLinkDown, Count: 1}); to < hour {
		h.event(to, rail, node.Event{Kind: node.EventLinkUp})
	}
}

// fails has rail 1 run out of retries.
func (h *host) fails(found int, count int64) {
	h.event(found, 1, node.Event{Kind: node.EventErrors, Name: "retries_exceeded", Class: node.ClassFailed, Count: count})
}

func (h *host) losesRank(found int) {
	h.event(found, 0, node.Event{Kind: node.EventOwnerEnded, Name: node.SomeProcesses, Holder: h.owner})
}

func (h *host) xid(number, found int) {
	h.event(found, -1, node.Event{Kind: node.EventKernel, Name: "gpu_xid", Message: fmt.Sprintf("NVRM: Xid (PCI:0000:1b:00): %d, pid=1", number)})
}

func (h *host) gap(name string, from, to int) {
	h.event(to, -1, node.Event{Kind: node.EventGap, Name: name, From: at(from), Message: "nothing was watched"})
}

func (h *host) finding(rail, found int, status node.Status, check string, blame node.Blame) {
	h.event(found, rail, node.Event{Kind: node.EventFinding, Name: check, Status: status, Blame: blame})
}

// counts has a counter count so many in each step from a time on.
func (h *host) counts(rail int, class node.CounterClass, from, to int, each int64) {
	c := view.Counter{Name: string(class), Class: class, Deltas: make([]int64, hour/step)}
	for i := from / step; i < to/step; i++ {
		c.Deltas[i], c.Total = each, c.Total+each
	}
	p := &h.Ports[rail]
	p.Counters, p.Classes = append(p.Counters, c), append(p.Classes, class)
}

func (s *scene) explain(t *testing.T) *incident.Report {
	var log joblog.Log
	require.NoError(t, log.Read(strings.NewReader(s.log.String())))
	c := incident.Case{Missing: s.missing, Listed: !s.unlisted, Job: s.job, Log: log.Entries}
	for _, h := range s.hosts {
		for rail, all := range h.busy {
			for _, busy := range all {
				h.Ports[rail].Busy = append(h.Ports[rail].Busy, view.Span{From: at(busy[0]), To: at(busy[1])})
				h.counts(rail, node.ClassPacketsIn, busy[0], busy[1], 1e8)
			}
			if h.owner != (node.Holder{}) && !h.unheld[rail] {
				h.event(-600, rail, node.Event{Kind: node.EventOwnerBegan, Holder: h.owner})
			}
			if h.leaves > 0 && !h.unheld[rail] {
				h.event(h.leaves, rail, node.Event{Kind: node.EventOwnerEnded, Holder: h.owner})
			}
		}
		slices.SortStableFunc(h.Events, func(a, b node.Event) int { return a.To.Compare(b.To) })
		if h.Polls > 0 {
			// Taking off a skew that it does not have gives it one.
			c.Nodes = append(c.Nodes, incident.NewNode("", &h.History, node.Optional[time.Duration]{Value: -h.skew}))
		}
	}
	return incident.Explain(c)
}
