package top

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/rdmastat/rdmastat/internal/cli/figure"
	"github.com/rdmastat/rdmastat/internal/node"
	"github.com/rdmastat/rdmastat/internal/testing/fakehost"
	"github.com/rdmastat/rdmastat/pkg/metric"
)

func TestPeaksAreShownWhileABackendGivesThem(t *testing.T) {
	w := watch(t, "backends = ['sysfs', 'burst']")
	w.Add("mlx5_0", fakehost.MLX5())
	assert.Equal(t, span{figure.Dash, faint}, w.row("mlx5_0/1")["TXPK"], "before the first samples")

	f := w.last
	f.ports[0].Gauges = []node.Value{
		{Field: metric.Float("a", 0), Meaning: metric.PeakBytesIn},
		{Field: metric.Float("b", 49e9), Meaning: metric.PeakBytesOut},
		{Field: metric.Float("c", 12e6), Meaning: metric.PeakPacketsOut},
		{Field: metric.Float("d", 0.0125), Meaning: metric.PeakPeriod},
	}
	narrow := f.fittedPortTable(true, 80)
	assert.Equal(t, "0", narrow.rows[0].cells[narrow.column("RXPK")].text)
	assert.Equal(t, "392G", narrow.rows[0].cells[narrow.column("TXPK")].text)
	assert.Len(t, narrow.render(narrow.titles(), narrow.widths(80), 80), len(narrow.columns), "80 columns hold them all")
	assert.Contains(t, f.ports[0].story(), span{"peaks over 12.5 ms: rx - p/s, tx 12M p/s  ", normal})
}
