package history

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rdmastat/rdmastat/internal/history/view"
	"github.com/rdmastat/rdmastat/internal/node"
)

var trainer = node.Holder{Job: "8812", User: "alice", Command: "train", PID: 41}

func TestEvents(t *testing.T) {
	for name, tc := range map[string]struct {
		// play follows three quiet polls, at 0, 10 and 20.
		play func(s *scene)
		want []string
	}{
		"a quiet host": {func(s *scene) { s.poll(300) }, nil},
		"a flap that the kernel announces and two counters count": {func(s *scene) {
			s.announce(false, 7*time.Second)
			s.announce(true, 4*time.Second)
			s.deltas["carrier_downs"] = 1
			s.poll(1)
			s.deltas["link_downs"] = 1
		}, []string{"22..23 link_down mlx5_0/1 link down", "25..26 link_up mlx5_0/1 link up after 3s"}},
		"a flap that only counters see": {func(s *scene) { s.deltas["link_downs"], s.deltas["carrier_downs"] = 2, 2 }, []string{
			"20..30 link_down mlx5_0/1 link down 2 times between two polls, by link_downs", "20..30 link_up mlx5_0/1 link up again",
		}},
		"a loss that no counter counts does not hide a later one": {func(s *scene) {
			s.link.State = node.StateDown
			s.poll(1)
			s.link.State, s.link.Rate = node.StateActive, 200e9
			s.poll(20)
			s.deltas["link_downs"] = 1
		}, []string{
			"20..30 link_down mlx5_0/1 link down", "30..40 link_up mlx5_0/1 link up after about 10s",
			"30..40 changed mlx5_0/1 rate changed from 400 Gb/s to 200 Gb/s",
			"230..240 link_down mlx5_0/1 link down 1 time between two polls, by link_downs", "230..240 link_up mlx5_0/1 link up again",
		}},
		"an announcement that comes after the poll": {func(s *scene) {
			s.link.State = node.StateDown
			s.poll(1)
			s.announce(false, interval-100*time.Millisecond)
		}, []string{"29..30 link_down mlx5_0/1 link down"}},
		"each counter begins by itself, and again after a quiet time": {func(s *scene) {
			s.deltas["symbol_errors"] = 3
			s.poll(1)
			s.deltas["symbol_errors"], s.deltas["timeouts"], s.deltas["tx_frames"] = 9, 1, 100
			s.poll(10)
			s.deltas["symbol_errors"] = 5
		}, []string{
			"20..30 errors mlx5_0/1 symbol_errors began to count: 3", "30..40 errors mlx5_0/1 timeouts began to count: 1",
			"130..140 errors mlx5_0/1 symbol_errors began to count: 5",
		}},
		"a job outlasts its first process, a restart and a poll without owners": {func(s *scene) {
			s.hold(trainer)
			s.poll(1)
			s.restart(0)
			s.users = node.UserList{}
			s.poll(1)
			s.hold(node.Holder{Job: "8812", User: "alice", Command: "other", PID: 42})
			s.poll(1)
			s.hold()
		}, []string{
			"20..30 owner_began mlx5_0 job 8812 of user alice (train) took the device", "30..40 gap nothing was watched: rdmastat was not running",
			"50..60 owner_ended mlx5_0 job 8812 of user alice (train) left the device after 30s",
		}},
		"a finding, whose words change and then its status": {func(s *scene) {
			for i, status := range []node.Status{node.Warning, node.Warning, node.Critical} {
				s.conditions = []node.Condition{{Status: status, Check: "flaps", Device: "mlx5_0", Port: 1, Message: fmt.Sprint(i+1, " flaps")}}
				s.poll(1)
			}
			s.conditions = nil
		}, []string{
			"20..30 finding mlx5_0/1 1 flaps", "40..50 finding mlx5_0/1 3 flaps", "50..60 cleared mlx5_0/1 the flaps finding cleared after 10s",
		}},
		"a reboot with new firmware": {func(s *scene) {
			s.reboot(270 * time.Second)
			s.identity.FWVersion = "28.42"
			s.line(5, at(275), "firmware version: 28.42")
		}, []string{
			"269..270 boot the host booted", "275..275 kernel mlx5_0 firmware version: 28.42",
			"20..300 gap nothing was watched: the host was down, or rdmastat was not running",
			"-40..300 changed mlx5_0 firmware changed from 28.41 to 28.42",
		}},
		"a new process is given the boot's lines again": {func(s *scene) {
			s.line(7, at(25), "first")
			s.poll(1)
			s.restart(20 * time.Second)
			s.kernel.Next = 3 // a long log takes several polls
			s.poll(1)
			s.line(7, at(25), "first")
			s.line(9, at(45), "second\x1b")
			s.kernel.From, s.kernel.Lost = 3, 4
		}, []string{
			"25..25 kernel mlx5_0 first", "45..45 kernel mlx5_0 second%1B", "30..60 gap nothing was watched: rdmastat was not running",
		}},
		"lines that were overwritten": {func(s *scene) { s.kernel.Lost, s.kernel.Next = 500, 900 }, []string{
			"20..30 kernel 500 lines of its log, on any subject, were overwritten unread",
		}},
		"a neighbour is remembered across a restart": {func(s *scene) {
			s.where = &node.Where{Switch: "leaf07", SwitchPort: "5"}
			s.poll(1)
			s.restart(0)
			s.where = nil
			s.poll(1)
			s.where = &node.Where{Switch: "leaf07", SwitchPort: "6"}
		}, []string{
			"30..40 gap nothing was watched: rdmastat was not running", "-20..50 changed mlx5_0/1 neighbour changed from leaf07 5 to leaf07 6",
		}},
		"the members of a bond are heard in turn, and one was moved a while ago": {func(s *scene) {
			first := node.Cable{Netdev: "eth0", Switch: "leaf07", SwitchPort: "5"}
			s.where = &node.Where{Switch: "leaf07", SwitchPort: "5", Members: []node.Cable{first, {Netdev: "eth1"}}}
			s.poll(1)
			second := node.Cable{Netdev: "eth1", Switch: "leaf08", SwitchPort: "5"}
			s.where = &node.Where{Switch: "leaf07,leaf08", SwitchPort: "5,5", Members: []node.Cable{first, second}}
			s.poll(30)
			second.SwitchPort, second.Before = "6", &node.FarEnd{Switch: "leaf08", SwitchPort: "5", Seen: at(100)}
			s.where = &node.Where{Switch: "leaf07,leaf08", SwitchPort: "5,6", Members: []node.Cable{first, second}}
		}, []string{"100..340 changed mlx5_0/1 eth1 neighbour changed from leaf08 5 to leaf08 6"}},
		"a device is renamed": {func(s *scene) {
			s.identity.PCIAddress = "0000:10:00.0"
			s.poll(1)
			s.identity.Name = "ibp16s0"
		}, []string{"30..40 changed mlx5_0 the device is now ibp16s0"}},
		"a name passes to another card": {func(s *scene) {
			s.where = &node.Where{PCIAddress: "0000:10:00.0", Switch: "leaf07", SwitchPort: "5"}
			s.poll(1)
			s.where, s.link.Rate = &node.Where{PCIAddress: "0000:20:00.0", Switch: "leaf08", SwitchPort: "5"}, 200e9
		}, []string{"30..40 changed mlx5_0/1 the name has passed from the card at 0000:10:00.0 to that at 0000:20:00.0"}},
		"a link's errors join those of a peer, and outlast them": {func(s *scene) {
			peer := node.Condition{Status: node.Warning, Check: "errors", Device: "mlx5_0", Port: 1, Blame: node.BlameElsewhere, Message: "timeouts"}
			own := peer
			own.Blame, own.Message = node.BlameLink, "symbol_errors"
			for _, s.conditions = range [][]node.Condition{{peer}, {own, peer}, {own}, {peer}} {
				s.poll(1)
			}
		}, []string{
			"20..30 finding mlx5_0/1 timeouts", "30..40 finding mlx5_0/1 symbol_errors",
			"40..50 cleared mlx5_0/1 the errors finding cleared after 20s", "50..60 finding mlx5_0/1 timeouts",
		}},
		"a device hangs, and then goes": {func(s *scene) {
			s.hung = true
			s.poll(3)
			s.hung, s.deltas["timeouts"] = false, 4
			s.conditions = []node.Condition{{Status: node.Warning, Check: "errors", Device: "mlx5_0", Port: 1, Message: "timeouts +4"}}
			s.poll(1)
			s.gone, s.conditions = true, nil
		}, []string{
			"20..60 gap mlx5_0 the device did not answer", "20..60 errors mlx5_0/1 timeouts began to count: 4", "50..60 finding mlx5_0/1 timeouts +4",
			"60..70 changed mlx5_0 the device is gone", "60..70 link_down mlx5_0/1 link down: its device is gone",
			"60..70 cleared mlx5_0/1 the errors finding ended, and its device is not there",
		}},
		"the process is stopped for a while": {func(s *scene) { s.pass(time.Minute) }, []string{
			"20..90 gap nothing was watched: rdmastat did not poll",
		}},
		"the daemon has died": {func(s *scene) {
			s.poll(1)
			s.recorder.Close()
			s.recorder = &Recorder{encoder: &encoder{}}
			s.pass(time.Minute)
		}, []string{"30..110 gap nothing was watched: rdmastat has written no poll since"}},
		"a reload leaves no gap": {func(s *scene) {
			old := s.recorder
			old.Close()
			s.recorder = NewRecorder(s.config, s.dir, nil)
			s.recorder.Follow(old)
		}, nil},
		"the clock goes back": {func(s *scene) {
			s.poll(7)
			s.deltas["symbol_errors"] = 1
			s.poll(1)
			s.now = s.now.Add(-time.Minute)
			s.deltas["timeouts"] = 1
			s.poll(6)
		}, []string{
			"90..100 errors mlx5_0/1 symbol_errors began to count: 1", "40..50 changed the clock was set back by 1m0s",
			"40..50 errors mlx5_0/1 timeouts began to count: 1",
		}},
		"the clock is years ahead for a while": {func(s *scene) {
			s.now = s.now.Add(10000 * time.Hour)
			s.config.Retention *= 100
			s.restart(0)
			s.poll(3)
			s.now = s.now.Add(-10000 * time.Hour)
			s.poll(1)
			s.deltas["timeouts"] = 1
		}, []string{
			"20..60 gap nothing was watched: rdmastat was not running", "30..60 changed the clock was set back by at least 9999h59m30s",
			"60..70 errors mlx5_0/1 timeouts began to count: 1",
		}},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t)
			s.poll(3)
			tc.play(s)
			s.poll(1)
			assert.Equal(t, tc.want, told(s.all()))
		})
	}
}

func TestASwitchThatIsHeardAgainCostsNoDisk(t *testing.T) {
	size := func(heard func(*scene) time.Time) int64 {
		s := newScene(t)
		for range 20 {
			s.where = &node.Where{SwitchSeen: heard(s), Members: []node.Cable{{Netdev: "eth0", Switch: "leaf07", Seen: heard(s)}}}
			s.poll(3)
		}
		return s.size()
	}
	assert.Equal(t, size(func(*scene) time.Time { return start }), size(func(s *scene) time.Time { return s.now }))
}

func TestAFindingKeepsItsTicketWhenTheCardHasGone(t *testing.T) {
	s := newScene(t)
	s.poll(1)
	where := &node.Where{Slot: "7", Switch: "leaf07", SwitchPort: "5"}
	s.gone, s.conditions = true, []node.Condition{{Status: node.Critical, Check: "answer", Device: "mlx5_0", Port: node.NoPort, Where: where}}
	s.poll(10)
	h := s.read(at(50), at(100))
	require.Len(t, h.Events, 1)
	assert.Equal(t, where, h.Events[0].Where)
}

func TestWindowHasWhatWasOngoingAndNothingElseFromOutside(t *testing.T) {
	s := newScene(t)
	s.poll(1)
	s.hold(trainer)
	s.deltas["timeouts"] = 1
	s.poll(400)
	s.deltas["symbol_errors"] = 2
	s.poll(100)
	s.hold()
	s.poll(1)

	h := s.read(at(4000), at(4100))
	assert.Equal(t, []string{
		"0..10 owner_began mlx5_0 job 8812 of user alice (train) took the device", "4000..4010 errors mlx5_0/1 symbol_errors began to count: 2",
	}, told(h))
	assert.Equal(t, 11, h.Polls)
	assert.Equal(t, []int64{2, 0}, []int64{total(h, "symbol_errors"), total(h, "timeouts")})
	assert.Empty(t, h.Unseen)
	assert.Equal(t, []string{"-100..0 gap nothing was watched: the history does not go back further"}, told(s.read(at(-100), at(-0)))[:1])
}

func TestWindowInsideALongGap(t *testing.T) {
	const day = 86400
	s := newScene(t)
	s.poll(2)
	s.restart(3 * day * time.Second)
	s.line(1, at(2*day+50), "meanwhile")
	s.poll(2)
	h := s.read(at(2*day), at(2*day+100))
	assert.Equal(t, []string{
		"172850..172850 kernel mlx5_0 meanwhile", "172800..172900 gap nothing was watched: rdmastat was not running",
	}, told(h))
	assert.Zero(t, h.Polls)
}

func TestUnseenSources(t *testing.T) {
	s := newScene(t)
	s.poll(2)
	s.kernel.Seen, s.users.Known = false, false
	s.poll(1)
	assert.Empty(t, s.read(start, at(15)).Unseen)
	assert.Equal(t, []view.Source{view.KernelLog, view.Owners}, s.all().Unseen)
}

func TestAddressesAsTheyWere(t *testing.T) {
	s := newScene(t)
	for i, address := range []string{"10.0.0.1", "10.0.0.1", "10.0.0.2", "10.0.0.1"} {
		s.addresses = &node.Addresses{Host: []string{address}, GIDs: map[string][]string{"/port": {"::ffff:" + address}}}
		s.link.LID = node.Some(int64(7 + i/3))
		s.poll(1)
	}
	h := s.all()
	assert.Equal(t, []view.Held[string]{
		{Value: "10.0.0.1", From: at(0), To: at(10)}, {Value: "10.0.0.2", From: at(20), To: at(20)}, {Value: "10.0.0.1", From: at(30), To: at(30)},
	}, h.Addresses)
	assert.Equal(t, view.Held[string]{Value: "::ffff:10.0.0.2", From: at(20), To: at(20)}, h.Ports[0].GIDs[1])
	assert.Equal(t, []view.Held[int64]{{Value: 7, From: at(0), To: at(20)}, {Value: 8, From: at(30), To: at(30)}}, h.Ports[0].LIDs)
	assert.Contains(t, told(h), "-50..20 changed addresses changed: lost 10.0.0.1 got 10.0.0.2")
}

func TestTotalsAreExactInAnyWindow(t *testing.T) {
	s, random := newScene(t), rand.New(rand.NewPCG(1, 2))
	deltas := make([]int64, 300)
	s.poll(1)
	for i := 1; i < len(deltas); i++ {
		deltas[i] = random.Int64N(math.MaxInt64 / 300) // beyond what a float holds
		s.deltas["rx_bytes"] = deltas[i]
		s.poll(1)
	}
	for range 30 {
		since := random.IntN(2900)
		until := since + 10 + random.IntN(2990-since)
		var want, polls int64
		for i := (since + 9) / 10; i <= until/10; i++ {
			want, polls = want+deltas[i], polls+int64(min(i, 1))
		}
		h := s.read(at(since), at(until))
		assert.Equal(t, want, total(h, "rx_bytes"), "%d to %d", since, until)
		require.LessOrEqual(t, len(h.Ports[0].Watched), view.MaxSteps)
		watched := 0.0
		for _, seconds := range h.Ports[0].Watched {
			watched += seconds
		}
		assert.InDelta(t, 10*polls, watched, 1e-6)
	}
}

func TestRareEventsOutlastAFlood(t *testing.T) {
	s := newScene(t)
	s.poll(1)
	for i := range 50 {
		for j := range 100 {
			s.announce(false, interval-time.Duration(2*j+1)*time.Millisecond)
			s.announce(true, interval-time.Duration(2*j+2)*time.Millisecond)
		}
		if i == 25 {
			s.line(1, s.now, "the cause")
		}
		s.poll(1)
	}
	h := s.all()
	assert.InDelta(t, view.MaxEvents, len(h.Events), 2)
	assert.Equal(t, 10001, len(h.Events)+h.EventsOmitted)
	assert.Contains(t, told(h), "260..260 kernel mlx5_0 the cause")
	assert.Equal(t, []time.Time{at(0), at(490)}, []time.Time{h.Events[0].To.Round(time.Second), h.Events[len(h.Events)-1].To.Round(time.Second)})
}

func TestJobWindow(t *testing.T) {
	s := newScene(t)
	window := func(id string) []time.Time {
		since, until, err := OnDisk(s.dir).Job(id, s.now)
		require.NoError(t, err)
		return []time.Time{since, until}
	}
	s.poll(2)
	s.hold(trainer)
	s.poll(200)
	assert.Equal(t, []time.Time{at(10), s.now}, window("8812"), "while it runs")
	s.hold(node.Holder{Job: "9"})
	s.poll(2)
	s.hold()
	s.poll(5)
	assert.Equal(t, []time.Time{at(10), at(2020)}, window("8812"))
	assert.Equal(t, []time.Time{at(2030 - 900), at(2040)}, window("9"), "a short one")
	assert.Equal(t, []time.Time{{}, {}}, window("881"))
}

func TestWhenAPortWasBusy(t *testing.T) {
	s := newScene(t)
	receive := func(polls int, perSecond, timeouts int64) {
		for range polls {
			s.deltas["rx_bytes"], s.deltas["timeouts"] = perSecond*10, timeouts
			s.poll(1)
		}
	}
	receive(3, 1e6, 0) // a file system's
	receive(9, 0, 0)
	receive(3, 1e10, 1)
	receive(2, 0, 0)
	receive(3, 1e10, 1)
	receive(1, 3e9, 1)
	receive(3, 0, 4)
	receive(6, 0, 0)
	receive(2, 1e10, 0)

	h, err := OnDisk(s.dir).Read(Query{Now: s.now, Since: start.Add(-48 * time.Hour), Until: s.now})
	require.NoError(t, err)
	assert.Equal(t, []view.Span{{From: at(110), To: at(193)}, {From: at(290), To: at(310)}}, h.Ports[0].Busy)
	last := h.Events[len(h.Events)-1]
	assert.Equal(t, at(210), last.To)
	assert.EqualValues(t, 12, last.Unanswered)
	assert.EqualValues(t, 8, s.read(at(215), s.now).Events[0].Unanswered, "a window that begins amid them")

	receive(1, 0, 3)
	receive(1, 1e10, 0)
	receive(1, 0, 5)
	events := s.all().Events
	assert.EqualValues(t, 5, events[len(events)-1].Unanswered, "traffic parts two runs of them")
}

func TestAJobThatLosesAProcess(t *testing.T) {
	s := newScene(t)
	rank := func(pid int) node.Holder { return node.Holder{Job: "7", Command: "train", PID: pid} }
	for _, ranks := range [][]node.Holder{{rank(1)}, {rank(1), rank(2), rank(3)}, {rank(2)}, nil} {
		s.hold(ranks...)
		s.poll(1)
	}
	assert.Equal(t, []string{
		"..0 owner_began mlx5_0 job 7 (train) held the device already",
		"10..20 owner_ended mlx5_0 job 7 (train) lost 2 of its processes on the device",
		"20..30 owner_ended mlx5_0 job 7 (train) left the device after at least 30s",
	}, told(s.all()))
}
