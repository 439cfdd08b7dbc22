package history

import (
	"cmp"
	"strings"

	"github.com/rdmastat/rdmastat/internal/node"
	"github.com/rdmastat/rdmastat/pkg/metric"
)

var meaningClasses = map[metric.Meaning]node.CounterClass{
	metric.BytesIn: node.ClassBytesIn, metric.BytesOut: node.ClassBytesOut,
	metric.PacketsIn: node.ClassPacketsIn, metric.PacketsOut: node.ClassPacketsOut,
	metric.LinkDowns: node.ClassLinkDowns, metric.CarrierDowns: node.ClassLinkDowns,
	metric.Congestion: node.ClassCongestion, metric.Pauses: node.ClassPausesIn,
	metric.OwnPauseTime: node.ClassPauseTimeOut,
	metric.Errors:       node.ClassOtherErrors, metric.UncorrectedErrors: node.ClassBitErrors,
	metric.BusErrorsCorrected: node.ClassOtherErrors, metric.BusErrorsNonfatal: node.ClassInternal,
	metric.BusErrorsFatal: node.ClassInternal, metric.FirmwareErrors: node.ClassInternal,
}

var faultClasses = map[metric.Fault]node.CounterClass{
	metric.BitErrors: node.ClassBitErrors, metric.Damaged: node.ClassDamaged, metric.Unstable: node.ClassUnstable,
	metric.Discarded: node.ClassDiscarded, metric.Resent: node.ClassResent, metric.Failed: node.ClassFailed,
	metric.Internal: node.ClassInternal,
}

// classOf is empty for a counter that is not kept.
func classOf(name string, meaning metric.Meaning, fault metric.Fault) node.CounterClass {
	switch {
	case meaning == metric.Errors:
		return cmp.Or(faultClasses[fault], node.ClassOtherErrors)
	case meaning == metric.Pauses && strings.Contains(name, "tx_"):
		return node.ClassPausesOut
	}
	return meaningClasses[meaning]
}
