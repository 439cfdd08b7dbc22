//go:build linux

package fleet

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"math"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"github.com/rdmastat/rdmastat/internal/agent/config"
	"github.com/rdmastat/rdmastat/internal/host/recording"
	"github.com/rdmastat/rdmastat/internal/monitor"
	"github.com/rdmastat/rdmastat/internal/outputs/registry"
	"github.com/rdmastat/rdmastat/plugins/outputs"
	_ "github.com/rdmastat/rdmastat/plugins/outputs/all" // for the configuration
)

const pollTime = "rdma_poll_timestamp_seconds"

// stale is the value with which Prometheus ends a series that a scrape no longer has.
var stale = math.Float64frombits(0x7ff0000000000002)

type series struct {
	name    string
	labels  map[string]string
	samples []sample
}

type sample struct {
	time  time.Time
	value float64
}

// scrape returns what a Prometheus would hold that had scraped a host after each poll.
func scrape(ctx context.Context, host, configPath, recordingPath, listen string) ([]*series, error) {
	pages, err := fetchPages(ctx, configPath, recordingPath, listen, pollsOf(host))
	if err != nil {
		return nil, err
	}
	_, stuck := planted(host, StuckCollector)
	all := map[string]*series{}
	for poll := range polls {
		page := "up 0\n"
		if poll < len(pages) || stuck {
			page = "up 1\n" + pages[min(poll, len(pages)-1)]
		}
		if err := ingest(all, page, Begin.Add(time.Duration(poll)*Step)); err != nil {
			return nil, err
		}
	}
	for _, s := range all {
		s.labels["job"], s.labels["instance"] = Job, host+":19879"
	}
	return slices.Collect(maps.Values(all)), nil
}

func fetchPages(ctx context.Context, configPath, recordingPath, listen string, count int) ([]string, error) {
	cfg, err := config.Load(configPath)
	if err != nil {
		return nil, err
	}
	player, err := recording.Open(recordingPath)
	if err != nil {
		return nil, err
	}
	defer player.Close()
	m, err := cfg.NewMonitor(monitor.Options{Host: player})
	if err != nil {
		return nil, err
	}
	defer m.Close()
	output, err := registry.Make[outputs.Output]("prometheus", map[string]any{"listen": listen}, slog.New(slog.DiscardHandler))
	if err != nil {
		return nil, err
	}
	if err := output.Open(); err != nil {
		return nil, err
	}
	defer output.Close(ctx)

	client := &http.Client{Transport: &http.Transport{DisableCompression: true}}
	defer client.CloseIdleConnections()
	var pages []string
	for range count {
		frame, err := m.Poll(ctx, time.Minute)
		if err != nil {
			return nil, err
		}
		batch, _ := m.Points(frame)
		if err := output.Write(batch); err != nil {
			return nil, err
		}
		response, err := client.Get("http://" + listen + "/metrics")
		if err != nil {
			return nil, err
		}
		page, err := read(response)
		if err != nil {
			return nil, err
		}
		pages = append(pages, string(page))
	}
	return pages, nil
}

// ingest adds a page to the series, which are kept by the text before their value.
func ingest(all map[string]*series, page string, now time.Time) error {
	for line := range strings.Lines(page) {
		if strings.HasPrefix(line, "#") {
			continue
		}
		space := strings.LastIndexByte(line, ' ')
		key := line[:space]
		value, err := strconv.ParseFloat(strings.TrimSpace(line[space:]), 64)
		if err == nil && all[key] == nil {
			all[key], err = parseSeries(line)
		}
		if err != nil {
			return fmt.Errorf("%q: %w", line, err)
		}
		all[key].samples = append(all[key].samples, sample{now, value})
	}
	for _, s := range all {
		if last := s.samples[len(s.samples)-1]; last.time.Before(now) && !math.IsNaN(last.value) {
			s.samples = append(s.samples, sample{now, stale})
		}
	}
	return nil
}

func parseSeries(line string) (*series, error) {
	parser := expfmt.NewTextParser(model.LegacyValidation)
	families, err := parser.TextToMetricFamilies(strings.NewReader(line))
	s := &series{labels: map[string]string{}}
	for name, family := range families {
		s.name, s.labels[model.MetricNameLabel] = name, name
		for _, label := range family.GetMetric()[0].GetLabel() {
			s.labels[label.GetName()] = label.GetValue()
		}
	}
	return s, err
}
