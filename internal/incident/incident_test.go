package incident_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rdmastat/rdmastat/internal/history/view"
	"github.com/rdmastat/rdmastat/internal/host/text"
	"github.com/rdmastat/rdmastat/internal/incident"
	"github.com/rdmastat/rdmastat/internal/node"
)

// loss is what a port that has lost its path makes its peers count, and itself if it had something under way.
func loss(s *scene, own int64) {
	s.dies()
	s.hosts[2].fails(1840, 2)
	s.hosts[4].fails(1840, 2)
	if own > 0 {
		s.hosts[3].fails(1840, own)
	}
}

func TestAnswers(t *testing.T) {
	for _, test := range []struct {
		name  string
		stage func(s *scene, n []*host)
		// want is the answer, what is shared, and the suspects.
		want string
	}{
		{"a job that runs", func(*scene, []*host) {}, "none"},
		{"a job that ends", func(s *scene, _ []*host) { s.dies() }, "none"},
		{"a node that is missing", func(s *scene, _ []*host) { s.lose(3, true) }, "unknown"},

		{"a flap", func(s *scene, n []*host) { loss(s, 4); n[3].down(1, 1805, 1850) }, "link n3 r1/1"},
		{"a flap on a node whose clock is late", func(s *scene, n []*host) {
			loss(s, 0)
			n[3].down(1, 1805, 1850)
			n[3].skew = 4 * time.Minute
		}, "link n3 r1/1"},
		{"a flap that killed a job, which then began again", func(s *scene, n []*host) {
			s.runs(0, [2]int{0, 1800}, [2]int{2100, hour})
			s.each(func(h *host) { h.losesRank(1900) })
			n[3].down(1, 1805, 1820)
		}, "link n3 r1/1"},
		{"a flap in a job that still runs", func(_ *scene, n []*host) { n[3].down(1, 900, 910) }, "link n3 r1/1"},
		{"a flap long before the job died", func(s *scene, n []*host) { s.dies(); n[3].down(1, 900, 910) }, "none"},
		{"a flap as a checkpoint began", func(s *scene, n []*host) {
			s.runs(3000, [2]int{0, 900}, [2]int{1200, 2900})
			n[3].down(1, 900, 910)
		}, "none"},
		{"a flap on another rail than the one that failed", func(s *scene, n []*host) {
			loss(s, 0)
			n[3].losesRank(1805)
			n[6].down(2, 1790, 1800)
		}, "none"},
		{"a flap as the window ends", func(_ *scene, n []*host) { n[3].busy[1] = nil; n[6].down(2, 3560, 3570) }, "link n3 r1/1, n6 r2/1"},
		{"a flap while the job hung", func(s *scene, n []*host) { s.runs(2400, [2]int{0, 1800}); n[3].down(1, 2100, 2110) }, "none"},
		{"a flap after the job", func(s *scene, n []*host) { s.dies(); n[3].down(1, 2000, hour) }, "none"},
		{"a flap of a port that no node uses", func(s *scene, n []*host) {
			s.dies()
			s.each(func(h *host) { h.busy[3] = nil })
			n[3].down(3, 1805, hour)
		}, "none"},
		{"a flap where no traffic was", func(s *scene, n []*host) { s.runs(0); n[3].down(1, 900, 910) }, "link n3 r1/1"},
		{"a flap on a node outside the job", func(s *scene, n []*host) {
			s.dies()
			n[3].busy, n[3].owner, n[3].leaves = [rails][][2]int{}, node.Holder{}, 0
			n[3].down(1, 1805, hour)
		}, "none"},
		{"a flap in another job than the one asked for", func(s *scene, n []*host) {
			s.job.ID, n[3].owner.Job = "7", "8"
			n[3].down(1, 900, 910)
		}, "none"},
		{"a link on a rail that works like the job's, and shows no owner", func(s *scene, n []*host) {
			s.dies()
			s.each(func(h *host) { h.unheld[1] = true })
			n[3].down(1, 1805, hour)
		}, "link n3 r1/1"},
		{"a link on a rail that is seldom busy, and shows no owner", func(s *scene, n []*host) {
			s.each(func(h *host) { h.unheld[1], h.busy[1] = true, [][2]int{{600, 1200}} })
			n[3].down(1, 900, 910)
		}, "none"},
		{"a job that none of the files has", func(s *scene, _ []*host) { s.job.ID = "9" }, "unknown"},

		{"an old fault, and a new one", func(_ *scene, n []*host) {
			n[1].finding(0, -9000, node.Critical, "siblings", node.BlameLink)
			n[3].down(1, 900, 910)
		}, "link n3 r1/1, n1 r0/1"},
		{"an old fault, and a job that failed", func(s *scene, n []*host) {
			s.dies()
			s.job = incident.Job{ID: "7", State: "FAILED"}
			n[1].finding(0, -9000, node.Critical, "siblings", node.BlameLink)
		}, "none"},
		{"an old fault, and a job that may have failed", func(s *scene, n []*host) {
			s.dies()
			n[1].finding(0, -9000, node.Critical, "siblings", node.BlameLink)
		}, "none"},
		{"an old fault, and a job that reached its time limit", func(s *scene, n []*host) {
			s.dies()
			s.job = incident.Job{ID: "7", State: "TIMEOUT"}
			n[1].finding(0, -9000, node.Critical, "siblings", node.BlameLink)
		}, "link n1 r0/1"},
		{"a slower network on every node", func(s *scene, _ []*host) {
			s.each(func(h *host) { h.finding(3, -9000, node.Warning, "siblings", node.BlameLink) })
		}, "none"},
		{"a few symbol errors", func(_ *scene, n []*host) {
			n[3].counts(1, node.ClassBitErrors, 0, hour, 2)
			n[3].finding(1, 900, node.Warning, "errors", node.BlameLink)
		}, "none"},
		{"a dying cable", func(_ *scene, n []*host) { n[3].counts(1, node.ClassBitErrors, 900, hour, 500) }, "link n3 r1/1"},
		{"a dying cable with nothing under way", func(s *scene, n []*host) {
			loss(s, 0)
			n[3].counts(1, node.ClassBitErrors, 1500, 1800, 500)
		}, "link n3 r1/1"},

		{"silent loss", func(s *scene, _ []*host) { loss(s, 4) }, "link n3 r1/1"},
		{"silent loss, and what follows", func(s *scene, n []*host) {
			loss(s, 4)
			s.runs(2400, [2]int{0, 1800})
			n[2].losesRank(1850)
			n[1].fails(1880, 9)
		}, "link n3 r1/1"},
		{"silent loss that only the log can place", func(s *scene, _ []*host) {
			loss(s, 0)
			s.complains(1, 2)
			s.complains(2, 3)
			s.complains(4, 3)
		}, "link n3 r1/1"},
		{"silent loss on cards that count nothing", func(s *scene, _ []*host) {
			s.dies()
			s.complains(2, 3)
			s.complains(3, 2)
			s.complains(4, 3)
		}, "link n3 r1/1"},
		{"a GID that has moved", func(s *scene, n []*host) {
			loss(s, 0)
			n[6].Ports[1].GIDs = []view.Held[string]{{Value: "::ffff:10.1.1.3", From: at(2500), To: at(hour)}}
			n[3].Ports[1].GIDs[0].To = at(2400)
			for _, i := range []int{2, 4} {
				fmt.Fprintf(&s.log, "pod-%d:1:2 [0] a:1 NCCL WARN NET/IB: Got completion from peer 172.17.0.1<1> with status=12 localGid ::ffff:10.1.1.%[1]d remoteGids::ffff:10.1.1.3\n", i)
			}
		}, "link n3 r1/1"},
		{"LIDs that each rail has", func(s *scene, _ []*host) {
			loss(s, 0)
			for _, i := range []int{2, 4} {
				fmt.Fprintf(&s.log, "[n%d:1:0:1] a:1  Transport retry count exceeded on r1:1/IB (synd 0x15)\n[n%[1]d:1:0:1] a:1  DCI QP [rqpn 0x1 rlid 13]\n", i)
			}
		}, "link n3 r1/1"},
		{"a killed rank", func(s *scene, n []*host) { loss(s, 0); n[3].losesRank(1805) }, "none"},
		{"a killed rank that the log points at", func(s *scene, n []*host) {
			loss(s, 0)
			n[3].losesRank(1805)
			s.complains(2, 3)
			s.complains(4, 3)
		}, "none"},
		{"a killed rank on a node whose clock is ahead", func(s *scene, n []*host) {
			loss(s, 0)
			n[3].losesRank(1805)
			n[3].skew = 2 * time.Minute
		}, "none"},
		{"retries where the owners are not seen", func(s *scene, _ []*host) {
			loss(s, 0)
			s.each(func(h *host) { h.owner, h.leaves, h.Unseen = node.Holder{}, 0, []view.Source{view.Owners} })
		}, "unknown"},
		{"retries beside a node without a history", func(s *scene, _ []*host) { loss(s, 0); s.lose(3, false) }, "unknown"},
		{"retries in files that may lack a node", func(s *scene, _ []*host) { loss(s, 0); s.unlisted = true }, "unknown"},
		{"retries on the only node that was asked", func(s *scene, n []*host) { loss(s, 0); s.hosts = n[2:3] }, "unknown"},
		{"retries to a node that was not asked", func(s *scene, _ []*host) { loss(s, 0); s.complains(2, 99) }, "unknown"},
		{"a killed rank on one of two nodes, whose clocks differ", func(s *scene, n []*host) {
			loss(s, 0)
			n[3].losesRank(1805)
			s.hosts, n[3].skew = n[2:4], 2*time.Minute
		}, "none"},
		{"silent loss after another job has left", func(s *scene, n []*host) {
			loss(s, 4)
			s.job = incident.Job{ID: "7", State: "FAILED"}
			n[5].event(1805, 0, node.Event{Kind: node.EventOwnerEnded, Holder: node.Holder{Job: "8"}})
		}, "link n3 r1/1"},
		{"retries as the window begins", func(s *scene, n []*host) { s.runs(90); n[2].fails(20, 2) }, "unknown"},
		{"retries after the watchdog", func(s *scene, n []*host) {
			s.runs(2500, [2]int{0, 1800})
			s.log.WriteString("Watchdog caught collective operation timeout\n")
			n[2].fails(2440, 2)
			s.complains(2, 3)
		}, "none"},
		{"retries that the job outlived", func(_ *scene, n []*host) { n[2].fails(900, 1) }, "none"},

		{"a leaf", func(s *scene, n []*host) {
			s.dies()
			for _, h := range n[4:] {
				h.down(2, 1805, hour)
			}
		}, "shared leaf2-1 r2/1 n4 r2/1, n5 r2/1, n6 r2/1, n7 r2/1"},
		{"a rail", func(s *scene, n []*host) {
			s.dies()
			for _, i := range []int{0, 1, 6, 7} {
				n[i].down(2, 1805, hour)
			}
		}, "shared r2/1 n0 r2/1, n1 r2/1, n6 r2/1, n7 r2/1"},
		{"all ports of a node", func(s *scene, n []*host) {
			s.dies()
			for rail := range 3 {
				n[3].down(rail, 1805, hour)
			}
		}, "host n3 r0/1, n3 r1/1, n3 r2/1"},

		{"a card that has been gone for a day", func(_ *scene, n []*host) {
			n[3].event(-86400, -1, node.Event{Kind: node.EventFinding, Name: "answer", Status: node.Critical, Blame: node.BlameHost, Device: "r9"})
		}, "host n3 r9"},
		{"an Xid", func(s *scene, n []*host) { loss(s, 0); n[3].xid(79, 1800) }, "host n3"},
		{"an Xid of the program's", func(s *scene, n []*host) { s.dies(); n[3].xid(31, 1800) }, "none"},
		{"a reboot", func(s *scene, n []*host) {
			loss(s, 0)
			n[3].gap("down", 1800, 2400)
			n[3].event(2350, -1, node.Event{Kind: node.EventBoot})
			n[3].down(1, 2410, 2420)
		}, "host n3"},
		{"a reboot after the job", func(s *scene, n []*host) { s.dies(); n[3].gap("down", 2000, 2400) }, "none"},
		{"a reboot that lost the history", func(s *scene, n []*host) {
			s.dies()
			n[3].busy, n[3].owner, n[3].leaves = [rails][][2]int{}, node.Holder{}, 0
			n[3].gap("no_history", 0, 2400)
			n[3].event(2350, -1, node.Event{Kind: node.EventBoot})
		}, "host n3"},
		{"a node that went silent", func(s *scene, n []*host) { s.dies(); n[3].leaves = 0; n[3].gap("stopped", 1800, hour) }, "host n3"},
		{"a node that does not answer", func(s *scene, n []*host) {
			loss(s, 0)
			n[2].event(1840, 0, node.Event{Kind: node.EventErrors, Name: "retries_exceeded", Class: node.ClassFailed, Count: 2})
			s.lose(3, true)
		}, "host n3"},
		{"a node that does not answer, beside one rail's retries", func(s *scene, _ []*host) { loss(s, 0); s.lose(7, true) }, "unknown"},
		{"a daemon that was stopped", func(_ *scene, n []*host) { n[3].gap("stopped", 900, 1500) }, "unknown"},
		{"a daemon that was restarted", func(_ *scene, n []*host) { n[3].gap("stopped", 900, 915) }, "none"},
		{"a file of another day", func(_ *scene, n []*host) { n[3].skew = 24 * time.Hour }, "unknown"},
		{"a node that Slurm calls failed", func(s *scene, _ []*host) { s.dies(); s.job = incident.Job{ID: "7", State: "NODE_FAIL"} }, "unknown"},

		{"an idle rail", func(_ *scene, n []*host) { n[3].busy[1] = nil }, "link n3 r1/1"},
		{"a rail that falls idle", func(_ *scene, n []*host) { n[3].busy[1][0][1] = 900 }, "link n3 r1/1"},
		{"a job with half of a node", func(_ *scene, n []*host) { n[3].busy[2], n[3].busy[3] = nil, nil }, "none"},
		{"a port that pauses", func(_ *scene, n []*host) { n[3].counts(1, node.ClassPauseTimeOut, 0, hour, 20e6) }, "link n3 r1/1"},
		{"a port that pauses for a moment", func(_ *scene, n []*host) { n[3].counts(1, node.ClassPauseTimeOut, 900, 1020, 50e6) }, "none"},
		{"ports that all pause", func(s *scene, _ []*host) {
			s.each(func(h *host) { h.counts(1, node.ClassPauseTimeOut, 0, hour, 20e6) })
		}, "none"},
		{"a path that loses some", func(_ *scene, n []*host) {
			for i, each := range map[int]int64{2: 2e5, 3: 4e5, 4: 2e5} {
				n[i].counts(1, node.ClassResent, 900, hour, each)
				n[i].finding(1, 910, node.Warning, "errors", node.BlameElsewhere)
			}
		}, "link n3 r1/1"},
		{"another MTU", func(_ *scene, n []*host) { n[3].Ports[1].Settings["mtu"] = "1024" }, "host n3 r1/1"},
		{"a roll-out of firmware", func(_ *scene, n []*host) {
			for _, h := range n[:3] {
				h.Ports[0].Firmware = "28.44"
			}
		}, "none"},
		{"a node of the job without traffic", func(_ *scene, n []*host) { n[3].busy = [rails][][2]int{} }, "host n3"},
		{"TCP", func(s *scene, _ []*host) {
			s.runs(0)
			s.hosts = s.hosts[:2]
			s.log.WriteString("n0:1:2 [0] NCCL INFO Using network Socket\nn1:1:2 [0] NCCL INFO Using network Socket\n")
		}, "host n0, n1"},
		{"a job that failed before its first collective", func(s *scene, _ []*host) {
			s.runs(900)
			s.job = incident.Job{ID: "7", State: "FAILED"}
		}, "none"},
	} {
		s := newScene()
		test.stage(s, s.hosts)
		r := s.explain(t)
		var suspects []string
		for _, p := range r.Suspects {
			suspects = append(suspects, p.Name())
		}
		assert.Equal(t, test.want, text.Join(" ", string(r.Answer), r.Switch, r.Rail, strings.Join(suspects, ", ")), "%s: %s", test.name, r.Summary)
	}
}

func TestAReportHasItsParts(t *testing.T) {
	s := newScene()
	loss(s, 4)
	s.hosts[3].down(1, 1805, 1850)
	s.hosts[5].down(0, 900, 910)
	s.hosts[6].Unseen = []view.Source{view.KernelLog}
	s.lose(7, false)
	r := s.explain(t)

	assert.Equal(t, "It was the link of n3 r1/1: the link went down between 02:29:55 and 02:30:05, for about 45s.", r.Summary)
	assert.Equal(t, "leaf1-0", r.Suspects[0].Where.Switch)
	require.Len(t, r.Victims, 2)
	assert.Equal(t, []string{"retries_exceeded +2 between 02:30:30 and 02:30:40"}, r.Victims[0].Evidence)
	require.Len(t, r.Others, 1)
	assert.Contains(t, r.Others[0].Evidence[0], "the traffic went on")
	assert.Equal(t, []string{"n7"}, r.Missing)
	assert.Equal(t, []string{"n7: gone", "n6: the kernel's log was not read, so an Xid or a card's fault there is not known"}, r.Unseen)
	var moments []string
	for _, m := range r.Timeline {
		moments = append(moments, fmt.Sprint(m.Kind, " ", m.Host))
	}
	assert.Equal(t, []string{
		"link_down n5", "link_up n5", "link_down n3", "traffic_stopped n[0-6]", "errors n3", "errors n[2,4]", "link_up n3", "owner_ended n[0-6]",
	}, moments)
}

func TestTextStaysText(t *testing.T) {
	const nasty = "\x1b[2J\u202e\n"
	s := newScene()
	s.dies()
	h := s.hosts[3]
	h.Host, h.Ports[1].Where.Switch = "n3"+nasty, nasty
	h.Ports[1].Where.Tags, h.Ports[1].Where.Before = map[string]string{nasty: nasty}, &node.FarEnd{Switch: nasty}
	h.Ports[1].Where.Members = []node.Cable{{Netdev: nasty, Switch: nasty, SwitchPort: nasty, Serial: nasty}}
	h.event(1805, 1, node.Event{Kind: node.EventKernel, Fatal: true, Message: nasty, Name: nasty, Action: nasty})
	s.missing = []incident.Missing{{Host: nasty, Reason: nasty}}
	data, err := json.Marshal(s.explain(t))
	require.NoError(t, err)
	assert.Contains(t, string(data), "%1B[2J")
	assert.NotRegexp(t, `\\u001b|\\n|\x{202e}`, string(data))
}
