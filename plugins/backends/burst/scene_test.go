package burst_test

import (
	"path"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rdmastat/rdmastat/internal/monitor"
	"github.com/rdmastat/rdmastat/internal/testing/fakehost"
	"github.com/rdmastat/rdmastat/internal/testing/polltest"
	"github.com/rdmastat/rdmastat/pkg/kernel"
)

const (
	on = "backends = ['nldev', 'sysfs', 'burst']\nrates = true\n"
	ms = time.Millisecond
	// lineRate is the 400 Gb/s of a staged mlx5 port, in bytes.
	lineRate   = 50e9
	packetSize = 4000
)

// traffic says how many bytes a port has sent by some time.
type traffic func(time.Duration) float64

func steady(share float64) traffic {
	return func(at time.Duration) float64 { return share * lineRate * at.Seconds() }
}

// training sends at line rate for 50 ms in each second, off the beat of the polls and of the samples.
func training(at time.Duration) float64 {
	return lineRate * (at.Truncate(time.Second)/20 + min(max(at%time.Second-333*ms, 0), 50*ms)).Seconds()
}

// writtenEvery is the traffic as a firmware shows it that updates its counters only so often.
func (f traffic) writtenEvery(step time.Duration) traffic {
	return func(at time.Duration) float64 { return f(at.Truncate(step)) }
}

// scene is a host on the test's own clock, whose mlx5 ports all send the same traffic.
type scene struct {
	*fakehost.Host
	t       *testing.T
	began   time.Time
	traffic traffic

	mu sync.Mutex
	// delays says how long a read of a traffic counter takes before its value is taken, and after.
	delays func(file string) (before, after time.Duration)
	spent  time.Duration
	open   map[*trafficFile]bool
}

func stage(t *testing.T, sent traffic, test func(*testing.T, *scene)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		s := &scene{Host: fakehost.New(t.TempDir()), t: t, began: time.Now(), traffic: sent, open: map[*trafficFile]bool{}}
		s.takes(20 * time.Microsecond)
		t.Cleanup(func() { time.Sleep(time.Minute) }) // for the reads under way to end
		test(t, s)
	})
}

func (s *scene) delay(f func(file string) (before, after time.Duration)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.delays = f
}

func (s *scene) takes(d time.Duration) {
	s.delay(func(string) (before, after time.Duration) { return d / 2, d / 2 })
}

// busy returns the time spent in reads of traffic counters since it was last called.
func (s *scene) busy() (spent time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	spent, s.spent = s.spent, 0
	return spent
}

func (s *scene) openFiles() int {
	synctest.Wait()
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.open)
}

func (s *scene) Uptime() time.Duration { return time.Since(s.began) }

func (s *scene) Keep(file string) kernel.File {
	name := path.Base(file)
	if !strings.HasPrefix(name, "port_") || !strings.HasSuffix(name, "_data") && !strings.HasSuffix(name, "_packets") {
		return s.Host.Keep(file)
	}
	return &trafficFile{s.Host.Keep(file), s, file}
}

type trafficFile struct {
	kernel.File
	scene *scene
	path  string
}

func (f *trafficFile) Read(buf []byte) ([]byte, error) {
	s := f.scene
	s.mu.Lock()
	before, after := s.delays(f.path)
	s.spent, s.open[f] = s.spent+before+after, true
	s.mu.Unlock()
	time.Sleep(before)
	defer time.Sleep(after)

	content, err := f.File.Read(buf)
	if unit := map[string]float64{"port_xmit_data": 4, "port_xmit_packets": packetSize}[path.Base(f.path)]; unit != 0 && err == nil {
		return strconv.AppendUint(buf[:0], uint64(s.traffic(s.Uptime())/unit), 10), nil
	}
	return content, err
}

func (f *trafficFile) Close() {
	f.File.Close()
	f.scene.mu.Lock()
	defer f.scene.mu.Unlock()
	delete(f.scene.open, f)
}

// watcher is a collector that has made its first poll.
type watcher struct {
	*polltest.Poller
	first polltest.Poll
}

func (s *scene) watch(config string) watcher {
	p := polltest.NewWith(s.t, monitor.Options{Host: s}, config)
	return watcher{p, p.Next()}
}

func (w watcher) after(d time.Duration) polltest.Poll {
	time.Sleep(d)
	return w.Next()
}

// callsDuring returns what the host is asked while nothing polls.
func (s *scene) callsDuring(d time.Duration) map[string]int {
	synctest.Wait()
	s.Calls()
	time.Sleep(d)
	calls := map[string]int{}
	for _, call := range s.Calls() {
		calls[strings.Replace(call, "/sys/class/infiniband/", "", 1)]++
	}
	return calls
}

// gaps are the backend's problems, as doctor words them.
func gaps(poll polltest.Poll) (texts []string) {
	for _, p := range poll.Problems {
		if p.Backend == "burst" {
			texts = append(texts, p.Gap().What)
		}
	}
	return texts
}
