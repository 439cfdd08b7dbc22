// Package polltest runs a real monitor on a staged host, for tests.
package polltest

import (
	"bytes"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/BurntSushi/toml"
	"github.com/stretchr/testify/require"

	"github.com/rdmastat/rdmastat/internal/health"
	"github.com/rdmastat/rdmastat/internal/monitor"
	"github.com/rdmastat/rdmastat/internal/node"
	"github.com/rdmastat/rdmastat/internal/option"
	"github.com/rdmastat/rdmastat/internal/serializers/influx"
	"github.com/rdmastat/rdmastat/pkg/kernel"
	"github.com/rdmastat/rdmastat/pkg/metric"
	_ "github.com/rdmastat/rdmastat/plugins/backends/all" // what users get
)

// Config decodes the body of an [[inputs.rdmastat]] table.
func Config(body string) (monitor.Config, error) {
	cfg := monitor.DefaultConfig()
	var table map[string]any
	if _, err := toml.Decode(body, &table); err != nil {
		return cfg, err
	}
	return cfg, option.Decode(table, &cfg)
}

// Poller is a monitor that ends with the test.
type Poller struct {
	*monitor.Monitor
	t   testing.TB
	log bytes.Buffer
}

// New makes a monitor from the body of its table.
func New(t testing.TB, host kernel.Host, body string) *Poller {
	t.Helper()
	return NewWith(t, monitor.Options{Host: host}, body)
}

// NewWith is like New, with further options.
func NewWith(t testing.TB, opts monitor.Options, body string) *Poller {
	t.Helper()
	cfg, err := Config(body)
	require.NoError(t, err)
	p := &Poller{t: t}
	opts.Log = slog.New(slog.NewTextHandler(&p.log, nil))
	p.Monitor, err = monitor.New(cfg, opts)
	require.NoError(t, err)
	t.Cleanup(func() { _ = p.Close() })
	return p
}

// NewJudged is like NewWith, with the verdicts of a daemon that has no state file.
func NewJudged(t testing.TB, opts monitor.Options, verdicts health.Config, body string) *Poller {
	t.Helper()
	cfg, err := Config(body)
	require.NoError(t, err)
	opts.Health, err = health.NewDaemonEngine(verdicts, cfg.HealthInput(), true, nil)
	require.NoError(t, err)
	return NewWith(t, opts, body)
}

// Log returns the lines logged so far, from level Info up.
func (p *Poller) Log() []string { return slices.Collect(strings.Lines(p.log.String())) }

// Next polls, waits for the dumps, and checks what holds for every poll.
func (p *Poller) Next() Poll {
	p.t.Helper()
	return p.NextWithin(time.Hour)
}

// NextWithin is like Next, and waits only so long for the dumps.
func (p *Poller) NextWithin(patience time.Duration) Poll {
	p.t.Helper()
	frame, err := p.Poll(p.t.Context(), patience)
	require.NoError(p.t, err)
	batch, problems := p.Points(frame)
	check(p.t, batch.Points)
	return Poll{batch, frame, append(frame.AllProblems(), problems...), p.t}
}

func check(t testing.TB, points []metric.Point) {
	t.Helper()
	_, err := influx.Append(nil, points)
	require.NoError(t, err)
	series := map[string]bool{}
	for _, point := range points {
		id := fmt.Sprint(point.Name, point.Tags)
		require.False(t, series[id], "two points of %s", id)
		series[id] = true
		keys := map[string]bool{"time": true}
		for _, tag := range point.Tags {
			keys[tag.Key] = true
		}
		for _, f := range point.Fields {
			if keys[f.Key] {
				require.Failf(t, "repeated key", "%s has %q twice", id, f.Key)
			}
			keys[f.Key] = true
		}
	}
}

// Poll is a result that tests can query. A selector is a measurement followed by key=value for
// some of its tags, such as "rdma_port device=mlx5_0 port=1"; "port=" asks for no port.
type Poll struct {
	metric.Batch
	Frame    *node.Frame
	Problems []node.Problem
	t        testing.TB
}

// Failed is that of the frame.
func (p Poll) Failed() bool { return p.Frame.Failed() }

// Fields holds a point's values as int, float64 and string, the types of Go's constants.
type Fields = map[string]any

// All returns the points that a selector picks.
func (p Poll) All(selector string) (points []metric.Point) {
	words := strings.Fields(selector)
	for _, point := range p.Points {
		if (words[0] == "*" || point.Name == words[0]) && !slices.ContainsFunc(words[1:], func(word string) bool {
			key, value, _ := strings.Cut(word, "=")
			return point.Tag(key) != value
		}) {
			points = append(points, point)
		}
	}
	return points
}

// Readings is like All, without rdma_load, which tells of the collector's own past.
func (p Poll) Readings(selector string) []metric.Point {
	return slices.DeleteFunc(p.All(selector), func(point metric.Point) bool { return point.Name == "rdma_load" })
}

func (p Poll) one(selector string) metric.Point {
	p.t.Helper()
	points := p.All(selector)
	require.Len(p.t, points, 1, "points of %s; problems: %v", selector, p.Problems)
	return points[0]
}

// Fields returns the fields of the one point that a selector picks.
func (p Poll) Fields(selector string) Fields {
	p.t.Helper()
	fields := Fields{}
	for _, f := range p.one(selector).Fields {
		fields[f.Key] = f.Value()
		if f.Type() == metric.IntType {
			fields[f.Key] = int(f.Int())
		}
	}
	return fields
}

// Tags returns the tags of the one point that a selector picks.
func (p Poll) Tags(selector string) map[string]string {
	p.t.Helper()
	tags := map[string]string{}
	for _, tag := range p.one(selector).Tags {
		tags[tag.Key] = tag.Value
	}
	return tags
}

// Matching returns the texts that hold all the parts.
func Matching(texts []string, parts ...string) []string {
	return slices.DeleteFunc(slices.Clone(texts), func(text string) bool {
		return slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(text, part) })
	})
}

// Fail returns an interceptor that fails the calls that hold part.
func Fail(part string, err error) func(string) error {
	return func(call string) error {
		if strings.Contains(call, part) {
			return err
		}
		return nil
	}
}

// Hang returns an interceptor that blocks the calls that hold part, until release or the test's end.
func Hang(t testing.TB, part string) (intercept func(string) error, release func()) {
	released := make(chan struct{})
	release = sync.OnceFunc(func() { close(released) })
	t.Cleanup(release)
	return func(call string) error {
		if strings.Contains(call, part) {
			<-released
		}
		return nil
	}, release
}
