package report_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rdmastat/rdmastat/internal/cli/report"
	"github.com/rdmastat/rdmastat/internal/testing/fakehost"
	"github.com/rdmastat/rdmastat/internal/testing/polltest"
)

func TestAWholeReport(t *testing.T) {
	s := newScene(t)
	roce := s.Add("r0", fakehost.MLX5RoCE("eth0"))
	s.SetEthtool("eth0", map[string]uint64{"rx_global_pause": 5, "tx_global_pause": 0})
	s.process(commandPID, 1, "train", "")
	s.process(200, 1, "backup\x1b[2J", "7")
	roce.SetObjects(fakehost.Contexts, fakehost.Context(1).With(fakehost.Thread(200)))

	r := s.run(time.Second, func() {
		s.hold(commandPID)
		s.count("port_rcv_data", 1000+750e6)
		s.count("port_rcv_packets", 10+700)
		s.count("symbol_error", 3)
		s.count("port_xmit_wait", 90)
	}, func() {
		s.count("port_rcv_data", 1000+1000e6)
		s.count("link_downed", 1)
		s.SetEthtool("eth0", map[string]uint64{"rx_global_pause": 13, "tx_global_pause": 0})
	})

	assert.Equal(t, `RDMA report on node1, 'train -n 8', 2s

PORT   USE           BYTES  PACKETS  MEAN    PEAK    ERRORS  CONGESTION  PAUSES  FLAPS
ib0/1  alone     rx  4GB    700      16Gb/s  24Gb/s  3       90          -       1
                 tx  0B     0        0b/s    0b/s
r0/1   not seen  rx  0B     0        0b/s    0b/s    0       0           8       0
                 tx  0B     0        0b/s    0b/s

ib0/1: link_downs +1, symbol_errors +3, tx_wait +90
r0: used by backup%1B[2J (user1, job 7); the command was not seen on it
r0/1: global pause rx_frames +8
PEAK is the highest mean over 1 s.
The figures are those of each whole port, whoever caused them.
`, string(r.Text()))

	r.Devices = r.Devices[:1]
	encoded, err := r.JSON()
	require.NoError(t, err)
	const idle = `{"total": 0, "mean_per_second": 0, "peak_per_second": 0, "peak_period_seconds": 1}`
	assert.JSONEq(t, `{
		"host": "node1", "synthetic": false, "command": ["train", "-n", "8"],
		"start": "2026-01-01T01:00:00Z", "end": "2026-01-01T01:00:02Z", "seconds": 2, "polls": 3,
		"devices": [{"device": "ib0", "use": "alone", "others": [], "ports": [{
			"port": 1, "state": "ACTIVE",
			"rx_bytes": {"total": 4000000000, "mean_per_second": 2e9, "peak_per_second": 3e9, "peak_period_seconds": 1},
			"rx_packets": {"total": 700, "mean_per_second": 350, "peak_per_second": 700, "peak_period_seconds": 1},
			"tx_bytes": `+idle+`, "tx_packets": `+idle+`,
			"errors": {"total": 3}, "congestion": {"total": 90}, "flaps": {"total": 1},
			"counters": [
				{"name": "link_downs", "kind": "link_downs", "total": 1},
				{"name": "symbol_errors", "kind": "errors", "total": 3},
				{"name": "tx_wait", "kind": "congestion", "total": 90}]}]}]}`, string(encoded))
}

// Each of these holds for a command, and between a start and an end.
func TestWhatCannotBeKnownIsNoTotal(t *testing.T) {
	const total0, unknown = `{"total":0}`, `{"at_least":0}`
	for _, test := range []struct {
		name            string
		before, change  func(*scene)
		packets, errors string
		says            string
	}{
		{name: "a reset", change: func(s *scene) { s.count("port_rcv_packets", 4) },
			packets: `{"at_least":4}`, errors: unknown, says: "ib0/1: may have been reset or have wrapped: "},
		{name: "a reset that only another counter shows", before: func(s *scene) { s.count("symbol_error", 9) },
			change:  func(s *scene) { s.count("symbol_error", 0); s.count("port_rcv_packets", 50) },
			packets: `{"at_least":40}`, errors: unknown, says: " >=40 "},
		{name: "a counter that sticks", change: func(s *scene) { s.count("symbol_error", 65535) },
			packets: total0, errors: `{"at_least":65535}`, says: "ib0/1: stuck at the maximum: symbol_errors\n"},
		{name: "a counter that was stuck", before: func(s *scene) { s.count("symbol_error", 65535) }, change: func(*scene) {},
			packets: total0, errors: unknown, says: "ib0/1: stuck at the maximum: symbol_errors\n"},
		{name: "a counter that fails at the end", change: func(s *scene) { s.Intercept(polltest.Fail("/port_rcv_packets", syscall.EIO)) },
			packets: unknown, errors: total0, says: "ib0/1: not read at both ends: rx_packets\n"},
		{name: "a counter that fails at the start", before: func(s *scene) { s.Intercept(polltest.Fail("/port_rcv_packets", syscall.EIO)) },
			change:  func(s *scene) { s.Intercept(nil) },
			packets: unknown, errors: total0, says: "ib0/1: not read at both ends: rx_packets\n"},
		{name: "a device that goes", change: func(s *scene) { s.ib.Unregister() },
			packets: unknown, errors: unknown, says: "ib0: went meanwhile"},
		{name: "a device that comes", before: func(s *scene) { s.ib.Unregister() },
			change:  func(s *scene) { s.ib = s.Add("ib0", fakehost.MLX5()); s.count("port_rcv_packets", 50) },
			packets: unknown, errors: unknown, says: "ib0: appeared meanwhile"},
		{name: "a new name", change: func(s *scene) { s.ib.Rename("rail0"); s.count("port_rcv_packets", 50) },
			packets: unknown, errors: unknown, says: "rail0: appeared meanwhile, or got this name"},
		{name: "another device under the name", change: func(s *scene) {
			other := s.Add("new", fakehost.MLX5())
			s.ib.Unregister()
			other.Rename("ib0")
			s.count("port_rcv_data", 5000)
			s.count("port_rcv_packets", 50)
		}, packets: unknown, errors: unknown, says: "ib0: was registered anew"},
	} {
		for mode, watch := range map[string]func(*scene, func()) report.Report{
			"command":       func(s *scene, change func()) report.Report { return s.run(time.Second, change) },
			"start and end": (*scene).between,
		} {
			t.Run(test.name+"/"+mode, func(t *testing.T) {
				s := newScene(t)
				if test.before != nil {
					test.before(s)
				}
				r := watch(s, func() { test.change(s) })
				require.NotEmpty(t, r.Devices)
				for _, d := range r.Devices {
					packets := d.Ports[0].RxPackets
					assert.Equal(t, test.packets, asJSON(t, packets.Amount))
					assert.Equal(t, packets.Total == nil, packets.Mean == nil, "only a total has a rate")
					assert.Equal(t, test.errors, asJSON(t, d.Ports[0].Errors))
				}
				assert.Contains(t, string(r.Text()), test.says)
			})
		}
	}
}

func TestAMissedPollCostsNothing(t *testing.T) {
	s := newScene(t)
	r := s.run(time.Second, func() {
		s.count("port_rcv_packets", 20)
		s.Intercept(polltest.Fail("/port_rcv_packets", syscall.EIO))
	}, func() {
		s.count("port_rcv_packets", 70)
		s.Intercept(nil)
	})
	assert.JSONEq(t, `{"total": 60, "mean_per_second": 30, "peak_per_second": 30, "peak_period_seconds": 1}`,
		asJSON(t, r.Devices[0].Ports[0].RxPackets))
}

func TestNoTotalIsMoreThanTheLinkCouldCarry(t *testing.T) {
	s := newScene(t)
	r := s.run(time.Second, func() {
		s.ib.Set("ports/1/hw_counters/out_of_buffer", math.MaxInt64-1)
		s.count("port_xmit_wait", 5)
	})
	assert.Equal(t, report.Amount{AtLeast: new(int64(5))}, *r.Devices[0].Ports[0].Congestion)
}

// A total is the truth and a bound is no more than it, whatever is cleared or fails when.
func TestNoFigureExceedsTheTruth(t *testing.T) {
	totals := 0
	for seed := range uint64(40) {
		s, random := newScene(t), rand.New(rand.NewPCG(seed, 15))
		value, truth, disturbed := int64(1e6), int64(0), false
		s.count("port_rcv_packets", value)
		step := func() {
			s.Intercept(nil)
			switch random.IntN(16) {
			case 0:
				value, disturbed = 0, true
			case 1:
				s.Intercept(polltest.Fail("/port_rcv_packets", syscall.EIO))
				disturbed = true
			}
			sent := random.Int64N(1000)
			value, truth = value+sent, truth+sent
			s.count("port_rcv_packets", value)
		}
		got := s.run(time.Second, step, step, step, step, step, step).Devices[0].Ports[0].RxPackets
		if got.Total != nil {
			totals++
			assert.Equal(t, truth, *got.Total, "seed %d", seed)
			assert.GreaterOrEqual(t, *got.Peak, *got.Mean, "seed %d", seed)
		} else {
			assert.True(t, disturbed, "seed %d", seed)
			assert.LessOrEqual(t, *got.AtLeast, truth, "seed %d", seed)
		}
	}
	assert.True(t, totals > 0 && totals < 40, "both kinds of run came up")
}

func TestPeaks(t *testing.T) {
	for name, test := range map[string]struct {
		// packets come in successive quarters of a second.
		packets []int64
		peak    *float64
	}{
		"less than a period has none":    {[]int64{100, 100, 100}, nil},
		"short intervals are joined":     {[]int64{400, 0, 0, 0, 10, 10, 10, 10}, new(400.0)},
		"the last, short period is seen": {[]int64{0, 0, 0, 0, 0, 0, 0, 0, 900}, new(900.0)},
	} {
		s, value := newScene(t), int64(10)
		var changes []func()
		for _, n := range test.packets {
			changes = append(changes, func() { value += n; s.count("port_rcv_packets", value) })
		}
		assert.Equal(t, test.peak, s.run(time.Second/4, changes...).Devices[0].Ports[0].RxPackets.Peak, name)
	}
}

func TestFlaps(t *testing.T) {
	s := newScene(t)
	roce := s.Add("r0", fakehost.MLX5RoCE("eth0"))
	bare := s.Add("x0", fakehost.Generic("unheard_of"))
	s.Add("x1", fakehost.Generic("unheard_of"))
	r := s.run(time.Second, func() {
		roce.Set("ports/1/state", "1: DOWN")
		bare.Set("ports/1/state", "1: DOWN")
		s.Write("/sys/class/net/eth0/carrier_down_count", 1)
	}, func() { roce.Set("ports/1/state", "4: ACTIVE") })

	assert.JSONEq(t, `{"total": 1}`, asJSON(t, r.Devices[1].Ports[0].Flaps), "the counter and the state saw the same")
	assert.JSONEq(t, `{"at_least": 1}`, asJSON(t, r.Devices[2].Ports[0].Flaps), "polls can miss some")
	assert.Nil(t, r.Devices[3].Ports[0].Flaps)
	assert.Contains(t, string(r.Text()), "x0/1: was DOWN at the end\n")
}

func TestCountersOfAWholeDevice(t *testing.T) {
	s := newScene(t)
	iwarp := s.Add("iw0", fakehost.CXGB4("eth0"))
	r := s.run(time.Second, func() { iwarp.Set("hw_counters/ip4InSegs", 12) })
	assert.Regexp(t, `\niw0 +not seen +rx +- +12 +12p/s +12p/s `, string(r.Text()))
}

func TestUse(t *testing.T) {
	const child, grandchild, neighbour, hidden = 101, 102, 200, 300
	for _, test := range []struct {
		name string
		// polls has the holders in each, after one in which there are none.
		polls  [][]uint32
		use    report.Use
		others string
	}{
		{"nobody", [][]uint32{{}}, report.NotSeen, "[]"},
		{"the command", [][]uint32{{commandPID}, {}}, report.Alone, "[]"},
		{"its descendants", [][]uint32{{child, grandchild}, {}}, report.Alone, "[]"},
		{"a neighbour of the same name and job", [][]uint32{{neighbour}}, report.NotSeen, "[train (user1, job 42)]"},
		{"both", [][]uint32{{grandchild, neighbour}}, report.Shared, "[train (user1, job 42)]"},
		{"one after the other", [][]uint32{{neighbour}, {child}}, report.Shared, "[train (user1, job 42)]"},
		{"one that is hidden", [][]uint32{{hidden}, {}}, report.Unknown, "[a process that cannot be named]"},
		{"beside one that is hidden", [][]uint32{{child, hidden}, {child}}, report.Unknown, "[a process that cannot be named]"},
	} {
		t.Run(test.name, func(t *testing.T) {
			s := newScene(t)
			s.process(50, 1, "bash", "42")
			s.process(commandPID, 50, "mpirun", "42")
			s.process(child, commandPID, "orted", "42")
			s.process(grandchild, child, "train", "42")
			s.process(neighbour, 50, "train", "42")
			var changes []func()
			for _, pids := range test.polls {
				changes = append(changes, func() { s.hold(pids...) })
			}
			d := s.run(time.Second, changes...).Devices[0]
			assert.Equal(t, test.use, d.Use)
			assert.Equal(t, test.others, fmt.Sprint(d.Others))
		})
	}
}

func TestADescendantStaysOneWhenItsParentEnds(t *testing.T) {
	s := newScene(t)
	s.process(101, commandPID, "train", "")
	r := s.run(time.Second, func() { s.hold(101) }, func() { s.process(101, 1, "train", "") }, nothing)
	assert.Equal(t, report.Alone, r.Devices[0].Use)
}

func TestAProcessWhoseParentsAreLostIsNobodysForSure(t *testing.T) {
	s := newScene(t)
	s.process(101, 99, "train", "")
	assert.Equal(t, report.Unknown, s.run(time.Second, func() { s.hold(101) }).Devices[0].Use)
}

func TestWithoutAListOfUsersTheUseIsUnknown(t *testing.T) {
	for _, config := range []string{`backends = ["sysfs"]`, `backend.nldev.owners = false`} {
		s := newScene(t)
		s.config = config
		r := s.run(time.Second, nothing)
		assert.Equal(t, report.Unknown, r.Devices[0].Use, config)
		assert.Contains(t, string(r.Text()), "not all users could be told")
	}
}

func TestOnlySoManyOthersAreNamed(t *testing.T) {
	s := newScene(t)
	var changes []func()
	for pid := uint32(200); pid < 220; pid++ {
		s.process(pid, 1, "train", fmt.Sprint(pid))
		changes = append(changes, func() { s.hold(pid) })
	}
	r := s.run(time.Second, changes...)
	assert.Len(t, r.Devices[0].Others, 16)
	assert.Contains(t, string(r.Text()), "job 215), and more;")
}
