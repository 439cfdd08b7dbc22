package cli

import (
	"os"

	"github.com/rdmastat/rdmastat/internal/agent"
	"github.com/rdmastat/rdmastat/internal/agent/config"
)

// runTestConfig is -test-config.
func (f *agentFlags) runTestConfig() int {
	// systemd gives ExecReload the variables' file as it is now, but the daemon has those of its start.
	daemon := os.Getenv("MAINPID")
	if daemon == "" {
		borrowServiceEnv(f.config)
	} else if err := takeEnvOf(daemon); err != nil {
		note("the running service's variables may differ from those of this test: %v", err)
	}

	cfg, err := config.Load(f.config)
	if err == nil {
		err = agent.Validate(f.apply(cfg))
	}
	if err != nil {
		f.fail(f.badConfigStatus, err)
		if daemon != "" {
			note("the service goes on as it was; it takes new variables only at a restart")
		}
		return f.badConfigStatus
	}
	for _, warning := range cfg.Warnings {
		note("%s", warning)
	}
	return exitOK
}

// startStatus tells a wrong configuration from what may pass by itself, such as a port that is taken.
func (f *agentFlags) startStatus(cfg *config.Config) int {
	if f.badConfigStatus != exitUsage && agent.Validate(cfg) != nil {
		return f.badConfigStatus
	}
	return exitUsage
}
