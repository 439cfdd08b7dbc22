package history

import (
	"encoding/json"
	"flag"
	"io/fs"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rdmastat/rdmastat/internal/guard"
	"github.com/rdmastat/rdmastat/internal/history/view"
	"github.com/rdmastat/rdmastat/internal/node"
	"github.com/rdmastat/rdmastat/internal/option"
	"github.com/rdmastat/rdmastat/internal/store"
)

var keep = flag.String("keep", "", "write the history of TestFormat1 to this `directory`, for a new format")

// incident has every part of the format.
func incident(s *scene) {
	s.addresses = &node.Addresses{Host: []string{"10.0.0.1"}, GIDs: map[string][]string{"/port": {"::ffff:10.0.0.1"}}}
	s.where, s.link.LID = &node.Where{Switch: "leaf07", SwitchPort: "5"}, node.Some[int64](7)
	s.poll(1)
	s.hold(trainer)
	s.deltas["rx_bytes"], s.deltas["tx_frames"] = 1<<53+1, 12
	s.poll(1)
	s.announce(false, 4*time.Second)
	s.line(3, at(15), "Cable unplugged")
	s.link.State, s.deltas["symbol_errors"] = node.StateDown, 28
	s.conditions = []node.Condition{{Status: node.Critical, Check: "state", Device: "mlx5_0", Port: 1, Message: "is down", Blame: node.BlameLink}}
	s.poll(1)
	s.hung = true
	s.poll(1)
	s.hung, s.deltas["timeouts"] = false, 7
	s.poll(1)
	s.reboot(time.Minute)
	s.hold()
	s.link.State, s.conditions = node.StateActive, nil
	s.poll(2)
}

func TestFormat1(t *testing.T) {
	s := newScene(t)
	incident(s)
	if *keep != "" {
		require.NoError(t, os.CopyFS(*keep, os.DirFS(s.dir)))
	}
	written := s.all()
	s.dir = "testdata/format1"
	kept := s.all()
	assert.Equal(t, written, kept)
	assert.Equal(t, []string{
		"0..10 owner_began mlx5_0 job 8812 of user alice (train) took the device",
		"15..15 kernel mlx5_0 Cable unplugged",
		"15..16 link_down mlx5_0/1 link down",
		"10..20 errors mlx5_0/1 symbol_errors began to count: 28",
		"10..20 finding mlx5_0/1 is down",
		"20..40 gap mlx5_0 the device did not answer",
		"20..40 errors mlx5_0/1 timeouts began to count: 7",
		"79..80 boot the host booted",
		"40..110 gap nothing was watched: the host was down, or rdmastat was not running",
		"40..110 link_up mlx5_0/1 link up after about 1m34s",
		"40..110 owner_ended mlx5_0 job 8812 of user alice (train) left the device after 1m40s",
		"40..110 cleared mlx5_0/1 the state finding cleared after 1m30s",
	}, told(kept))
	assert.Equal(t, []int64{1<<53 + 1, 12}, []int64{total(kept, "rx_bytes"), total(kept, "priority 3 pause tx_frames")})
	assert.Contains(t, kept.Ports[0].Classes, node.ClassPausesOut)
}

func TestDamageCostsItsPollsAndIsAGap(t *testing.T) {
	s := newScene(t)
	s.poll(400)
	path := s.segments()[0]
	whole, err := os.ReadFile(path)
	require.NoError(t, err)
	// Some of these pages have a record that repeats the layout.
	for page := 4096; page+8192 < len(whole); page += 4096 {
		damaged := []byte(string(whole))
		clear(damaged[page : page+4096])
		require.NoError(t, os.WriteFile(path, damaged, 0))
		h := s.all()
		require.Len(t, h.Events, 1)
		gap := h.Events[0]
		assert.Equal(t, "damaged", gap.Name)
		assert.Equal(t, 400-h.Polls, int(gap.To.Sub(gap.From)/interval)-1)
		assert.Less(t, 400-h.Polls, 4096/70+2, "a record has 70 bytes or more")
	}
}

func TestLimitsHold(t *testing.T) {
	t.Run("max_size", func(t *testing.T) {
		s := newScene(t)
		s.config.MaxSize = minSize
		s.restart(0)
		for i := range 300 {
			s.line(uint64(i), s.now, strings.Repeat("x", 5000))
			s.poll(1)
			require.LessOrEqual(t, s.size(), int64(minSize))
		}
		h := s.all()
		assert.Equal(t, "no_history", h.Events[0].Name)
		assert.Greater(t, h.Polls, 100)
	})
	t.Run("retention", func(t *testing.T) {
		s := newScene(t)
		s.config.Retention = option.Duration(time.Hour)
		s.restart(0)
		s.poll(500)
		assert.InDelta(t, 360, s.all().Polls, 10)

		s.config.Retention = option.Duration(minRetention)
		s.restart(0)
		s.poll(30)
		assert.InDelta(t, 6, s.all().Polls, 1)
	})
}

func TestAClockThatLeapsAheadDeletesNothingAtOnce(t *testing.T) {
	const year = 365 * 24 * time.Hour
	for name, leap := range map[string]func(*scene){
		"while it runs": func(s *scene) { s.now = s.now.Add(year) },
		"at a boot":     func(s *scene) { s.reboot(year) },
	} {
		s := newScene(t)
		s.poll(20)
		first := s.segments()[0]
		leap(s)
		s.poll(20)
		assert.FileExists(t, first, name)
		for range 50 {
			s.pass(30 * time.Minute)
			s.poll(1)
		}
		assert.NoFileExists(t, first, "%s: a day later, the clock is believed", name)
	}
}

func TestOnlyOwnerAndGroupCanRead(t *testing.T) {
	for _, umask := range []int{0, 0o077} {
		s := newScene(t)
		old := syscall.Umask(umask)
		s.poll(1)
		syscall.Umask(old)
		for path, want := range map[string]fs.FileMode{s.dir + "/history": 0o750, s.dir + "/history/state": 0o640, s.segments()[0]: 0o640} {
			info, err := os.Stat(path)
			require.NoError(t, err)
			assert.Equal(t, want, info.Mode().Perm(), path)
		}
	}
}

func TestHungDiskHoldsUpNoPoll(t *testing.T) {
	s := newScene(t)
	w, release := s.recorder.writer, make(chan struct{})
	w.call = guard.Go(func() error { <-release; return w.run() })
	s.hurried = true
	s.poll(4000)
	assert.Less(t, w.size, int64(maxWaiting+1000))
	assert.Equal(t, 1, strings.Count(s.log.String(), "the disk does not answer"))

	close(release)
	s.settle()
	s.hurried, s.deltas["timeouts"] = false, 1
	s.poll(1)
	h := s.all()
	require.Len(t, h.Events, 2)
	assert.Equal(t, []string{"unwritten", "timeouts"}, []string{h.Events[0].Name, h.Events[1].Name})
	assert.Equal(t, at(10*(h.Polls-2)), h.Events[0].From)
}

func TestPollsWaitForADiskThatFails(t *testing.T) {
	s := newScene(t)
	require.NoError(t, os.WriteFile(s.dir+"/history", nil, 0o600))
	s.poll(5)
	assert.Equal(t, 1, strings.Count(s.log.String(), "cannot be written"))
	require.NoError(t, os.Remove(s.dir+"/history"))
	s.restart(0)
	assert.Equal(t, 5, s.all().Polls)
}

func TestSecondWriterAddsNothing(t *testing.T) {
	first, second := newScene(t), newScene(t)
	first.poll(2)
	second.dir = first.dir
	second.restart(0)
	second.poll(2)
	first.restart(0)
	assert.Contains(t, second.log.String(), store.ErrLocked.Error())
	assert.Equal(t, 2, first.all().Polls)
}

func TestDeletedHistoryBeginsAnew(t *testing.T) {
	s := newScene(t)
	s.poll(2)
	require.NoError(t, os.RemoveAll(s.dir+"/history"))
	s.poll(20)
	assert.InDelta(t, 17, s.all().Polls, 2)
}

// checkWindow holds what must be true whatever the files hold.
func checkWindow(t *testing.T, source Source) {
	h, err := source.Read(Query{Now: at(200), Since: at(5), Until: at(200)})
	require.NoError(t, err)
	_, err = json.Marshal(h)
	require.NoError(t, err)
	require.LessOrEqual(t, len(h.Events), view.MaxEvents)
	for _, p := range h.Ports {
		for _, c := range p.Counters {
			require.GreaterOrEqual(t, c.Total, int64(0))
		}
	}
	_, _, err = source.Job("8812", at(200))
	require.NoError(t, err)
}

// FuzzRecords goes behind the checksums, with two records in the middle of a history.
func FuzzRecords(f *testing.F) {
	var records []store.Record
	require.NoError(f, OnDisk("testdata/format1")(time.Time{}, func(r store.Record) bool {
		records = append(records, r)
		return true
	}))
	for i := 1; i < len(records); i++ {
		f.Add(records[i-1].Data, records[i].Data)
	}
	f.Fuzz(func(t *testing.T, first, second []byte) {
		r, source := InMemory()
		r.memory = append([]store.Record{records[0], records[1], {Data: first}, {Data: second}}, records[2:]...)
		checkWindow(t, source)
	})
}

func FuzzSegment(f *testing.F) {
	const name = "/history/0000000000000000000.seg"
	kept, err := os.ReadFile("testdata/format1" + name)
	require.NoError(f, err)
	f.Add(kept)
	dir := f.TempDir()
	require.NoError(f, os.Mkdir(dir+"/history", 0o700))
	f.Fuzz(func(t *testing.T, segment []byte) {
		require.NoError(t, os.WriteFile(dir+name, segment, 0o600))
		checkWindow(t, OnDisk(dir))
	})
}
