package health_test

import (
	"flag"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rdmastat/rdmastat/internal/health"
	"github.com/rdmastat/rdmastat/internal/node"
)

// fleetInterval is the daemon's default.
const fleetInterval = 10 * time.Second

var (
	fleetSeed = flag.Uint64("fleet.seed", 1, "the seed of the fleet's week")
	fleetIdle = flag.Duration("fleet.idle", 6*time.Hour, "time between polls while nothing happens; 10s leaves out none")
)

// fleetScore is what the engines made of the week.
type fleetScore struct {
	polls    int
	episodes map[string]int
	// foundIn counts the planted faults by the poll that found them. The first with their evidence is 1.
	foundIn map[int]int
	// drained is the time from when a lasting fault was found until it was repaired.
	drained time.Duration
	// The time that healthy hosts spent in each status, and with each check's warning.
	statuses map[health.Status]time.Duration
	warnings map[health.Kind]time.Duration
}

func TestAWeekOfAFleet(t *testing.T) {
	score := &fleetScore{
		episodes: map[string]int{}, foundIn: map[int]int{},
		statuses: map[health.Status]time.Duration{}, warnings: map[health.Kind]time.Duration{},
	}
	// Each fault is planted on both link layers where it can be, with and without expectations.
	for number := range 4 * len(fleetFaults) {
		cfg, linkLayer := health.DefaultConfig(), []string{node.InfiniBand, node.Ethernet}[number%2]
		if number/2%2 == 1 {
			cfg.Expect = []health.Expect{{Name: "rails", Model: "MT4129", Ports: fleetRails, RateGbps: 400, FWVersion: []string{"28.4[13].*"}}}
		}
		w := &fleetWatch{fleetHost: newFleetHost(*fleetSeed, number, linkLayer, score.episodes), t: t, number: number, cfg: cfg, score: score}
		w.planNoise()
		if i := number / 4; fleetFaults[i].only == "" || fleetFaults[i].only == linkLayer {
			w.episode("fault", 1, func() { w.plant(fleetFaults[i]) })
		}
		w.watch()
	}

	var healthy time.Duration
	for _, spent := range score.statuses {
		healthy += spent
	}
	percent := func(spent time.Duration) float64 { return 100 * spent.Hours() / healthy.Hours() }
	t.Logf("%d polls; %v; found in poll %v", score.polls, score.episodes, score.foundIn)
	t.Logf("CRITICAL throughout the %.0f hours of lasting faults", score.drained.Hours())
	t.Logf("of %.0f healthy hours: WARNING %.3f%%, UNKNOWN %.2f%%",
		healthy.Hours(), percent(score.statuses[health.Warning]), percent(score.statuses[health.Unknown]))
	for check, spent := range score.warnings {
		t.Logf("WARNING %s: %.3f%%", check, percent(spent))
		assert.Contains(t, []health.Kind{health.QPs, "answer"}, check)
	}
	assert.Equal(t, score.episodes["fault"], score.foundIn[1]+score.foundIn[2])
	assert.Less(t, percent(score.statuses[health.Warning]), 0.1)
	assert.Positive(t, score.drained)
}

// fleetWatch is one host under its daemon, with the truth about it.
type fleetWatch struct {
	*fleetHost
	t      *testing.T
	number int
	cfg    health.Config
	engine *health.Engine
	score  *fleetScore

	// fault is on the card, has wholly happened, and is not found yet. polls counts those with its evidence.
	fault *fleetFault
	card  *fleetCard
	polls int
	// drainedFor names a lasting fault that has been found, and is not repaired.
	drainedFor string
	// sickUntil is when a repaired fault has left the memory.
	sickUntil time.Duration
}

func (w *fleetWatch) plant(fault fleetFault) {
	c, repaired := w.anyRail(), 45*time.Minute
	if fault.lasts {
		repaired += 72 * time.Hour // with all the noise of those days
	}
	w.sickUntil = w.now + repaired + time.Duration(w.cfg.Memory)
	w.in(fault.plant(w.fleetHost, c), func() { w.fault, w.card = &fault, c })
	w.in(repaired, func() {
		w.drainedFor = ""
		for _, c := range w.rails {
			if c.registration == 0 {
				w.register(c)
			}
			c.condition, c.state = w.soundCondition(), node.StateActive
			c.counters[linkDowns].value %= 255
		}
	})
}

// watch makes the polls just before and after each event, all while a fault is not found, and few others.
func (w *fleetWatch) watch() {
	var status health.Status
	for next := time.Duration(0); next < fleetWeek && !w.t.Failed(); {
		w.runUntil(next)
		var report health.Report
		if w.running {
			report = w.judge()
		}
		wait, healthy := *fleetIdle, w.running && w.now >= w.sickUntil && w.takenOut == 0
		switch {
		case w.fault != nil || report.Status != status:
			wait = 0
		case healthy && report.Status != health.OK:
			wait = min(wait, 5*time.Minute) // to time it
		}
		wait = max(fleetInterval, min(wait, (w.events[0].at-w.now-1).Truncate(fleetInterval)))
		if healthy {
			w.scoreHealthy(report, wait)
		}
		if !w.running && w.now < w.sickUntil {
			w.sickUntil += wait // a link that is off is not quiet
		}
		if w.running && w.drainedFor != "" {
			w.score.drained += wait
			assert.Equal(w.t, health.Critical, report.Status, "host %d at %v still has %s: %v", w.number, w.now, w.drainedFor, report.Findings)
		}
		status, next = report.Status, w.now+wait
	}
}

func (w *fleetWatch) judge() health.Report {
	if w.isNew {
		engine, err := health.New(w.cfg, health.Options{})
		require.NoError(w.t, err)
		engine.Inherit(w.engine)
		w.engine, w.isNew = engine, false
	}
	report := judge(w.engine, w.poll())
	w.score.polls++
	if w.fault != nil {
		w.scoreFault(report)
	}
	return report
}

func (w *fleetWatch) scoreFault(report health.Report) {
	if w.fault.slow && w.polls == 0 && w.card.slowRead != w.now {
		return
	}
	w.polls++
	found := slices.ContainsFunc(report.Findings, func(f health.Finding) bool {
		onCard := f.Device == w.card.Name || f.Device == "" && strings.Contains(f.Message, w.card.PCIAddress)
		return onCard && (f.Status == w.fault.status || f.Status == health.Critical) && strings.Contains(f.Message, w.fault.words)
	})
	if found {
		w.score.foundIn[w.polls]++
		if w.fault.lasts {
			w.drainedFor = w.fault.name
		}
		w.fault = nil
	} else if w.polls == 2 {
		w.t.Errorf("host %d at %v: %s on %s was not found in %v", w.number, w.now, w.fault.name, w.card.Name, report.Findings)
	}
}

func (w *fleetWatch) scoreHealthy(report health.Report, spent time.Duration) {
	booting := w.now-w.booted < time.Duration(w.cfg.BootGrace)
	if report.Status == health.Critical || report.Status == health.Unknown && !booting {
		w.t.Errorf("host %d at %v is healthy, and has %v", w.number, w.now, report.Findings)
	}
	w.score.statuses[report.Status] += spent
	var checks []health.Kind
	for _, f := range report.Findings {
		if f.Status == health.Warning && !slices.Contains(checks, f.Check) {
			checks = append(checks, f.Check)
			w.score.warnings[f.Check] += spent
		}
	}
}
