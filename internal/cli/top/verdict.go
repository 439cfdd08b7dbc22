package top

import (
	"slices"

	"github.com/rdmastat/rdmastat/internal/health"
	"github.com/rdmastat/rdmastat/internal/host/text"
	"github.com/rdmastat/rdmastat/pkg/collector"
)

// This file shows what the health engine has found.

func findingsOn(p *collector.PortStatus, verdict health.Report) (findings []health.Finding) {
	for _, f := range verdict.Findings {
		if f.Device == text.Printable(p.Device.Name) && (f.Port == nil || *f.Port == p.Number) {
			findings = append(findings, f)
		}
	}
	return findings
}

func (p *port) fails(check health.Kind) bool {
	return slices.ContainsFunc(p.findings, func(f health.Finding) bool { return f.Check == check })
}

func toneOfStatus(s health.Status) tone {
	return [...]tone{health.OK: good, health.Warning: warning, health.Critical: alarm, health.Unknown: warning}[s]
}

// unplaced returns the findings that no port's row tells of. Those on visibility repeat the problems.
func (f *frame) unplaced() (lines []string) {
	for _, finding := range f.verdict.Findings {
		if finding.Check != health.Visibility && !f.hasRow(finding) {
			lines = append(lines, finding.Status.String()+" "+finding.Summary())
		}
	}
	return lines
}

func (f *frame) hasRow(finding health.Finding) bool {
	return slices.ContainsFunc(f.Devices, func(d *collector.DeviceStatus) bool {
		return text.Printable(d.Name) == finding.Device
	})
}
