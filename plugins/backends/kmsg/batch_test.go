package kmsg

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/rdmastat/rdmastat/pkg/kernel"
)

func FuzzLines(f *testing.F) {
	f.Add("+pci:0000:10:00.0", "mlx5_core 0000:10:00.0 eth0: Link down \x1b[2J\xff", uint8(20))
	f.Add("+infiniband:mlx5_0", "infiniband mlx5_0: WC error: 12, Message: retry", uint8(9))
	f.Add("", "NVRM: Xid (PCI:0000:05:00): 79, pid=1", uint8(1))
	f.Add("", "DMAR: [DMA Read NO_PASID] Request device [10:00.0] fault", uint8(8))
	f.Fuzz(func(t *testing.T, device, text string, times uint8) {
		b := batch{from: uint64(times % 2)}
		var wanted, counted int64
		for range times {
			if b.add(kernel.LogRecord{Device: device, Text: text}) {
				wanted++
			}
		}
		lines := b.lines()
		assert.LessOrEqual(t, len(lines), maxLines)
		for _, l := range lines {
			counted += l.Count
			assert.Regexp(t, `^[ -~]{1,256}$`, l.Text)
			assert.Regexp(t, `^[ -~]{0,256}$`, l.PCIAddress)
		}
		assert.Equal(t, wanted, counted)
	})
}
