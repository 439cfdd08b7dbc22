package health

import (
	"cmp"
	"log/slog"
	"slices"
	"time"

	"github.com/rdmastat/rdmastat/internal/guard"
	"github.com/rdmastat/rdmastat/internal/health/memory"
	"github.com/rdmastat/rdmastat/internal/host/text"
	"github.com/rdmastat/rdmastat/internal/node"
	"github.com/rdmastat/rdmastat/internal/option"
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
	// Gate is for a scheduler that asks all its nodes. A host without any RDMA device is then CRITICAL
	// if it has a card that should give one, and otherwise OK.
	Gate bool
	// ReadOnly never writes the state file.
	ReadOnly bool
	// Log gets each finding as it begins and ends, and what is wrong with the state file or the
	// configuration. It may be nil.
	Log *slog.Logger

	// readFile lets a test make the disk hang.
	readFile func(path string, limit int64) ([]byte, error)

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
	memory *memory.Memory
	last   *node.Frame
	began  time.Duration // the uptime of the first poll
	// obeyed holds a check's notes on what has become of requests.
	obeyed []string
	logged guard.LogOnce[string]
}

// New checks the configuration, and touches no file.
func New(cfg Config, opts Options) (*Engine, error) {
	p, err := cfg.compile()
	if err != nil {
		return nil, err
	}
	opts.Log = cmp.Or(opts.Log, slog.New(slog.DiscardHandler))
	settings := memory.Settings{
		Horizon: p.horizon, Grace: p.grace, Check: opts.Check, MaxErrors: opts.MaxErrors.Known, Policy: p,
		File: cfg.StateFile, HostSys: opts.Input.HostSys, ReadOnly: opts.ReadOnly, ReadFile: opts.readFile,
	}
	// The collector reports a bad pattern.
	settings.Filter.Include, _ = option.CompileGlobs(opts.Input.DeviceInclude)
	settings.Filter.Exclude, _ = option.CompileGlobs(opts.Input.DeviceExclude)
	return &Engine{policy: p, opts: opts, memory: memory.New(settings)}, nil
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
func (e *Engine) Judge(f *node.Frame) *node.Verdict {
	if e.last == nil {
		e.began = f.Uptime
	}
	e.last, e.now = f, f.Time
	e.logged.Forget(f.Uptime)

	links := examined(f)
	for _, note := range e.memory.Take(f, links) {
		e.opts.Log.Info("health: " + text.Printable(note))
		if e.opts.Check {
			e.obeyed = append(e.obeyed, note)
		}
	}
	verdict := e.judge(links)

	// A check beside the daemon must find in the file when a finding last had evidence.
	maxAge := memory.Longest
	if len(verdict.Conditions) > 0 {
		maxAge = time.Duration(quiet.in(scope{policy: e.policy})) / 15
	}
	e.memory.Save(maxAge)
	return verdict
}

// span returns the time from the first poll to the last, whatever the wall clock did meanwhile.
func (e *Engine) span() time.Duration { return e.last.Uptime - e.began }

// examined leaves out the devices that are no links of the host's own, and so have no memory.
func examined(s *node.Frame) []*node.Device {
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
	err := e.memory.Close()
	if err != nil {
		e.logOnce(err.Error())
	}
	return err
}

// Inherit goes on from what a closed engine of this process remembers. Call it before the first frame.
func (e *Engine) Inherit(old *Engine) {
	if old != nil {
		e.memory.Inherit(old.memory)
	}
}

// logOnce is for what an operator must mend, but no verdict shows.
func (e *Engine) logOnce(message string) {
	if e.logged.IsNew(message, e.last.Uptime) {
		e.opts.Log.Warn("health: " + text.Printable(message))
	}
}
