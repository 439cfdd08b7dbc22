package cli

import (
	"cmp"
	"os"
	"path/filepath"

	"github.com/rdmastat/rdmastat/internal/health"
	"github.com/rdmastat/rdmastat/internal/monitor"
	"github.com/rdmastat/rdmastat/internal/store"
	"github.com/rdmastat/rdmastat/internal/where"
)

// newViewer returns a silent monitor for the commands, which tell of its problems
// themselves. They always name the host, and a recorded one by its own name.
func (s *source) newViewer(opts monitor.Options) (*monitor.Monitor, error) {
	s.config.Agent.OmitHostname = false
	if s.player != nil {
		s.config.Agent.Hostname = ""
	}
	opts.Host, opts.StateDirectory = s.recording(), s.stateDirectory()
	m, err := s.config.NewViewer(opts)
	if err == nil {
		s.announce(true)
	}
	return m, err
}

// newJudgedViewer is newViewer with verdicts. It reads the daemon's health state, and never writes it.
func (s *source) newJudgedViewer(judging health.Options, opts monitor.Options) (m *monitor.Monitor, err error) {
	judging.ReadOnly = true
	if opts.Health, err = s.newEngine(judging); err != nil {
		return nil, err
	}
	return s.newViewer(opts)
}

func (s *source) synthetic() bool { return s.player != nil && s.player.Synthetic() }

func (s *source) newEngine(opts health.Options) (*health.Engine, error) {
	cfg := s.config.Health
	// A run without a configuration keeps nothing, but must not pass over what a daemon has kept.
	opts.ReadOnly = opts.ReadOnly || s.path == "" && cfg.StateFile == ""
	opts.Input, cfg.StateFile = s.config.Input.HealthInput(), s.stateFile()
	return health.New(cfg, opts)
}

// stateFile returns where the daemon with this configuration keeps its memory, or "" if that is not
// known. A recording has none.
func (s *source) stateFile() string {
	return s.findState(func(dir string) string { return s.config.Health.InDirectory(dir).StateFile })
}

// stateDirectory is the same for its state directory.
func (s *source) stateDirectory() string {
	dir, _ := filepath.Split(s.findState(where.Path))
	return dir
}

// findState takes what makes a path of a state directory, which may be "".
func (s *source) findState(in func(dir string) string) string {
	if s.player != nil {
		return ""
	}
	if s.config.Input.StateDirectory != "" || s.path != "" && !isServiceConfig(s.path) {
		return in(s.config.StateDirectory())
	}
	given, system := in(store.GivenDirectory()), in(store.SystemDirectory)
	switch {
	case s.path == "" && !exists(cmp.Or(given, system)):
		return in("")
	case s.path != "" && !exists(given) && exists(system):
		return system // $STATE_DIRECTORY may be that of the caller's unit, such as Slurm's
	}
	return cmp.Or(given, system)
}

// exists is true also where that cannot be told, so that opening the file says why.
func exists(path string) bool {
	_, err := os.Lstat(path)
	return !store.IsMissing(err)
}
