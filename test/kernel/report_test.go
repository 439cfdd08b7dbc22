//go:build linux

package kernel_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rdmastat/rdmastat/internal/cli/report"
	"github.com/rdmastat/rdmastat/internal/testing/testenv"
	"github.com/rdmastat/rdmastat/internal/testing/testenv/guest"
	"github.com/rdmastat/rdmastat/internal/testing/testenv/vm"
)

// reportOf runs rdmastat report with arguments, and waits for the end of its output too.
func reportOf(t *testing.T, config string, args ...string) (r report.Report) {
	t.Helper()
	cmd := testenv.Command(t, slices.Concat([]string{"report", "-config", config, "-json"}, args)...)
	out, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", out)
	require.NoError(t, json.Unmarshal(out, &r), "%s", out)
	return r
}

func sentPackets(t *testing.T, device string) int64 {
	return rdmaStatistics(t, device)["sent_pkts"].(int64)
}

func TestReportGivesAJobAloneTheKernelsPackets(t *testing.T) {
	guest.RXE(t, 2)
	guest.Ping(t, 0, 3)
	before := rdmaStatistics(t, "rxe0")
	// A process that ends in the poll that first sees it is nobody's, so the stopped server keeps the
	// client waiting for some polls. Starts and ends are apart, since each can spoil a poll's list.
	r := reportOf(t, configFile(t, ""), "-interval", "200ms", "--", "timeout", "60", "sh", "-ec", `exec >/dev/null 2>&1
		rping -s -P -a "$0" & server=$!
		until rdma resource show cm_id | grep -q LISTEN; do :; done
		kill -STOP $server; sleep 1
		rping -c -a "$0" -C 20 & client=$!
		until rdma resource show cm_id | grep -q CONNECT; do :; done
		sleep 1; kill -CONT $server
		wait $client; sleep 1; kill $server; wait`, guest.Address(0))
	after := rdmaStatistics(t, "rxe0")

	used, idle := r.Devices[0], r.Devices[1]
	assert.Equal(t, report.Alone, used.Use, "%v", used.Others)
	for name, flow := range map[string]*report.Flow{"sent_pkts": used.Ports[0].TxPackets, "rcvd_pkts": used.Ports[0].RxPackets} {
		counted := after[name].(int64) - before[name].(int64)
		require.Greater(t, counted, int64(20))
		assert.Equal(t, &counted, flow.Total, name)
		assert.Greater(t, *flow.Peak, *flow.Mean, name)
	}
	assert.Equal(t, report.NotSeen, idle.Use)
	assert.Equal(t, new(int64(0)), idle.Ports[0].TxPackets.Total)
}

func TestReportNeverBillsASleepForItsNeighbour(t *testing.T) {
	guest.OnlyOn(t, vm.Newest)
	guest.RXE(t, 1)
	guest.StartPing(t, 0, guest.Identity{Cgroup: slurmStep("job_7", "0")})
	sender := []report.User{{Command: "rping", User: "root", Job: "7"}}

	d := reportOf(t, configFile(t, ""), "--", "sleep", "0.3").Devices[0]
	assert.Positive(t, *d.Ports[0].TxPackets.Total)
	assert.Equal(t, report.NotSeen, d.Use)
	assert.Equal(t, sender, d.Others)

	d = reportOf(t, configFile(t, ""), "-interval", "200ms", "--", "sh", "-c",
		`hold -device rxe0 >"$0" & until [ -s "$0" ]; do sleep 0.05; done; sleep 1; kill $!`, filepath.Join(t.TempDir(), "ready")).Devices[0]
	assert.Equal(t, report.Shared, d.Use)
	assert.Equal(t, sender, d.Others)
}

func TestReportFindsAJobByItsNumberBesideAModule(t *testing.T) {
	const sluid = "sEKNKTV3WPV500"
	guest.OnlyOn(t, vm.Newest)
	guest.RXE(t, 1)
	guest.Hold(t, guest.Load{Identity: guest.Identity{Cgroup: slurmStep(sluid, "0")}})
	t.Setenv("SLURM_JOB_ID", "8812")
	t.Setenv("SLURM_JOB_SLUID", sluid)
	use := func(job string) report.Use {
		return reportOf(t, configFile(t, ""), "-job", job, "--", "true").Devices[0].Use
	}

	assert.Equal(t, report.Alone, use("8812"))
	guest.KernelQP(t, "rpcrdma", guest.Address(0))
	assert.Equal(t, report.WithSystem, use(sluid))
}

func TestReportFromStartToEnd(t *testing.T) {
	guest.OnlyOn(t, vm.Newest)
	guest.RXE(t, 2)
	config, file := configFile(t, ""), filepath.Join(t.TempDir(), "start")
	before := sentPackets(t, "rxe0")
	guest.Run(t, fmt.Sprint(testenv.Binary(t), " report -job 42 -config ", config, " -start ", file))
	guest.Hold(t, guest.Load{Identity: guest.Identity{Cgroup: slurmStep("job_42", "0")}})
	guest.Ping(t, 0, 5)
	guest.Shell(t, "rdma link delete rxe1; rdma link add rxe1 type rxe netdev net1")

	r := reportOf(t, config, "-end", file)
	assert.Equal(t, report.Alone, r.Devices[0].Use)
	assert.Equal(t, new(sentPackets(t, "rxe0")-before), r.Devices[0].Ports[0].TxPackets.Total)
	assert.Nil(t, r.Devices[1].Ports[0].TxPackets.Total, "its counters are those of another registration")

	require.NoError(t, os.Chown(file, 1, 1))
	_, log := rdmastatExiting(t, 2, nil, "report", "-end", file)
	assert.Contains(t, log, "belongs to user 1")
}

func TestReportEndsThoughADriverHangs(t *testing.T) {
	guest.OnlyOn(t, vm.Newest)
	sick, _ := sickBesideHealthy(t, guest.InfiniBand)
	sick.Hang(t, guest.PMACall)
	config := filepath.Join(t.TempDir(), "rdmastat.toml")
	require.NoError(t, os.WriteFile(config, fmt.Appendf(nil, "[[inputs.rdmastat]]\ntimeout = '%v'", sickTimeout), 0o600))

	r := reportOf(t, config, "--", "true")
	assert.Contains(t, r.Devices[0].Notes, "did not answer every poll")
	assert.Equal(t, new(int64(0)), r.Devices[1].Ports[0].RxBytes.Total)
}
