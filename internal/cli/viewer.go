package cli

import "github.com/rdmastat/rdmastat/pkg/collector"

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
