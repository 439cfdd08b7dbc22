package cli

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/rdmastat/rdmastat/internal/agent"
	"github.com/rdmastat/rdmastat/internal/agent/config"
	"github.com/rdmastat/rdmastat/internal/agent/logging"
	"github.com/rdmastat/rdmastat/internal/guard"
	"github.com/rdmastat/rdmastat/internal/host/capability"
	"github.com/rdmastat/rdmastat/internal/option"
)

func agentHelp() string {
	var list strings.Builder
	for _, c := range commands() {
		fmt.Fprintf(&list, "  %-8s %s\n", c.name, c.summary)
	}
	return `rdmastat reports the counters, port state and resource owners of RDMA devices.

Usage:
  rdmastat                       on a terminal: the verdict and the ports, once
  rdmastat [-config FILE] [-once | -execd] [-format influx|json] [-demo | -replay FILE]
  rdmastat -test-config -config FILE
  rdmastat -sample-config | -version
  rdmastat COMMAND [-config FILE] [-demo | -replay FILE] ...

With a flag, or with its output redirected, it polls on the interval until SIGTERM or
SIGINT, and reloads on SIGHUP. With no configuration it prints line protocol every 10
seconds. Logs go to standard error.

Commands (each has its own -h):
` + list.String() + `
Examples:
  rdmastat -demo                 see its output without RDMA hardware
  rdmastat -once -format json    read this host once

Exit status:
  0  done, also with no devices or with single unreadable counters
  1  a device timed out, or a backend or delivery failed; the rest was written
  2  wrong usage or configuration
`
}

type agentFlags struct {
	sourceFlags
	once, execd     bool
	format          string
	sample, version bool
	testConfig      bool
	badConfigStatus int
}

func (f *agentFlags) parse(args []string) error {
	flags := flag.NewFlagSet("rdmastat", flag.ContinueOnError)
	f.register(flags)
	flags.BoolVar(&f.once, "once", false, "poll once, deliver and exit")
	flags.BoolVar(&f.execd, "execd", false,
		"serve Telegraf's inputs.execd: print one poll for each line on standard input")
	const formatHelp = "print `influx|json` to standard output in place of the configured outputs"
	flags.Func("format", formatHelp, func(value string) error {
		f.format = strings.ToLower(value)
		if f.format != "influx" && f.format != "json" {
			return errors.New("choose influx or json")
		}
		return nil
	})
	flags.BoolVar(&f.testConfig, "test-config", false,
		"check the configuration and the files that it names, and exit; no device or output is touched")
	flags.IntVar(&f.badConfigStatus, "bad-config-status", exitUsage,
		"exit with `N` if the configuration is wrong, so that a supervisor can tell not to try again")
	flags.BoolVar(&f.sample, "sample-config", false, "print a configuration with every key")
	flags.BoolVar(&f.version, "version", false, "print the version")
	if err := parse(flags, agentHelp(), args); err != nil {
		return err
	}
	switch {
	case f.once && f.execd:
		return errors.New("-once and -execd each say when to poll; give one of them")
	case f.testConfig && f.config == "":
		return errors.New("-test-config needs a file; name it with -config")
	case f.badConfigStatus < 1 || f.badConfigStatus > 125:
		return errors.New("-bad-config-status must be from 1 to 125")
	default:
		return nil
	}
}

// apply lets the flags override the file.
func (f *agentFlags) apply(cfg *config.Config) *config.Config {
	cfg.Replaying, cfg.Once = f.replaying(), f.once
	if f.format != "" || f.execd || f.demo {
		cfg.PrintOnly(cmp.Or(f.format, "influx"))
	}
	if f.execd {
		cfg.Agent.OmitHostname = true
	}
	return cfg
}

// fail reports an error. Telegraf shows a line at the level that it begins with.
func (f *agentFlags) fail(status int, err error) int {
	if !f.execd {
		return fail(status, err)
	}
	for _, part := range option.Split(err) {
		logging.New(os.Stderr, slog.LevelError, false).Error(part.Error())
	}
	return status
}

func runAgent(args []string) int {
	var f agentFlags
	err := f.parse(args)
	switch {
	case err != nil:
		return usageStatus(err)
	case f.version:
		return printText("rdmastat " + versionText() + "\n")
	case f.sample:
		return printText(config.Sample())
	case f.testConfig:
		return f.runTestConfig()
	}

	if f.once {
		if status, done := f.inChild(syscall.SIGHUP); done {
			return status
		}
	} else {
		keepSmall()
	}
	dropErr := capability.Drop()
	// Asked for, SIGPIPE no longer kills the process, which can then flush its other outputs.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	hangup := make(chan os.Signal, 1)
	signal.Notify(hangup, syscall.SIGHUP)
	ctx, stop := untilSignal()
	defer stop()

	src, err := f.open()
	if err != nil {
		return f.fail(f.badConfigStatus, err)
	}
	if !f.once {
		wakeSeldom(src.config)
	}
	var level slog.LevelVar
	level.Set(src.config.Agent.LogLevel())
	log, flushLog := logging.NewQueued(os.Stderr, &level, !f.execd)
	defer func() {
		// Whoever reads the log of a single poll may take their time.
		if f.once && ctx.Err() == nil {
			flushLog(guard.Forever)
		}
		flushLog(time.Second)
	}()
	// Root could take them back anyway.
	if dropErr != nil && os.Geteuid() != 0 {
		log.Warn(fmt.Sprintf("CAP_SYSLOG and CAP_NET_RAW were not dropped: %v", dropErr))
	}
	a, err := agent.New(agent.Options{
		Config:    f.apply(src.config),
		Recording: src.recording(),
		Log:       log,
		Brief:     f.once,
		Version:   versionText(),
		Level:     &level,
		Reload: func(old *config.Config) (*config.Config, error) {
			cfg, err := old.Reload()
			if err != nil {
				return nil, err
			}
			return f.apply(cfg), nil
		},
	})
	if err != nil {
		return f.fail(f.startStatus(src.config), err)
	}
	src.announce(!f.execd)

	switch {
	case f.once:
		err = a.Once(ctx)
	case f.execd:
		err = a.Execd(ctx, os.Stdin, hangup)
	case src.player != nil:
		err = a.Replay(ctx)
	default:
		log.Info(fmt.Sprintf("rdmastat %s, polling every %v", versionText(), src.config.Agent.Interval))
		err = a.Daemon(ctx, hangup)
	}
	switch {
	case err == nil:
		return exitOK
	case errors.Is(err, agent.ErrIncomplete): // and logged
		return exitIncomplete
	default:
		return f.fail(exitIncomplete, err)
	}
}

func printText(text string) int {
	if _, err := fmt.Print(text); err != nil {
		return fail(exitIncomplete, err)
	}
	return exitOK
}
