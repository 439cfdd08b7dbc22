package cli

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"os"

	"github.com/rdmastat/rdmastat/internal/agent/config"
	"github.com/rdmastat/rdmastat/internal/agent/logging"
	"github.com/rdmastat/rdmastat/internal/cli/demo"
	"github.com/rdmastat/rdmastat/internal/cli/envfile"
	"github.com/rdmastat/rdmastat/internal/host/recording"
	"github.com/rdmastat/rdmastat/pkg/kernel"
)

// sourceFlags are the flags of every command, which say what to read and how.
type sourceFlags struct {
	config, replay string
	demo           bool
	// view marks a command that looks at the host as the service sees it.
	view bool
}

// registerView is register for such a command.
func (f *sourceFlags) registerView(flags *flag.FlagSet) {
	f.view = true
	f.register(flags)
}

func (f *sourceFlags) register(flags *flag.FlagSet) {
	without := "the defaults apply"
	if f.view {
		without = serviceConfig + " is read, if there is one"
	}
	flags.Func("config", "read the configuration from `FILE`; without it, "+without, pathFlag(&f.config))
	flags.Func("replay", "read the recording in `FILE` in place of this host", pathFlag(&f.replay))
	flags.BoolVar(&f.demo, "demo", false, "read the built-in recording in place of this host")
}

func (f *sourceFlags) replaying() bool { return f.demo || f.replay != "" }

// pathFlag refuses what would otherwise pass unnoticed: an unset shell variable, and a second
// file where Telegraf would merge the two.
func pathFlag(path *string) func(string) error {
	return func(value string) error {
		switch {
		case value == "":
			return errors.New("the file's name is empty")
		case *path != "":
			return errors.New("only one file can be given")
		}
		*path = value
		return nil
	}
}

// source is a configuration, and the recording to apply it to, if any.
type source struct {
	config *config.Config
	// path is the configuration's, and "" if there is none.
	path string
	// player is nil for this host.
	player *recording.Player
	demo   bool
}

// open loads the configuration and any recording. Its errors are ones of usage.
func (f *sourceFlags) open() (*source, error) {
	if f.demo && f.replay != "" {
		return nil, errors.New("-demo and -replay each name a recording; give one of them")
	}
	cfg, err := f.load()
	if err != nil {
		return nil, err
	}
	cfg.Replaying = f.replaying()
	s := &source{config: cfg, path: f.configPath(), demo: f.demo}
	switch {
	case f.demo:
		s.player, err = recording.Read(bytes.NewReader(demo.Recording()))
	case f.replay != "":
		s.player, err = recording.Open(f.replay)
	case cfg.Input.Replay != "":
		if s.player, err = recording.Open(cfg.Input.Replay); err != nil {
			err = fmt.Errorf("%s: inputs.rdmastat.replay: %w", s.path, err)
		}
	}
	return s, err
}

// configPath gives a view of this host the service's file, if there is one.
func (f *sourceFlags) configPath() string {
	if f.config != "" || !f.view || f.replaying() || !exists(serviceConfig) {
		return f.config
	}
	return serviceConfig
}

func (f *sourceFlags) load() (*config.Config, error) {
	path := f.configPath()
	if !f.view {
		return config.Load(path)
	}
	var variables map[string]string
	if isServiceConfig(path) {
		variables, _ = envfile.Read(serviceEnvFile) // few users can, and a verdict seldom needs them
	}
	return config.LoadToJudge(path, variables)
}

// recording returns the player, or for this host a nil interface.
func (s *source) recording() kernel.Host {
	if s.player == nil {
		return nil
	}
	return s.player
}

// notice returns what a reader must be told lest they take the points for real ones of their
// own, or "".
func (s *source) notice() string {
	switch {
	case s.synthetic():
		return "this is a synthetic recording of a made-up host, not real hardware"
	case s.demo:
		return "this is a recording of Soft-RoCE devices in a virtual machine, not this host"
	default:
		return ""
	}
}

// announce prints any notice and warning on standard error, whatever the level of the log.
func (s *source) announce(timestamps bool) {
	log := logging.New(os.Stderr, slog.LevelInfo, timestamps)
	if notice := s.notice(); notice != "" {
		log.Info(notice)
	}
	if s.player != nil && s.player.Warning() != "" {
		log.Warn(s.player.Warning())
	}
}
