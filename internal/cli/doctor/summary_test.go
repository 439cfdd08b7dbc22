package doctor_test

import (
	"fmt"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/rdmastat/rdmastat/internal/testing/fakehost"
	"github.com/rdmastat/rdmastat/internal/testing/polltest"
)

// eightCards has so many on InfiniBand, and the rest on Ethernet.
func eightCards(t *testing.T, infiniBand int) (h *fakehost.Host, cards []*fakehost.Device) {
	h = fakehost.New(t.TempDir())
	for i := range 8 {
		card, netdev := fakehost.MLX5(), fmt.Sprint("eth", i)
		if i >= infiniBand {
			card = fakehost.MLX5RoCE(netdev)
		}
		cards = append(cards, h.Add(fmt.Sprint("mlx5_", i), card))
		if i >= infiniBand {
			h.SetEthtool(netdev, map[string]uint64{"rx_prio3_pause": 0})
		}
	}
	return h, cards
}

// toDo returns the first paragraph.
func toDo(page string) string {
	first, _, _ := strings.Cut(page, "\n\n")
	return unwrapped(first)
}

func TestEightHealthyCardsFitOneScreen(t *testing.T) {
	for infiniBand, devices := range map[int]string{8: "mlx5_[0-7]: mlx5, ib", 0: "mlx5_[0-7]: mlx5, roce", 6: "mlx5_[6-7]: mlx5, roce"} {
		h, cards := eightCards(t, infiniBand)
		for _, d := range cards[:infiniBand] {
			d.Set("ports/1/counters/port_xmit_wait", 1<<32-1) // as on any busy fabric
		}
		page := write(t, h, "", false)
		assert.Equal(t, "RDMA OK: node1: 8 active ports; nothing needs doing", toDo(page))
		assert.Contains(t, page, "\n  "+devices)
		const outputs = 3
		assert.LessOrEqual(t, strings.Count(page, "\n")+outputs, 40, page)
		assert.NotContains(t, page, "not mapped")
		assert.Regexp(t, `off +rdma_rates; rdma_usage`, page)
		assert.Equal(t, 8, strings.Count(write(t, h, "", true), "not mapped"), "-v has each")
	}
}

func TestWhatNeedsDoingComesFirst(t *testing.T) {
	h, cards := eightCards(t, 8)
	cards[5].Set("ports/1/rate", "100 Gb/sec (1X NDR)")
	h.Intercept(polltest.Fail("counters/symbol_error", syscall.EACCES))
	for _, verbose := range []bool{false, true} {
		assert.Regexp(t, `^RDMA CRITICAL: node1: 8 active ports; 2 things need doing `+
			`CRITICAL mlx5_5/1: runs at 100 Gb/s.* remedy reseat .* `+
			`denied mlx5_\[0-7]: sysfs: ports/1/counters/symbol_error: permission denied.* remedy run as`,
			toDo(write(t, h, "", verbose)))
	}
}

func TestAnUnknownVerdictKeepsItsReason(t *testing.T) {
	h := fakehost.New(t.TempDir())
	assert.Regexp(t, `^RDMA UNKNOWN: .* 1 thing needs doing not loaded no RDMA device`, toDo(write(t, h, "", false)))
	h.Add("mlx5_0", fakehost.MLX5())
	assert.Contains(t, toDo(write(t, h, "device_exclude = ['*']", false)), "UNKNOWN device_include and device_exclude leave none")
}

func TestOnlyWhatIsAlikeIsFolded(t *testing.T) {
	h, cards := eightCards(t, 8)
	for _, i := range []int{0, 1, 2, 6} {
		cards[i].Set("ports/1/counters/port_xmit_wait", 1<<32-1)
	}
	cards[4].Set("ports/1/counters/VL15_dropped", 65535)
	page := unwrapped(write(t, h, "device_exclude = ['mlx5_7']", false))
	assert.Regexp(t, `saturated mlx5_\[0-2], mlx5_6: port 1 port_xmit_wait: [^:]*perfquery -R -C DEVICE -P 1`, page)
	assert.Regexp(t, `saturated mlx5_4: port 1 VL15_dropped: [^:]*perfquery -R -C mlx5_4 -P 1`, page)
	assert.Contains(t, page, "filtered mlx5_7: the whole device")
}
