package doctor

import (
	"cmp"
	"slices"
	"strings"

	"github.com/rdmastat/rdmastat/internal/agent"
	"github.com/rdmastat/rdmastat/internal/node"
)

func (e Exam) outputs(p *page) {
	p.heading("Outputs")
	if e.Untried != "" {
		p.line(1, "the outputs were not tried, since "+e.Untried)
	}
	for _, o := range e.Outputs {
		if len(o.Failures) == 0 {
			p.line(1, o.Output+": ok")
		} else {
			p.line(1, o.Output+": failed, see above")
		}
		dropped := slices.DeleteFunc(e.measurements(), o.Filter.Names.Pass)
		if len(dropped) > 0 {
			p.filtered(strings.Join(dropped, ", "), "change the output's namepass or namedrop")
		}
		if o.Filter.BeyondNames() {
			p.filtered("points by their tags, or single fields",
				"change the output's tagpass, tagdrop, fieldinclude or fieldexclude")
		}
	}
}

func outputEntries(code node.Code, outputs []agent.OutputCheck) (entries []entry) {
	for _, o := range outputs {
		for _, f := range o.Failures {
			remedy := cmp.Or(f.Remedy, "correct the output's table, or what it names on the server")
			entries = append(entries, entry{Gap: node.Gap{Code: code, What: o.Output + ": " + f.What, Remedy: remedy}})
		}
	}
	return entries
}
