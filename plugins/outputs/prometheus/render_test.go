package prometheus

import (
	"compress/gzip"
	"fmt"
	"io"
	"log/slog"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rdmastat/rdmastat/pkg/metric"
)

const protobuf = "application/vnd.google.protobuf;proto=io.prometheus.client.MetricFamily;encoding="

func requestWith(header, value string) *http.Request {
	r := httptest.NewRequest(http.MethodGet, "/metrics", nil)
	r.Header.Set(header, value)
	return r
}

func latest(batch metric.Batch) *atomic.Pointer[poll] {
	var p atomic.Pointer[poll]
	p.Store(&poll{batch: batch})
	return &p
}

type constants []prometheus.Metric

func (constants) Describe(chan<- *prometheus.Desc) {}

func (c constants) Collect(out chan<- prometheus.Metric) {
	for _, m := range c {
		out <- m
	}
}

// randomPoll returns a batch and the same series as client_golang's own. Some fields are standing,
// under the tags of a fresh point.
func randomPoll(random *rand.Rand) (metric.Batch, constants) {
	batch := metric.Batch{Time: time.Unix(random.Int64N(1<<31), 0)}
	var want constants
	expect := func(name, help string, kind prometheus.ValueType, labels prometheus.Labels, value int64) {
		desc := prometheus.NewDesc(name, help, nil, labels)
		want = append(want, prometheus.MustNewConstMetric(desc, kind, float64(value)))
	}
	expect(pollTime.name, "When the poll that is served began, in Unix time.", prometheus.GaugeValue, nil, batch.Time.Unix())
	for _, device := range random.Perm(random.IntN(768)) {
		tags, labels := fmt.Sprint("device=d", device), prometheus.Labels{"device": fmt.Sprint("d", device)}
		if random.IntN(2) == 0 {
			tags, labels["port"] = tags+" port=1", "1"
		}
		name, kind, suffix, valueType := "g", metric.Gauge, "", prometheus.GaugeValue
		if random.IntN(2) == 0 {
			name, kind, suffix, valueType = "c", metric.Counter, "_total", prometheus.CounterValue
		}
		points := [2]metric.Point{point(name, kind, tags), point(name, kind, tags)}
		for _, field := range random.Perm(random.IntN(6)) {
			p, key, value := &points[random.IntN(2)], fmt.Sprint("f", field), random.Int64N(1000)
			p.Fields = append(p.Fields, metric.Int(key, value))
			expect(name+"_"+key+suffix, "A value of "+name+", under the name and in the unit that the driver gives it.",
				valueType, labels, value)
		}
		batch.Points, batch.Standing = append(batch.Points, points[0]), append(batch.Standing, points[1])
	}
	return batch, want
}

func TestPagesEqualThoseOfARegistry(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 6))
	var log logBuffer
	pages := newRenderer(slog.New(slog.NewTextHandler(&log, nil)))
	for range 6 {
		batch, series := randomPoll(random)
		registry, poll := prometheus.NewRegistry(), latest(batch)
		registry.MustRegister(series)
		want := httptest.NewRecorder()
		promhttp.HandlerFor(registry, promhttp.HandlerOpts{}).ServeHTTP(want, requestWith("Accept", ""))
		for _, accept := range []string{"", protobuf + "delimited", "application/openmetrics-text;version=1.0.0"} {
			r, got := requestWith("Accept", accept), httptest.NewRecorder()
			require.NoError(t, pages.page(r, poll).send(got, r))
			require.Contains(t, want.Header().Get("Content-Type"), got.Header().Get("Content-Type"))
			require.Equal(t, familiesOf(want.Body.String()), familiesOf(got.Body.String()))
		}
	}
	assert.Empty(t, log.String())
}

// familiesOf returns the lines of each family of a page, in an order that is not the page's.
func familiesOf(page string) (families []string) {
	for family := range strings.SplitSeq("\n"+strings.TrimSuffix(page, "\n"), "\n# HELP ") {
		families = append(families, strings.Join(slices.Sorted(strings.SplitSeq(family, "\n")), "\n"))
	}
	slices.Sort(families)
	return families
}

func TestAPageKeepsNothingStale(t *testing.T) {
	random := rand.New(rand.NewPCG(2, 6))
	var log logBuffer
	kept := newRenderer(slog.New(slog.NewTextHandler(&log, nil)))
	// There is so little to choose from that a poll often differs from the last in one way, or in none.
	for range 500 {
		var batch metric.Batch
		for i := range random.IntN(3) {
			kind := []metric.Kind{metric.Gauge, metric.Counter}[random.IntN(2)]
			value := metric.Int([]string{"n", "n_total"}[random.IntN(2)], random.Int64N(2))
			batch.Points = append(batch.Points, point(fmt.Sprint("m", i), kind, fmt.Sprint("port=", random.IntN(2)), value))
		}
		fresh := newRenderer(slog.New(slog.DiscardHandler))
		want := string(fresh.render(batch, false).body)
		for range []int{1, 1, 1, stillScrapes + 1}[random.IntN(4)] {
			if random.IntN(4) == 0 {
				require.Equal(t, want, string(kept.render(batch, false).body))
				continue
			}
			var got strings.Builder
			require.NoError(t, kept.render(batch, true).inflate(&got))
			require.Equal(t, familiesOf(want), familiesOf(got.String()))
		}
	}
	assert.Empty(t, log.String())
}

func TestCompression(t *testing.T) {
	pages, poll := newRenderer(slog.New(slog.DiscardHandler)), latest(metric.Batch{})
	for offer, want := range map[string]string{
		"gzip": "gzip", "deflate, GZip, br": "gzip", "zstd,gzip ; q=0.5": "gzip",
		"": "", "identity": "", "br": "", "gzip;q=0": "", "gzip;q=0.000, br": "", "gzip;q=x": "",
	} {
		response, r := httptest.NewRecorder(), requestWith("Accept-Encoding", offer)
		require.NoError(t, pages.page(r, poll).send(response, r))
		require.Equal(t, want, response.Header().Get("Content-Encoding"), offer)
		var body io.Reader = response.Body
		var err error
		if want == "gzip" {
			body, err = gzip.NewReader(body)
			require.NoError(t, err)
		}
		text, err := io.ReadAll(body)
		require.NoError(t, err)
		assert.True(t, strings.HasPrefix(string(text), "# HELP rdma_poll_timestamp_seconds"), offer)
	}
}

func TestScrapesOfOnePollShareAPage(t *testing.T) {
	pages, r, poll := newRenderer(slog.New(slog.DiscardHandler)), requestWith("Accept", ""), latest(metric.Batch{})
	first := pages.page(r, poll)
	assert.Same(t, first, pages.page(r, poll))
	assert.NotSame(t, first, pages.page(r, latest(metric.Batch{})))
}

func TestALargePageIsHeldCompressed(t *testing.T) {
	var batch metric.Batch
	for i := range maxPlainSeries {
		batch.Points = append(batch.Points, point("m", metric.Gauge, fmt.Sprint("i=", i), metric.Int("n", 1)))
	}
	response, r := httptest.NewRecorder(), requestWith("Accept-Encoding", "identity")
	p := newRenderer(slog.New(slog.DiscardHandler)).page(r, latest(batch))
	require.NoError(t, p.send(response, r))
	assert.Equal(t, maxPlainSeries, strings.Count(response.Body.String(), "\nm_n{"))
	assert.Less(t, len(p.body), response.Body.Len()/2)
}

func TestOwnersThatHaveGoneLeaveNothing(t *testing.T) {
	c := newCatalog()
	for pid := range 100 {
		owner := point("m", metric.Gauge, fmt.Sprint("pid=", pid), metric.Int(fmt.Sprint("n", pid), 1))
		_, err := c.arrange(metric.Batch{Points: []metric.Point{owner}})
		require.NoError(t, err)
	}
	// The last owner's, and those of the poll's time.
	assert.Len(t, c.labeler.sets.entries, 2)
	assert.Len(t, c.namings.entries, 1)
	assert.Len(t, c.byName.entries, 2)
}

func TestASteadyScrapeAllocatesNothingForASeries(t *testing.T) {
	batch, series := randomPoll(rand.New(rand.NewPCG(1, 6)))
	require.Greater(t, len(series), 256)
	c, text := newCatalog(), new(textWriter)
	assert.Zero(t, testing.AllocsPerRun(3, func() {
		families, _ := c.arrange(batch)
		text.write(io.Discard, families)
	}))
}
