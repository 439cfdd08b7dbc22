package nldev

import (
	"fmt"

	"github.com/rdmastat/rdmastat/internal/node"
	"github.com/rdmastat/rdmastat/internal/option"
	"github.com/rdmastat/rdmastat/pkg/collector"
)

const inTable = " under [inputs.rdmastat.backend.nldev]"

func pastMaxPoints(format string, found, limit int) error {
	return &collector.Gap{
		Code: collector.CodeFiltered, What: fmt.Sprintf(format, found, limit), Remedy: "raise max_points" + inTable,
	}
}

// ExplainSettings tells doctor what the options leave out.
func (b *backend) ExplainSettings(*node.Frame) (gaps []collector.Gap) {
	add := func(code node.Code, what, remedy string) {
		gaps = append(gaps, collector.Gap{Code: code, What: what, Remedy: remedy + inTable})
	}
	s := b.settings
	if s.owners == option.Off {
		add(collector.CodeOff, "rdma_owner and rdma_qp_counters", `set owners = "auto"`)
	}
	if !s.usage {
		add(collector.CodeOff, "rdma_usage", "set usage = true")
	}
	switch {
	case len(s.details) == 0:
		add(collector.CodeOff, "rdma_qp, rdma_cq, rdma_mr and the other points for single objects",
			"list their kinds in details")
	case !s.types.Empty() || !s.states.Empty() || !s.comms.Empty():
		add(collector.CodeFiltered, "the objects that detail_filter does not match", "change detail_filter")
	}
	return gaps
}
