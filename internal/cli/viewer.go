package cli

import (
	"github.com/rdmastat/rdmastat/internal/health"
	"github.com/rdmastat/rdmastat/pkg/collector"
)

// newViewer returns a silent collector for top, check and doctor, which tell of its problems
// themselves. They always name the host, and a recorded one by its own name.
func (s *source) newViewer(opts collector.Options) (*collector.Collector, error) {
	s.config.Agent.OmitHostname = false
	if s.player != nil {
		s.config.Agent.Hostname = ""
	}
	opts.Host, opts.Status = s.recording(), true
	c, err := s.config.NewCollector(opts)
	if err == nil {
		s.announce(true)
	}
	return c, err
}

func (s *source) synthetic() bool { return s.player != nil && s.player.Synthetic() }

// newEngine returns a health engine, which for a recording leaves this host's state file alone.
func (s *source) newEngine(opts health.Options) (*health.Engine, error) {
	if s.player != nil {
		s.config.Health.StateFile = ""
	}
	opts.Input = s.config.Input
	return health.New(s.config.Health, opts)
}
