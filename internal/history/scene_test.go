package history

import (
	"bytes"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rdmastat/rdmastat/internal/history/view"
	"github.com/rdmastat/rdmastat/internal/host/text"
	"github.com/rdmastat/rdmastat/internal/node"
	"github.com/rdmastat/rdmastat/pkg/metric"
)

const interval = 10 * time.Second

var start = time.Date(2026, 12, 30, 2, 0, 0, 0, time.UTC)

var sceneCounters = []*node.CounterInfo{
	{CounterID: node.CounterID{Name: "rx_bytes"}, Meaning: metric.BytesIn},
	{CounterID: node.CounterID{Name: "link_downs"}, Meaning: metric.LinkDowns},
	{CounterID: node.CounterID{Name: "carrier_downs"}, Meaning: metric.CarrierDowns},
	{CounterID: node.CounterID{Name: "symbol_errors"}, Meaning: metric.Errors, Fault: metric.BitErrors},
	{CounterID: node.CounterID{Name: "timeouts"}, Meaning: metric.Errors, Fault: metric.Resent},
	{CounterID: node.CounterID{Name: "tx_frames"}, Label: "priority 3 pause", Meaning: metric.Pauses},
}

// scene is a host with one port, whose frames are made by hand. Its fields hold until they are changed,
// but for deltas, carriers and lines, which are those of the next poll.
type scene struct {
	t        testing.TB
	dir      string
	config   Config
	recorder *Recorder
	log      bytes.Buffer
	// hurried does not wait for each poll to be written.
	hurried bool

	now         time.Time
	uptime, age time.Duration
	boots       int
	first       bool

	identity   node.Identity
	link       node.LinkState
	where      *node.Where
	addresses  *node.Addresses
	users      node.UserList
	conditions []node.Condition
	gone, hung bool

	deltas   map[string]int64
	carriers []node.CarrierChange
	kernel   node.KernelLog
}

func newScene(t testing.TB) *scene {
	s := &scene{
		t: t, dir: t.TempDir(), config: DefaultConfig(), now: start, age: 24 * time.Hour, deltas: map[string]int64{},
		identity: node.Identity{Name: "mlx5_0", Driver: "mlx5", FWVersion: "28.41"},
		link:     node.LinkState{State: node.StateActive, Rate: 400e9},
		users:    node.UserList{Known: true}, kernel: node.KernelLog{Seen: true},
	}
	s.restart(0)
	t.Cleanup(func() { s.recorder.Close() })
	return s
}

// restart has a new process poll after a pause.
func (s *scene) restart(pause time.Duration) {
	s.recorder.Close()
	s.recorder = NewRecorder(s.config, s.dir, slog.New(slog.NewTextHandler(&s.log, nil)))
	s.pass(pause)
	s.uptime, s.first = 0, true
}

func (s *scene) reboot(pause time.Duration) {
	s.restart(pause)
	s.boots, s.age, s.kernel.Next = s.boots+1, 30*time.Second, 0
}

func (s *scene) pass(d time.Duration) { s.now, s.uptime, s.age = s.now.Add(d), s.uptime+d, s.age+d }

func (s *scene) hold(holders ...node.Holder) {
	s.users = node.UserList{Known: true}
	for _, h := range holders {
		s.users.All = append(s.users.All, node.User{Owner: node.Owner{Kind: node.ProcessOwner}, Holder: h})
	}
}

// announce is for a time before the next poll.
func (s *scene) announce(up bool, before time.Duration) {
	s.carriers = append(s.carriers, node.CarrierChange{Netdev: "eth0", Up: up, Time: s.now.Add(-before)})
}

func (s *scene) line(sequence uint64, at time.Time, text string) {
	s.kernel.Lines = append(s.kernel.Lines, node.KernelLine{
		Sequence: sequence, Time: at, Since: at, Device: "mlx5_0", Reason: "test", Count: 1, Text: text,
	})
	s.kernel.Next = sequence + 1
}

// poll polls so many times, with an interval after each.
func (s *scene) poll(times int) {
	for range times {
		f := &node.Frame{Verdict: &node.Verdict{Conditions: s.conditions}, Poll: node.Poll{
			Host: "node1", Time: s.now, Uptime: s.uptime, Boot: node.Boot{ID: fmt.Sprint("boot", s.boots), Age: s.age},
			Addresses: s.addresses, Carriers: s.carriers, KernelLog: s.kernel,
		}}
		p := &node.Port{
			PortIdentity: node.PortIdentity{Number: 1, Path: "/port", LinkLayer: node.Ethernet, LinkNetdev: "eth0"},
			Where:        s.where,
		}
		d := &node.Device{Facts: node.Facts{Identity: new(s.identity), Answered: !s.hung}, Ports: []*node.Port{p}}
		if !s.hung {
			p.LinkState, d.Users = s.link, s.users
			for _, info := range sceneCounters {
				c := node.Counter{CounterInfo: info}
				if !s.first {
					c.Delta = node.Some(s.deltas[info.Name])
				}
				p.Counters = append(p.Counters, c)
			}
		}
		if !s.gone {
			f.Devices = []*node.Device{d}
		}
		s.recorder.Add(f, s.uptime, time.Minute)
		s.first, s.deltas, s.carriers, s.kernel.Lines, s.kernel.Lost = false, map[string]int64{}, nil, nil, 0
		s.pass(interval)
		if !s.hurried {
			s.settle()
		}
	}
}

// settle waits until the writer has written all, or has failed.
func (s *scene) settle() {
	w := s.recorder.writer
	for began := time.Now(); w != nil; time.Sleep(10 * time.Microsecond) {
		w.mu.Lock()
		done := len(w.waiting) == 0 || w.failure != nil
		w.mu.Unlock()
		if done {
			return
		}
		require.Less(s.t, time.Since(began), time.Minute)
	}
}

func (s *scene) read(since, until time.Time) *view.History {
	h, err := OnDisk(s.dir).Read(Query{Now: s.now, Since: since, Until: until})
	require.NoError(s.t, err)
	return h
}

func (s *scene) all() *view.History { return s.read(start, s.now) }

func (s *scene) segments() []string {
	paths, _ := filepath.Glob(s.dir + "/history/*.seg")
	return paths
}

func (s *scene) size() (total int64) {
	paths, _ := filepath.Glob(s.dir + "/history/*")
	for _, path := range paths {
		info, err := os.Stat(path)
		require.NoError(s.t, err)
		total += info.Size()
	}
	return total
}

// told spells the events with their times as seconds from the start.
func told(h *view.History) (lines []string) {
	for _, e := range h.Events {
		from := ""
		if !e.From.IsZero() {
			from = fmt.Sprintf("%.0f", e.From.Sub(start).Seconds())
		}
		lines = append(lines, text.Join(" ", fmt.Sprintf("%s..%.0f", from, e.To.Sub(start).Seconds()), string(e.Kind), e.Place(), e.Message))
	}
	return lines
}

func total(h *view.History, name string) int64 {
	for _, c := range h.Ports[0].Counters {
		if c.Name == name {
			return c.Total
		}
	}
	return 0
}

func at(seconds int) time.Time { return start.Add(time.Duration(seconds) * time.Second) }
