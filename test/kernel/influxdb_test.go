//go:build linux

package kernel_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rdmastat/rdmastat/internal/testing/testenv/guest"
	"github.com/rdmastat/rdmastat/internal/testing/testenv/servers"
)

func TestTrafficReachesInfluxDB(t *testing.T) {
	guest.RXE(t, 1)
	guest.Hold(t, guest.Load{Name: awkwardName, QPs: 4})
	db := servers.StartInfluxDB(t)
	settings := fmt.Sprintf(`
		[agent]
		precision = "1ms"
		[[outputs.influxdb]]
		urls = [%q]
		database = "rdma"
		timeout = %q`, db.URL, guest.Patience)

	var sent []int64
	for _, rounds := range []int{30, 70} {
		traffic(t, rounds)
		sent = append(sent, guest.ReadInt(t, devicePath("rxe0", "ports/1/hw_counters/sent_pkts")))
		assert.Empty(t, once(t, settings), "the points go to the database alone")
	}

	require.Greater(t, sent[1], sent[0])
	for _, query := range []string{
		`SELECT sent_pkts AS n FROM rdma_hw_counters WHERE host = 'guest' AND device = 'rxe0' AND port = '1'`,
		`SELECT tx_packets AS n FROM rdma_traffic WHERE host = 'guest' AND device = 'rxe0' AND port = '1'`,
	} {
		var stored []int64
		for _, row := range db.Query("rdma", query) {
			stored = append(stored, row.Int("n"))
		}
		assert.Equal(t, sent, stored, query)
	}
	rows := db.Query("rdma", `SELECT last(qp) FROM rdma_owner WHERE owner_type = 'process' GROUP BY comm`)
	require.Len(t, rows, 1)
	assert.Equal(t, awkwardNameCleaned, rows[0].Tags["comm"])
	assert.Equal(t, int64(4), rows[0].Int("last"))
}
