package config

import (
	_ "embed"
	"strings"

	"github.com/rdmastat/rdmastat/internal/health"
	"github.com/rdmastat/rdmastat/internal/history"
	"github.com/rdmastat/rdmastat/internal/monitor"
	"github.com/rdmastat/rdmastat/internal/outputs/registry"
)

var (
	//go:embed sample_agent.conf
	agentSample string
	//go:embed sample_outputs.conf
	outputsSample string // the keys of every output
)

// Sample returns a configuration with every key of this program, each commented out at its default.
func Sample() string {
	parts := []string{agentSample, monitor.SampleConfig(), health.Sample(), history.Sample, outputsSample}
	for _, p := range registry.Kinds() {
		if p.Sample != "" {
			parts = append(parts, "## "+p.Summary+"\n"+strings.TrimRight(p.Sample, "\n")+"\n")
		}
	}
	return strings.Join(parts, "\n")
}
