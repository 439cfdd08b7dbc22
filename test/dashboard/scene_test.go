//go:build linux

package dashboard

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rdmastat/rdmastat/internal/host/recording"
	"github.com/rdmastat/rdmastat/internal/testing/fakehost"
	"github.com/rdmastat/rdmastat/internal/testing/testenv"
	"github.com/rdmastat/rdmastat/pkg/collector"
	_ "github.com/rdmastat/rdmastat/plugins/backends/all" // registers the backends
)

// Polls come out of step with the dashboard's minutes, for a little over six of them.
const (
	polls = 17
	step  = 23 * time.Second
)

const (
	qpRTS = 3
	qpERR = 6
)

// scene stages a host, and returns what brings it to a poll.
type scene func(t *testing.T, host *fakehost.Host) (advance func(poll int))

// climb sets counters as if they had risen at the given rates since the first poll.
func climb(d *fakehost.Device, poll int, perSecond map[string]int) {
	for file, rate := range perSecond {
		d.Set("ports/1/"+file, rate*poll*int(step.Seconds()))
	}
}

func slurmJob(id int) string {
	return fmt.Sprintf("/system.slice/slurmstepd.scope/job_%d/step_0/user/task_0", id)
}

// busy has a congested RoCE port, an InfiniBand port with errors whose byte counter is cleared
// halfway, and a job of two programs on both.
func busy(_ *testing.T, host *fakehost.Host) func(int) {
	roce, ib := host.Add("mlx5_0", fakehost.MLX5RoCE("eth0")), host.Add("mlx5_1", fakehost.MLX5())
	host.AddProcess(10, "python", slurmJob(101))
	host.AddProcess(11, "loader", slurmJob(101))
	python, loader := fakehost.Thread(10), fakehost.Thread(11)
	roce.SetObjects(fakehost.QPs, fakehost.RC(1, 1, qpRTS).With(python), fakehost.RC(2, 1, qpRTS).With(python), fakehost.RC(3, 2, qpRTS).With(loader))
	roce.SetObjects(fakehost.MRs, fakehost.MR(1, 1, 4096).With(python), fakehost.MR(2, 2, 1000).With(loader))
	ib.SetObjects(fakehost.QPs, fakehost.RC(1, 1, qpRTS).With(python))

	return func(poll int) {
		climb(roce, poll, map[string]int{
			"counters/port_rcv_data": 1000, "counters/port_xmit_data": 2000, "counters/port_rcv_packets": 30, "counters/port_xmit_packets": 40,
			"hw_counters/np_ecn_marked_roce_packets": 9, "hw_counters/np_cnp_sent": 8, "hw_counters/rp_cnp_handled": 7,
			"hw_counters/local_ack_timeout_err": 1, "hw_counters/out_of_sequence": 2, "hw_counters/out_of_buffer": 3,
		})
		seconds := uint64(poll) * uint64(step.Seconds())
		host.SetEthtool("eth0", map[string]uint64{
			"rx_prio3_pause": 50 * seconds, "rx_prio3_pause_duration": 250_000 * seconds,
			"tx_prio3_pause": 5 * seconds, "tx_prio3_pause_duration": 10_000 * seconds,
		})
		climb(ib, poll, map[string]int{"counters/port_xmit_wait": 600, "counters/symbol_error": 2})
		climb(ib, poll%10, map[string]int{"counters/port_rcv_data": 100})
	}
}

// sick has a port that flaps twice, a card with three faults, one that hangs at the last poll,
// and a job with a failed queue pair.
func sick(t *testing.T, host *fakehost.Host) func(int) {
	host.Advance(5 * time.Second)
	flapping, faulty := host.Add("mlx5_0", fakehost.MLX5()), host.Add("mlx5_1", fakehost.MLX5())
	host.Add("mlx5_2", fakehost.MLX5())
	faulty.Set("ports/1/state", "1: DOWN")
	faulty.Set("ports/1/phys_state", "2: Polling")
	faulty.Set("ports/1/counters/link_downed", 255)
	faulty.Set("device/current_link_width", 8)
	host.AddProcess(10, "python", slurmJob(102))
	flapping.SetObjects(fakehost.QPs, fakehost.RC(1, 1, qpERR).With(fakehost.Thread(10)))
	flapping.SetObjects(fakehost.MRs, fakehost.MR(1, 1, 4096).With(fakehost.Thread(10)))

	var hung atomic.Bool
	host.Intercept(func(call string) error {
		if hung.Load() && strings.Contains(call, "mlx5_2") {
			<-t.Context().Done()
		}
		return nil
	})
	return func(poll int) {
		climb(flapping, poll, map[string]int{"counters/port_rcv_data": 10, "counters/port_xmit_data": 20})
		flapping.Set("ports/1/counters/link_downed", 3+poll/8)
		hung.Store(poll == polls-1)
	}
}

// record plays a scene into a recording, and returns the file and the time of its first poll.
func record(t *testing.T, stage scene) (path string, began time.Time) {
	t.Helper()
	host := fakehost.New(t.TempDir())
	began = host.Now()
	advance := stage(t, host)
	file, err := os.Create(filepath.Join(t.TempDir(), "scene.rec"))
	require.NoError(t, err)
	defer file.Close()
	recorder := recording.NewRecorder(host, file)
	c, err := collector.New(collector.DefaultConfig(), collector.Options{Host: recorder})
	require.NoError(t, err)
	defer c.Close()
	for poll := range polls {
		advance(poll)
		_, err := c.PollAndWait(t.Context(), time.Minute)
		require.NoError(t, err)
		host.Advance(step)
	}
	require.NoError(t, recorder.Close())
	return file.Name(), began
}

// ship has the program write a recording to InfluxDB, with the owners in a database of their own.
func ship(t *testing.T, recording, hostname, url string, wantStatus int) {
	t.Helper()
	config := filepath.Join(t.TempDir(), "rdmastat.toml")
	require.NoError(t, os.WriteFile(config, fmt.Appendf(nil, `
[agent]
  hostname = %q
[[inputs.rdmastat]]
  [inputs.rdmastat.backend.nldev]
    owner_tags = ["comm", "job_id"]
[[outputs.influxdb]]
  alias = "metrics"
  urls = [%[2]q]
  database = "metrics"
  namedrop = ["rdma_owner"]
[[outputs.influxdb]]
  alias = "owners"
  urls = [%[2]q]
  database = "owners"
  namepass = ["rdma_owner"]
`, hostname, url), 0o644))
	cmd := exec.Command(testenv.Binary(t), "-config", config, "-replay", recording)
	log, err := cmd.CombinedOutput()
	require.Equal(t, wantStatus, cmd.ProcessState.ExitCode(), "%v\n%s", err, log)
}
