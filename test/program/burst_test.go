//go:build linux

package program

import (
	"fmt"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/rdmastat/rdmastat/test/internal/rig"
)

// A card carries a steady 2 GB/s and writes its counter each second, but its second write is late.
func TestALateWriteMakesNoBurst(t *testing.T) {
	t.Parallel()
	const rate, counter = 2e9, "mlx5_0/ports/1/counters/port_xmit_data"
	tree := rig.NewTree(t, 1)
	config := "[agent]\ninterval = '1s'\n[[outputs.file]]\nnamepass = ['rdma_burst']\n"
	p := rig.Command(t, config+strings.Replace(tree.Input(), "'sysfs'", "'sysfs', 'burst'", 1)).Start()
	p.AwaitOutput("rdma_burst")

	var peaks []float64
	began := time.Now()
	afterwards := began.Add(5 * time.Second).UnixNano()
	for second := 1; len(peaks) == 0 && second < 60; second++ {
		due := time.Duration(second) * time.Second
		if second == 2 {
			due += 950 * time.Millisecond
		}
		time.Sleep(due - time.Since(began))
		tree.Set(counter, fmt.Sprint(int64(time.Since(began).Seconds()*rate/4)))
		printed := p.Stdout()
		for _, point := range rig.Parse(t, printed[:strings.LastIndex(printed, "\n")+1]) {
			if peak := point.Fields["tx_peak_bytes_per_second"].(float64); peak > 0 && point.Time > afterwards {
				peaks = append(peaks, peak)
			}
		}
	}
	assert.Equal(t, 0, p.Stop(syscall.SIGTERM))
	if assert.NotEmpty(t, peaks) {
		assert.Less(t, peaks[0], 1.5*rate)
	}
}
