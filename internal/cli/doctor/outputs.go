package doctor

import (
	"cmp"
	"io"
	"slices"
	"strings"

	"github.com/rdmastat/rdmastat/internal/agent"
	"github.com/rdmastat/rdmastat/internal/node"
)

// WriteOutputs explains the outputs. There is always one, so none means that they were not tried.
func (e Exam) WriteOutputs(w io.Writer, outputs []agent.OutputCheck) error {
	var p page
	p.heading("Outputs")
	if len(outputs) == 0 {
		p.line(1, "not tried, since -demo never uses them")
	}
	for _, o := range outputs {
		if len(o.Failures) == 0 {
			p.line(1, o.Output+": ok")
		} else {
			p.line(1, o.Output+": failed")
			p.gaps(2, explainOutput(o.Failures))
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
	return p.flush(w)
}

func explainOutput(failures []agent.Failure) (gaps []node.Gap) {
	for _, f := range failures {
		remedy := cmp.Or(f.Remedy, "correct the output's table, or what it names on the server")
		gaps = append(gaps, node.Gap{Code: node.CodeFailed, What: f.What, Remedy: remedy})
	}
	return gaps
}
