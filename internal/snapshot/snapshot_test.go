package snapshot_test

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rdmastat/rdmastat/internal/snapshot"
	"github.com/rdmastat/rdmastat/internal/testing/fakehost"
	"github.com/rdmastat/rdmastat/internal/testing/polltest"
	"github.com/rdmastat/rdmastat/pkg/collector"
)

func TestPrintable(t *testing.T) {
	for raw, want := range map[string]string{
		"train 0":        "train 0",
		"訓練":             "訓練",
		"\x1b[2J\a\n":    "%1B[2J%07%0A",
		"\u009b31m":      "%C2%9B31m",
		"a\u202eb\u200b": "a%E2%80%AEb%E2%80%8B",
		"\xff":           "%FF",
	} {
		assert.Equal(t, want, snapshot.Printable(raw))
	}
}

func TestCompareNames(t *testing.T) {
	want := []string{"", "mlx5_", "mlx5_2", "mlx5_2/1", "mlx5_2/10", "mlx5_9", "mlx5_10", "mlx5_100", "mlx5_bond_0", "rxe0"}
	for i, a := range want {
		assert.Zero(t, snapshot.CompareNames(a, a))
		for _, b := range want[i+1:] {
			assert.Negative(t, snapshot.CompareNames(a, b), "%q before %q", a, b)
			assert.Positive(t, snapshot.CompareNames(b, a), "%q after %q", b, a)
		}
	}
}

func TestSettingsForADatabaseBlindNothing(t *testing.T) {
	h := fakehost.New(t.TempDir())
	d := h.Add("mlx5_0", fakehost.MLX5RoCE("eth0"))
	h.SetEthtool("eth0", map[string]uint64{"rx_crc_errors_phy": 3})
	h.AddProcess(70, "train", "/system.slice/slurmstepd.scope/job_12/step_0")
	d.SetObjects(fakehost.QPs, fakehost.RC(9, 1, 6).With(fakehost.Thread(70)))
	cfg, err := polltest.Config(`
		vendor_tags = []
		rates = false
		backend.ethtool.counters = []
		backend.nldev = { owner_tags = [], owners_interval = "1d", max_points = 1 }`)
	require.NoError(t, err)
	c, err := collector.New(snapshot.Unabridged(cfg, time.Hour), collector.Options{Host: h})
	require.NoError(t, err)
	defer c.Close()
	assert.Equal(t, "1d", cfg.Backend["nldev"]["owners_interval"], "the user's own configuration stays")

	var host *snapshot.Host
	for i := range 2 { // the second has the owners only as standing points
		d.Set("ports/1/counters/port_rcv_data", 1000*i)
		result, err := c.PollAndWait(t.Context(), time.Hour)
		require.NoError(t, err)
		host = snapshot.New(result)
		h.Advance(2 * time.Second)
	}
	port := host.Devices[0].Ports[0]
	assert.Equal(t, "eth0", port.Netdev)
	assert.Equal(t, 2000.0, port.Rates["rx_bytes"])
	assert.EqualValues(t, 3, port.Counters[snapshot.Counter{Measurement: snapshot.Ethtool, Name: "rx_crc_errors_phy", Netdev: "eth0"}])
	require.Len(t, host.Owners, 1)
	assert.Equal(t, []string{"train", "70", "job 12"}, []string{host.Owners[0].Tag("comm"), host.Owners[0].Tag("pid"), host.Owners[0].Workload()})
}

func TestRiseLeavesOutResetsAndSaturation(t *testing.T) {
	h := fakehost.New(t.TempDir())
	d := h.Add("mlx5_0", fakehost.MLX5())
	poller := polltest.New(t, h, `counter_include = ["VL15_dropped", "link_error_recovery", "local_link_integrity_errors"]`)
	poll := func(dropped, recoveries, integrity int) *snapshot.Port {
		d.Set("ports/1/counters/VL15_dropped", dropped)
		d.Set("ports/1/counters/link_error_recovery", recoveries)
		d.Set("ports/1/counters/local_link_integrity_errors", integrity)
		return snapshot.New(poller.Next().Result).Devices[0].Ports[0]
	}
	before, after := poll(5, 9, 15), poll(8, 2, 15)
	rise := after.Rise(before)
	raw := slices.DeleteFunc(snapshot.Sorted(rise), func(c snapshot.Counter) bool { return c.Measurement != snapshot.Standard })
	require.Equal(t, []snapshot.Counter{{Measurement: snapshot.Standard, Name: "VL15_dropped"}}, raw)
	assert.EqualValues(t, 3, rise[raw[0]])
	assert.Equal(t, []string{"local_link_integrity_errors"}, after.Saturated)
}
