//go:build linux

package counters_test

import (
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rdmastat/rdmastat/internal/node"
	"github.com/rdmastat/rdmastat/internal/testing/fakehost"
	"github.com/rdmastat/rdmastat/internal/testing/polltest"
)

// card is a 400 Gb/s port on PCIe 5 x16, polled each 10 s.
type card struct {
	*fakehost.Device
	host   *fakehost.Host
	poller *polltest.Poller
}

func newCard(t *testing.T, kind fakehost.Card) card {
	h := fakehost.New(t.TempDir())
	return card{h.Add("rdma0", kind), h, polltest.New(t, h, "backends = ['sysfs']\nrates = true")}
}

func (c card) poll(files map[string]int64) polltest.Poll {
	for file, value := range files {
		c.Set("ports/1/"+file, value)
	}
	c.host.Advance(10 * time.Second)
	return c.poller.Next()
}

func derived(t *testing.T, poll polltest.Poll, name string) node.Counter {
	for _, c := range poll.Frame.Devices[0].Ports[0].Counters {
		if c.Derived && c.Name == name {
			return c
		}
	}
	require.FailNow(t, "no such field", name)
	return node.Counter{}
}

func TestAReadingOfZeroIsInNoFieldAndNoRate(t *testing.T) {
	const words = "counters/port_xmit_data"
	c := newCard(t, fakehost.MLX5())
	c.poll(map[string]int64{words: 1e15})

	glitch := c.poll(map[string]int64{words: 0})
	assert.Equal(t, 0, glitch.Fields("rdma_counters")["port_xmit_data"], "as the kernel gave it")
	assert.NotContains(t, glitch.Fields("rdma_traffic"), "tx_bytes")
	assert.NotContains(t, glitch.Fields("rdma_rates"), "tx_bytes_per_second")

	back := c.poll(map[string]int64{words: 1e15 + 5e9})
	assert.Equal(t, node.Some[int64](20e9), derived(t, back, "tx_bytes").Delta)
	assert.Equal(t, 1e9, back.Fields("rdma_rates")["tx_bytes_per_second"], "over both intervals")
}

func TestAClearKeepsWhatIsCountedAfterIt(t *testing.T) {
	const errors = "counters/symbol_error"
	c := newCard(t, fakehost.MLX5())
	c.poll(map[string]int64{errors: 60000})
	cleared := derived(t, c.poll(map[string]int64{errors: 50000}), "symbol_errors")
	assert.Equal(t, node.Change{Delta: node.Some[int64](50000), Reset: true}, cleared.Change)

	c.poll(map[string]int64{errors: 0})
	for range 6 {
		assert.NotContains(t, c.poll(nil).Fields("rdma_traffic"), "symbol_errors")
	}
	assert.Equal(t, 0, c.poll(nil).Fields("rdma_traffic")["symbol_errors"], "after a minute")
}

func TestNoDeltaIsMoreThanTheLinkAndTheBusCouldCarry(t *testing.T) {
	const words = "counters/port_rcv_data"
	c := newCard(t, fakehost.MLX5())
	c.poll(map[string]int64{words: 1000})
	loopback := c.poll(map[string]int64{words: 1000 + 60e9*10/4})
	assert.Equal(t, 60e9, loopback.Fields("rdma_rates")["rx_bytes_per_second"], "above the link's 50e9")

	leap := derived(t, c.poll(map[string]int64{words: 1000 + 260e9*10/4}), "rx_bytes")
	assert.Equal(t, node.Change{Doubtful: true}, leap.Change)
}

// Each term of a sum can fail by itself, and then the sum falls by only a part.
func TestTheDeltasOfASumAddUpWhicheverTermReadsZero(t *testing.T) {
	terms := []string{"ip4OutOctets", "ip4OutMcastOctets", "ip6OutOctets", "ip6OutMcastOctets"}
	c := newCard(t, fakehost.Generic("ice", append(terms, strings.Fields("InRdmaReads InRdmaSends")...)...))
	random, counts := rand.New(rand.NewPCG(2, 1)), map[string]int64{}
	for _, term := range terms {
		counts["hw_counters/"+term] = 1e6 + random.Int64N(1e9)
	}
	first := derived(t, c.poll(counts), "tx_bytes").Value

	var sum int64
	for poll := range 100 {
		shown := map[string]int64{}
		for _, term := range terms {
			file := "hw_counters/" + term
			counts[file] += random.Int64N(1e4)
			if shown[file] = counts[file]; poll%3 == 1 && random.IntN(3) == 0 {
				shown[file] = 0
			}
		}
		field := derived(t, c.poll(shown), "tx_bytes")
		sum += field.Delta.Value
		if !field.Doubtful {
			require.Equal(t, field.Value-first, sum, "poll %d", poll)
		}
	}
	assert.Greater(t, sum, int64(1e5))
}
