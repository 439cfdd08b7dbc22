package health

import (
	"github.com/rdmastat/rdmastat/internal/host/text"
	"github.com/rdmastat/rdmastat/internal/node"
)

func (j *judge) verdict(activePorts int) *node.Verdict {
	v := &node.Verdict{ActivePorts: activePorts, Watched: j.span(), Findings: j.findings, Unsaved: j.keeper.failing()}
	if len(v.Findings) > 0 {
		v.Status = v.Findings[0].Status
	}
	for _, d := range j.last.Devices {
		if j.ignores(d.Name, d.PCIAddress) {
			v.Ignored = append(v.Ignored, d.Name)
		}
	}
	for _, s := range j.memory.Standing {
		if !s.unjudged {
			v.Conditions = append(v.Conditions, node.Condition{
				Status: s.Status, Check: s.Check, Device: j.hostsName(s.Device), Port: s.Port,
				Since: j.epoch.Add(s.Since), Message: j.wording(s),
			})
		}
	}
	return v
}

// hostsName turns a device's name as the findings spell it into the host's spelling.
func (j *judge) hostsName(printable string) string {
	for _, d := range j.last.Devices {
		if text.Printable(d.Name) == printable {
			return d.Name
		}
	}
	return printable
}
