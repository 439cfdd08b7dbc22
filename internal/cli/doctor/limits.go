package doctor

import (
	"io"

	"github.com/rdmastat/rdmastat/internal/agent"
)

// WriteLimits names the limits of databases that this host passes, if there are any.
func WriteLimits(w io.Writer, outputs []agent.OutputCheck) error {
	var p page
	if len(outputs) > 0 {
		p.heading("Limits of the databases")
	}
	for _, o := range outputs {
		p.line(1, o.Output)
		for _, f := range o.Failures {
			p.item(2, "too large", f.What)
			p.item(2, "  remedy", f.Remedy)
		}
	}
	return p.flush(w)
}
