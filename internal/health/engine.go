package health

import (
	"cmp"
	"errors"
	"io/fs"
	"log/slog"
	"slices"
	"time"

	"github.com/rdmastat/rdmastat/internal/guard"
	"github.com/rdmastat/rdmastat/internal/host/text"
	"github.com/rdmastat/rdmastat/internal/node"
	"github.com/rdmastat/rdmastat/internal/option"
	"github.com/rdmastat/rdmastat/internal/store"
)

// Input is what an engine must know of how the host is read, to say what that keeps out of sight.
type Input struct {
	DeviceInclude, DeviceExclude []string
	FiltersCounters              bool
	Timeout                      time.Duration
	HostSys                      string
}

// Options are what the program around an engine decides.
type Options struct {
	Input Input
	// Check is for one who asks whether the host is fit now, and will not look again. Such an engine
	// gives notes, makes no allowance for a boot or for a single bad poll, and holds all that it has
	// seen against the host.
	Check bool
	// ReadOnly never writes the state file.
	ReadOnly bool
	// Log gets what is wrong with the state file or the configuration, once. It may be nil.
	Log *slog.Logger

	MinPorts int
	// MinRate is in bits per second.
	MinRate float64
	// MaxErrors replaces the limits on errors with a number by which each counter may rise.
	MaxErrors node.Optional[int64]
}

// Engine judges one host, poll after poll. Its methods must not be called concurrently.
type Engine struct {
	*policy
	opts   Options
	memory *memory
	keeper *keeper // nil without a state file
	// inherited is the memory of an earlier engine in this process, for the first poll.
	inherited *Memory
	// restored says that the memory reaches back before the first poll.
	restored bool
	// filter is the collector's. The memories of the devices that it leaves out stay as they are.
	filter option.Filter

	last  *node.Frame
	began time.Duration // the uptime of the first poll
	// offset turns an uptime into a moment, and epoch is the wall time of moment 0.
	offset moment
	epoch  time.Time
	// present holds the memories of the last poll's devices.
	present []*deviceMemory
	expired moment
	// unbound counts the polls in a row that had a card without a driver.
	unbound int

	// settling says that the host has just booted, and that what happens is not held against it.
	settling bool
	// rebooted says that the memory is from an earlier boot, and no device has confirmed it yet.
	rebooted bool
	// urgent says that the memory holds something that the state file should not go without.
	urgent bool
	// forgotten holds a check's notes on the requests to forget that it has obeyed.
	forgotten []Finding
	logged    guard.LogOnce[string]
}

// New checks the configuration, and touches no file.
func New(cfg Config, opts Options) (*Engine, error) {
	p, err := cfg.compile()
	if err != nil {
		return nil, err
	}
	opts.Log = cmp.Or(opts.Log, slog.New(slog.DiscardHandler))
	e := &Engine{policy: p, opts: opts, memory: &memory{}}
	// The collector reports a bad pattern.
	e.filter.Include, _ = option.CompileGlobs(opts.Input.DeviceInclude)
	e.filter.Exclude, _ = option.CompileGlobs(opts.Input.DeviceExclude)
	if cfg.StateFile != "" {
		e.keeper = &keeper{file: &stateFile{
			path: cfg.StateFile, source: sourceOf(opts.Input.HostSys), readOnly: opts.ReadOnly, read: store.ReadFile,
		}}
	}
	return e, nil
}

// NewDaemonEngine returns the engine of a program that goes on polling, or nil if health is off.
// A recording's memory is not the host's, so it never gets the state file.
func NewDaemonEngine(cfg Config, input Input, replaying bool, log *slog.Logger) (*Engine, error) {
	if replaying {
		cfg.StateFile = ""
	}
	e, err := New(cfg, Options{Input: input, Log: log})
	if !cfg.Enabled {
		return nil, err
	}
	return e, err
}

// Judge takes the next frame, and returns the verdict.
func (e *Engine) Judge(s *node.Frame) *node.Verdict {
	news := e.keeper.news()
	if e.last == nil {
		news = e.begin(s)
	} else if news.saved != nil && news.saved.age(s) < e.horizon {
		e.restore(news.saved, s)
	}
	e.advanceTo(s)

	devices := e.recall(e.examined(s))
	for _, d := range devices {
		e.observe(d)
	}
	e.noteMissing(s)
	e.unbound = streak(e.unbound, len(s.Unbound) > 0)
	for _, pattern := range news.forget {
		e.forget(pattern)
	}
	verdict := e.judge(devices)
	verdict.Findings = append(verdict.Findings, e.forgotten...)
	e.save()
	return verdict
}

// begin goes on from the state file, or from the engine before a reload unless the file has changed since.
func (e *Engine) begin(s *node.Frame) outcome {
	e.began, e.offset = s.Uptime, firstMoment-s.Uptime
	if e.inherited != nil && e.keeper != nil {
		e.keeper.basis = e.inherited.basis
	}
	news := e.keeper.load(s.Uptime)
	if saved := cmp.Or(news.saved, e.inherited); saved != nil {
		e.restore(saved, s)
	}
	e.inherited = nil
	return news
}

// span returns the time from the first poll to the last, whatever the wall clock did meanwhile.
func (e *Engine) span() time.Duration { return e.last.Uptime - e.began }

func (e *Engine) advanceTo(s *node.Frame) {
	wasBooting := e.booting()
	e.last, e.memory.Now = s, s.Uptime+e.offset
	e.settling = e.booting() && !e.opts.Check
	e.urgent = e.urgent || wasBooting && !e.booting()

	// The wall clock is followed only when it steps, so that the time of an event does not wobble.
	if epoch := s.Time.Round(0).Add(-e.memory.Now); epoch.Sub(e.epoch).Abs() > 2*time.Second {
		e.epoch = epoch
	}
	if e.memory.Now-e.expired >= time.Minute {
		// A run with a short memory must leave the rest to one with a longer.
		e.memory.Kept = max(e.memory.Kept, e.horizon, defaultMemory)
		devices := len(e.memory.Devices)
		e.memory.expire(e.memory.Now - e.memory.Kept)
		e.expired = e.memory.Now
		e.logged.Forget(s.Uptime)
		if len(e.memory.Devices) < devices {
			e.present = nil
		}
	}
}

func (e *Engine) booting() bool {
	return e.last != nil && e.last.Boot.ID != "" && e.last.Boot.Age < e.grace
}

// examined leaves out the devices that are no links of the host's own, and so have no memory.
func (e *Engine) examined(s *node.Frame) []*node.Device {
	hasCards := slices.ContainsFunc(s.Devices, func(d *node.Device) bool { return d.Function == "pf" })
	devices := make([]*node.Device, 0, len(s.Devices))
	for _, d := range s.Devices {
		// A virtual function on the host that made it is down until it is handed out, and shares its
		// card's link. In a guest or a pod it is all there is.
		secondary := d.Layout == node.Planes || hasCards && d.Virtual() && d.Parent != ""
		if !secondary && !d.Management && !d.LikelyManagement {
			devices = append(devices, d)
		}
	}
	return devices
}

// Close writes the state file, and waits a short time at most for that.
func (e *Engine) Close() error {
	if e.last == nil {
		return nil
	}
	err := e.keeper.close(e.encode())
	if e.opts.Check && e.restored && errors.Is(err, fs.ErrPermission) {
		return nil // the file is another user's to keep
	}
	if err != nil {
		e.logOnce(err.Error())
	}
	return err
}

// Memory returns what a closed engine remembers, for the next one in this process. It may be nil.
func (e *Engine) Memory() *Memory {
	if e.last == nil {
		return e.inherited
	}
	m := e.snapshot()
	m.sameProcess = true
	if e.keeper != nil {
		m.basis = e.keeper.basis
	}
	return m
}

// Inherit has the engine go on from another's memory, which may be nil. Call it before the first frame.
func (e *Engine) Inherit(m *Memory) { e.inherited = m }

// logOnce is for what an operator must mend, but no verdict shows.
func (e *Engine) logOnce(message string) {
	if e.logged.IsNew(message, e.last.Uptime) {
		e.opts.Log.Warn("health: " + text.Printable(message))
	}
}
