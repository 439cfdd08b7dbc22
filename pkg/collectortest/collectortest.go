// Package collectortest tests a backend on a staged host, through a real collector.
package collectortest

import (
	"strings"
	"testing"
	"time"

	"github.com/BurntSushi/toml"

	"github.com/rdmastat/rdmastat/internal/monitor"
	"github.com/rdmastat/rdmastat/internal/node"
	"github.com/rdmastat/rdmastat/internal/option"
	"github.com/rdmastat/rdmastat/internal/testing/fakehost"
	"github.com/rdmastat/rdmastat/pkg/metric"
)

// Host is a staged host named "node1", which ends with its test. Its files are a real tree, and
// its clocks move only with Advance. Paths are those of the host, such as /sys/class/infiniband.
type Host struct {
	t    testing.TB
	host *fakehost.Host
}

// NewHost returns a host without devices.
func NewHost(t testing.TB) *Host { return &Host{t, fakehost.New(t.TempDir())} }

// AddDevice stages a ConnectX-7 with one active InfiniBand port and all counters at 0, and returns
// its directory.
func (h *Host) AddDevice(name string) (path string) {
	return strings.TrimSuffix(h.host.Add(name, fakehost.MLX5()).Path(""), "/")
}

// WriteFile sets a file, adding a newline as sysfs does.
func (h *Host) WriteFile(path, content string) { h.host.Write(path, content) }

// Advance moves the clocks.
func (h *Host) Advance(d time.Duration) { h.host.Advance(d) }

// Intercept has f see each access to a file or directory first, to fail it or to block it.
func (h *Host) Intercept(f func(path string) error) {
	h.host.Intercept(func(call string) error {
		if _, path, _ := strings.Cut(call, " "); strings.HasPrefix(path, "/") {
			return f(path)
		}
		return nil
	})
}

// Collector makes a collector from the keys of an [[inputs.rdmastat]] table, such as
//
//	backends = ["acme"]
//	backend.acme.verbose = true
//
// It returns a function that polls, and waits for any surveys. A wrong configuration fails the test.
func (h *Host) Collector(config string) (poll func() *Result) {
	h.t.Helper()
	var table map[string]any
	_, err := toml.Decode(config, &table)
	h.must(err)
	cfg := monitor.DefaultConfig()
	h.must(option.Decode(table, &cfg))
	m, err := monitor.New(cfg, monitor.Options{Host: h.host})
	h.must(err)
	h.t.Cleanup(func() { h.must(m.Close()) })

	return func() *Result {
		h.t.Helper()
		frame, err := m.Poll(h.t.Context(), time.Hour)
		h.must(err)
		batch, problems := m.Points(frame)
		return &Result{batch, append(frame.AllProblems(), problems...)}
	}
}

// Result is the points of one poll, and why any are missing.
type Result struct {
	metric.Batch
	// Problems each have the Device, Port, Subject, Message, Code and Remedy that doctor prints.
	Problems []node.Problem
}

func (h *Host) must(err error) {
	h.t.Helper()
	if err != nil {
		h.t.Fatal(err)
	}
}
