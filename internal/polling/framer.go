package polling

import "time"

// Framer is what a host adds if it works poll by poll, as one that saves or replays answers does.
// Only the goroutine that polls calls it. A host that wraps another passes the calls on to
// [FramerOf] that one.
type Framer interface {
	// Needs never changes.
	Needs() Needs
	// BeginPoll returns the clocks at the start of a poll, or [io.EOF] if there are no more polls.
	BeginPoll() (now time.Time, uptime time.Duration, err error)

	// The Settle methods take what the collector measured, and return what it is to go by.
	// A replay does not wait, so it knows better than the clock what was late.

	SettleDevice(device string, measured DeviceTiming) DeviceTiming
	// SettleBackend is also called with "", for the listing of the devices.
	SettleBackend(backend string, measured BackendTiming) BackendTiming
	// SettleSurvey is about one of a backend's slow readings, or with "" about its survey.
	SettleSurvey(device, backend, reading string, measuredLate bool) (late bool)

	// EndPoll is not called for a poll that was cancelled.
	EndPoll() error
}

// Needs is how a host wants to be read. The zero value suits a live one.
type Needs struct {
	// Everything asks, in each poll, for all that any option could need, with nothing kept from
	// an earlier poll.
	Everything bool
	// WholeSurveys asks that a slow reading end within the poll that began it.
	WholeSurveys bool
	// NoDeadlines says that the time which a call takes means nothing.
	NoDeadlines bool
}

// DeviceTiming is the timing of one device's reading.
type DeviceTiming struct {
	// Began and Ended enclose the reading of the counters, in uptime. Both are 0 if it did not end.
	Began, Ended time.Duration
	// Late says that the device did not answer in time, and LateIn which backend was waiting.
	Late   bool
	LateIn string
}

// BackendTiming is the timing of one backend in one poll.
type BackendTiming struct {
	Took time.Duration
	// Late says that its reading of the host did not end in time.
	Late bool
}

// Clocks are those of a kernel.Host.
type Clocks interface {
	Now() time.Time
	Uptime() time.Duration
}

// FramerOf returns the host's own Framer, or else one that goes by its clocks and changes nothing.
func FramerOf(h Clocks) Framer {
	if f, ok := h.(Framer); ok {
		return f
	}
	return clockFramer{h}
}

type clockFramer struct{ host Clocks }

func (clockFramer) Needs() Needs { return Needs{} }

func (f clockFramer) BeginPoll() (time.Time, time.Duration, error) {
	return f.host.Now(), f.host.Uptime(), nil
}

func (clockFramer) SettleDevice(_ string, t DeviceTiming) DeviceTiming    { return t }
func (clockFramer) SettleBackend(_ string, t BackendTiming) BackendTiming { return t }
func (clockFramer) SettleSurvey(_, _, _ string, late bool) bool           { return late }
func (clockFramer) EndPoll() error                                        { return nil }
