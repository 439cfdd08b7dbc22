// Package delta has the one rule that turns a counter's readings into deltas and rates.
//
// Counters are cleared, wrap, and read as 0 when a driver's command fails. So a fall is not believed
// at once: a counter that comes back to where it was has counted nothing.
package delta

import (
	"math"
	"time"
)

const (
	// doubtFor is how long a counter must read as 0 until that is taken for its value.
	doubtFor = time.Minute
	// lag is by how much a reading may be older than its time. Some cards write their counters each second.
	lag = 2 * time.Second
)

// When encloses the time of a reading, on a clock that never steps.
type When struct {
	Began, Ended time.Duration
	// Vague says that the time is too uncertain for a rate.
	Vague bool
}

// At is the When of a reading that took no time.
func At(uptime time.Duration) When { return When{Began: uptime, Ended: uptime} }

// Step is what a counter did between two readings.
type Step struct {
	// Delta is how much it counted. It is 0 unless Known.
	Delta int64
	Known bool
	// Reset says that it was cleared or has wrapped, so that it may have counted more than Delta.
	Reset bool
	// Doubtful says that the value may be no reading at all. A later Delta covers this interval too.
	Doubtful bool

	// PerSecond is its rate, if HasRate.
	HasRate   bool
	PerSecond float64
}

// Tracker follows one counter. The zero value has not read it yet. Its JSON is part of the health state file.
type Tracker struct {
	// Started says that Value and Read are those of a reading.
	Started bool          `json:"baseline,omitempty"`
	Value   int64         `json:"value"`
	Read    time.Duration `json:"read"`
	// Before is set while the counter may yet come back from a fall or a leap.
	Before *Before `json:"before,omitempty"`

	anchor anchor
}

// Before is the last reading that was believed. It never changes.
type Before struct {
	Value int64         `json:"value"`
	Read  time.Duration `json:"read"`
	// Left is the time of the reading that followed it.
	Left time.Duration `json:"left"`

	anchor anchor
}

// anchor is the last reading whose time is known, if the counter has not fallen since.
type anchor struct {
	value        int64
	began, ended time.Duration
	set          bool
}

// Advance takes the next reading. most is the highest rate per second that the counter can have, or 0.
func (t *Tracker) Advance(value int64, now When, most float64) Step {
	step, from := t.step(value, now.Ended, most)
	t.Started, t.Value, t.Read, t.anchor = true, value, now.Ended, from
	if !now.Vague {
		t.anchor = anchor{value, now.Began, now.Ended, true}
		step.PerSecond, step.HasRate = rate(from, t.anchor)
	}
	return step
}

// step also returns the reading from which a rate can be taken, if there is one.
func (t *Tracker) step(value int64, now time.Duration, most float64) (Step, anchor) {
	possible := func(delta int64, since time.Duration) bool {
		return most == 0 || float64(delta) <= most*(now-since+lag).Seconds()
	}
	switch before := t.Before; {
	case !t.Started:
		t.Before = nil
		return Step{}, anchor{}
	case t.isBack(value) && possible(value-before.Value, before.Read):
		t.Before = nil
		return Step{Delta: value - before.Value, Known: true}, before.anchor
	case before != nil && value == t.Value && now-before.Left <= doubtFor:
		return Step{Doubtful: true}, anchor{}
	case value >= t.Value && possible(value-t.Value, t.Read):
		if value > t.Value {
			t.Before = nil // it goes on from the new value, so that was no failed read
		}
		confirms := before != nil && t.Read-before.Left <= doubtFor
		return Step{Delta: value - t.Value, Known: true, Reset: confirms}, t.anchor
	case value > 0 && value < t.Value-t.Value/10 && possible(value, t.Read):
		t.Before = nil
		return Step{Delta: value, Known: true, Reset: true}, anchor{}
	case before == nil || t.Value > 0 && t.Read-before.Left > doubtFor || before.Value < t.Value && t.Value < value:
		// It is 0, has slipped back a little, or has leapt further than it could have counted.
		t.Before = &Before{Value: t.Value, Read: t.Read, Left: now, anchor: t.anchor}
	}
	return Step{Doubtful: true}, anchor{}
}

// isBack reports whether a value continues the one before a fall or a leap.
func (t *Tracker) isBack(value int64) bool {
	switch before := t.Before; {
	case before == nil || value < before.Value:
		return false
	case t.Value > before.Value:
		return value < t.Value
	case t.Read-before.Left <= doubtFor:
		return true
	default:
		// After a long time at 0 it was most likely cleared, unless that is too much of a coincidence.
		return before.Value > 2 && value-before.Value <= before.Value/2
	}
}

// rate is not known where one reading took so much longer than the other that their distance is unclear.
func rate(from, to anchor) (perSecond float64, known bool) {
	elapsed := (to.began - from.began + to.ended - from.ended) / 2
	blur := (to.ended - to.began - (from.ended - from.began)).Abs()
	if !from.set || elapsed <= 0 || blur > max(elapsed/4, 100*time.Millisecond) {
		return 0, false
	}
	return float64(to.value-from.value) / elapsed.Seconds(), true
}

// Add sums two deltas, and stops at the highest number.
func Add(a, b int64) int64 { return a + min(b, math.MaxInt64-a) }
