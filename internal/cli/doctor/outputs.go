package doctor

import (
	"io"
	"slices"
	"strings"

	"github.com/rdmastat/rdmastat/internal/option"
)

// Output is the outcome of trying one output.
type Output struct {
	Name   string
	Filter option.Filter
	Err    error
}

// WriteOutputs explains the outputs. There is always one, so none means that they were not tried.
func (e Exam) WriteOutputs(w io.Writer, outputs []Output) error {
	var p page
	p.heading("Outputs")
	if len(outputs) == 0 {
		p.line(1, "not tried, since -demo never uses them")
	}
	for _, o := range outputs {
		if o.Err == nil {
			p.line(1, o.Name+": ok")
		} else {
			p.line(1, o.Name+": failed")
			p.gaps(2, explainOutput(o.Err))
		}
		if dropped := slices.DeleteFunc(e.measurements(), o.Filter.Pass); len(dropped) > 0 {
			p.gaps(2, []gap{{filtered, strings.Join(dropped, ", "), "change the output's namepass or namedrop"}})
		}
	}
	return p.flush(w)
}

// explainOutput gives a gap for each file or server that failed. A sender's error is mere text,
// cleared of credentials, and often has its own remedy after a semicolon.
func explainOutput(err error) (gaps []gap) {
	for line := range strings.SplitSeq(err.Error(), "\n") {
		what, remedy, _ := strings.Cut(line, "; ")
		switch {
		case remedy != "":
		case strings.Contains(what, "cannot write"):
			remedy = "create its folder or grant access to the user that the collector runs as, and run doctor as that user"
		case strings.Contains(what, "dial tcp"):
			remedy = "check the address, that the server runs, and any firewall or proxy on the way"
		default:
			remedy = "correct the output's table, or what it names on the server"
		}
		gaps = append(gaps, gap{failed, what, remedy})
	}
	return gaps
}
