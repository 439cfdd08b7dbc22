package config

import "github.com/rdmastat/rdmastat/internal/store"

// StateDirectory returns where this run keeps its files, or "" if it keeps none. A replay and a run
// without a configuration file are trials, which have no default.
func (c *Config) StateDirectory() string {
	if c.Input.StateDirectory != "" || c.path == "" || c.replays() {
		return c.Input.StateDirectory
	}
	return store.DefaultDirectory()
}

func (c *Config) replays() bool { return c.Replaying || c.Input.Replay != "" }
