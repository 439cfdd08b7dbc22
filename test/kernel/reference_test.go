//go:build linux

package kernel_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rdmastat/rdmastat/internal/testing/testenv/guest"
)

// rdma returns the rows of "rdma -j ARGS", with their numbers as int64.
func rdma(t *testing.T, args string) []fields {
	t.Helper()
	decoder := json.NewDecoder(strings.NewReader(guest.Run(t, "rdma -j "+args)))
	decoder.UseNumber()
	var rows []fields
	require.NoError(t, decoder.Decode(&rows))
	for _, row := range rows {
		for key, value := range row {
			if number, ok := value.(json.Number); ok {
				n, err := number.Int64()
				require.NoError(t, err)
				row[key] = n
			}
		}
	}
	return rows
}

// rdmaCounts returns the one row of "rdma -j ARGS", less what identifies it.
func rdmaCounts(t *testing.T, args string) fields {
	t.Helper()
	rows := rdma(t, args)
	require.Len(t, rows, 1)
	for _, key := range []string{"ifindex", "ifname", "port"} {
		delete(rows[0], key)
	}
	require.NotEmpty(t, rows[0])
	return rows[0]
}

func rdmaStatistics(t *testing.T, device string) fields {
	t.Helper()
	return rdmaCounts(t, "statistic show link "+device+"/1")
}

func rdmaResources(t *testing.T, device string) fields {
	t.Helper()
	return rdmaCounts(t, "resource show "+device)
}

func devicePath(device, file string) string { return "/sys/class/infiniband/" + device + "/" + file }

// counterFiles returns the numbers in a folder of a device.
func counterFiles(t *testing.T, device, folder string) fields {
	t.Helper()
	files, err := os.ReadDir(devicePath(device, folder))
	require.NoError(t, err)
	counters := fields{}
	for _, file := range files {
		if file.Name() != "lifespan" {
			counters[file.Name()] = guest.ReadInt(t, devicePath(device, folder+"/"+file.Name()))
		}
	}
	return counters
}

func sysfsCounters(t *testing.T, device string) fields {
	t.Helper()
	return counterFiles(t, device, "ports/1/hw_counters")
}

// sysfsEnum splits a value such as "4: ACTIVE".
func sysfsEnum(t *testing.T, path string) (code int64, name string) {
	t.Helper()
	_, err := fmt.Sscanf(guest.ReadText(t, path), "%d: %s", &code, &name)
	require.NoError(t, err)
	return code, name
}

// traffic sends rping traffic within rxe0, and returns the device's counters after it.
func traffic(t *testing.T, rounds int) fields {
	t.Helper()
	guest.Ping(t, 0, rounds)
	counters := settledCounters(t)
	require.Greater(t, counters["sent_pkts"], int64(rounds))
	return counters
}

// settledCounters returns rxe0's counters once a connection's last messages have passed.
func settledCounters(t *testing.T) (counters fields) {
	t.Helper()
	guest.Await(t, "the counters to settle", func() bool {
		last := counters
		time.Sleep(200 * time.Millisecond)
		counters = rdmaStatistics(t, "rxe0")
		return maps.Equal(last, counters)
	})
	return counters
}
