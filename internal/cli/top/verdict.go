package top

import (
	"slices"

	"github.com/rdmastat/rdmastat/internal/health"
	"github.com/rdmastat/rdmastat/internal/host/text"
	"github.com/rdmastat/rdmastat/internal/node"
)

// This file shows what the health engine has found.

func findingsOn(p *node.Port, verdict *node.Verdict) (findings []node.Finding) {
	for _, f := range verdict.Findings {
		if f.Device == text.Printable(p.Device.Name) && (f.Port == nil || *f.Port == p.Number) {
			findings = append(findings, f)
		}
	}
	return findings
}

func (p *port) fails(check health.Kind) bool {
	return slices.ContainsFunc(p.findings, func(f node.Finding) bool { return f.Check == check })
}

func toneOfStatus(s node.Status) tone {
	return [...]tone{node.OK: good, node.Warning: warning, node.Critical: alarm, node.Unknown: warning}[s]
}

// unplaced returns the findings that no port's row tells of. Those on visibility repeat the problems.
func (f *frame) unplaced() (lines []string) {
	for _, finding := range f.Verdict.Findings {
		if finding.Check != health.Visibility && !f.hasRow(finding) {
			lines = append(lines, finding.Status.String()+" "+finding.Summary())
		}
	}
	return lines
}

func (f *frame) hasRow(finding node.Finding) bool {
	return slices.ContainsFunc(f.Devices, func(d *node.Device) bool {
		return text.Printable(d.Name) == finding.Device
	})
}
