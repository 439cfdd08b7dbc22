//go:build linux

package dashboard

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rdmastat/rdmastat/internal/host/recording"
	"github.com/rdmastat/rdmastat/internal/monitor"
	"github.com/rdmastat/rdmastat/internal/testing/fakehost"
	"github.com/rdmastat/rdmastat/internal/testing/testenv"
	"github.com/rdmastat/rdmastat/internal/testing/testenv/servers"
	_ "github.com/rdmastat/rdmastat/plugins/backends/all" // registers the backends
	"github.com/rdmastat/rdmastat/test/internal/fleet"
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
type scene func(host *fakehost.Host) (advance func(poll int))

// climb sets counters as if they had risen at the given rates since the first poll.
func climb(d *fakehost.Device, poll int, perSecond map[string]int) {
	for file, rate := range perSecond {
		d.Set("ports/1/"+file, rate*poll*int(step.Seconds()))
	}
}

func slurmJob(id int) string {
	return fmt.Sprintf("/system.slice/slurmstepd.scope/job_%d/step_0/user/task_0", id)
}

// The busy host and its program have names that would end a string or a regular expression. Those
// of the calm ones match them if they are taken for patterns.
const (
	busyHost, calmHost       = `n/"'.1`, `n/"'x1`
	busyProgram, calmProgram = `p/"'.*`, `p/"'x`
)

func addRoCE(host *fakehost.Host, mtu int) *fakehost.Device {
	d := host.Add("mlx5_0", fakehost.MLX5RoCE("eth0"))
	host.Write("/sys/class/net/eth0/mtu", mtu)
	host.SetDCB(map[string][]byte{"eth0": fakehost.DCB(1<<3, fakehost.ByDSCP)})
	return d
}

var nfs = fakehost.U32(63, 1).With(fakehost.U32(21, 9), fakehost.Module("rpcrdma"))

// calm has nothing wrong.
func calm(host *fakehost.Host) func(int) {
	roce := addRoCE(host, 9000)
	host.AddProcess(10, calmProgram, slurmJob(100))
	roce.SetObjects(fakehost.Contexts, fakehost.Context(1).With(fakehost.Thread(10)))
	return func(poll int) { climb(roce, poll, map[string]int{"counters/port_xmit_data": 20}) }
}

// busy has a congested RoCE port, an InfiniBand port with errors whose byte counter is cleared
// early on, a card that discards, and a job of two programs. NFS is connected over the RoCE port.
func busy(host *fakehost.Host) func(int) {
	roce, card := addRoCE(host, 9000), fakehost.MLX5()
	card.Hardware = append(card.Hardware, "req_transport_retries_exceeded")
	ib, efa := host.Add("mlx5_1", card), host.Add("efa_0", fakehost.Generic("efa", "rx_drops"))
	efa.Set("ports/1/rate", "200 Gb/sec (4X HDR)")
	host.AddProcess(10, busyProgram, slurmJob(101))
	host.AddProcess(11, "loader", slurmJob(101))
	trainer, loader := fakehost.Thread(10), fakehost.Thread(11)
	roce.SetObjects(fakehost.Contexts, fakehost.Context(1).With(trainer))
	roce.SetObjects(fakehost.QPs, fakehost.RC(1, 1, qpRTS).With(trainer), fakehost.RC(2, 1, qpRTS).With(trainer))
	roce.SetObjects(fakehost.CMIDs, nfs)
	roce.SetObjects(fakehost.MRs, fakehost.MR(1, 1, 4096).With(trainer))
	ib.SetObjects(fakehost.QPs, fakehost.RC(1, 1, qpRTS).With(trainer), fakehost.RC(2, 2, qpERR).With(loader))
	ib.SetObjects(fakehost.MRs, fakehost.MR(2, 2, 1000).With(loader))
	roce.Log("firmware version: 28.41.1000")
	ib.Log("High temperature on sensors with bit set 0 1")

	return func(poll int) {
		climb(roce, poll, map[string]int{
			"counters/port_rcv_data": 1000, "counters/port_xmit_data": 2000,
			"counters/port_rcv_packets": 30, "counters/port_xmit_packets": 40,
			"hw_counters/np_ecn_marked_roce_packets": 9, "hw_counters/np_cnp_sent": 8, "hw_counters/rp_cnp_handled": 7,
			"hw_counters/local_ack_timeout_err": 1, "hw_counters/out_of_sequence": 2, "hw_counters/out_of_buffer": 3,
		})
		seconds := uint64(poll) * uint64(step.Seconds())
		host.SetEthtool("eth0", map[string]uint64{
			"rx_prio3_pause": 50 * seconds, "rx_prio3_pause_duration": 250_000 * seconds,
			"tx_prio3_pause": 5 * seconds, "tx_prio3_pause_duration": 10_000 * seconds,
		})
		climb(ib, poll, map[string]int{
			"counters/port_xmit_wait": 600, "counters/symbol_error": 2,
			"hw_counters/req_transport_retries_exceeded": 4, "hw_counters/req_cqe_error": 5,
		})
		climb(ib, (poll+polls-2)%polls, map[string]int{"counters/port_rcv_data": 100})
		climb(efa, poll, map[string]int{"hw_counters/rx_drops": 6})
	}
}

// restless has a job beside which NFS comes and goes, and one that has its card to itself only at first.
func restless(host *fakehost.Host) func(int) {
	roce, ib := addRoCE(host, 9000), host.Add("mlx5_1", fakehost.MLX5())
	host.AddProcess(10, "steady", slurmJob(102))
	host.AddProcess(11, "crowded", slurmJob(103))
	steady, crowded := fakehost.Context(1).With(fakehost.Thread(10)), fakehost.Context(2).With(fakehost.Thread(11))
	roce.SetObjects(fakehost.Contexts, steady)
	ib.SetObjects(fakehost.Contexts, crowded)
	return func(poll int) {
		roce.SetObjects(fakehost.CMIDs)
		if poll%4 == 0 {
			roce.SetObjects(fakehost.CMIDs, nfs)
		}
		if poll == 3 {
			ib.SetObjects(fakehost.Contexts, steady, crowded)
		}
		climb(roce, poll, map[string]int{"counters/port_xmit_data": 30})
		climb(ib, poll, map[string]int{"counters/port_xmit_data": 50})
	}
}

// odd has a small MTU and a narrow PCIe link. A saturated counter shows last 92 s before the end.
func odd(host *fakehost.Host) func(int) {
	roce := addRoCE(host, 1500)
	roce.Set("device/current_link_width", 8)
	ib := host.Add("mlx5_1", fakehost.MLX5())
	return func(poll int) {
		climb(ib, poll, map[string]int{"counters/port_rcv_data": 10})
		ib.Set("ports/1/counters/link_downed", 255)
		if poll > polls-5 {
			ib.Set("ports/1/counters/link_downed", 0)
		}
	}
}

// record plays a scene into a recording, and returns the file and the time of its first poll.
func record(t *testing.T, stage scene) (path string, began time.Time) {
	t.Helper()
	host := fakehost.New(t.TempDir())
	began = host.Now()
	advance := stage(host)
	file, err := os.Create(filepath.Join(t.TempDir(), "scene.rec"))
	require.NoError(t, err)
	defer file.Close()
	recorder := recording.NewRecorder(host, file)
	c, err := monitor.New(monitor.DefaultConfig(), monitor.Options{Host: recorder})
	require.NoError(t, err)
	defer c.Close()
	for poll := range polls {
		advance(poll)
		_, err := c.Poll(t.Context(), time.Minute)
		require.NoError(t, err)
		host.Advance(step)
	}
	require.NoError(t, recorder.Close())
	return file.Name(), began
}

// site is both databases. InfluxDB has the owners in a database of their own.
type site struct {
	influxDB   *servers.InfluxDB
	prometheus *servers.Prometheus
	// end is the time of the last poll.
	end time.Time
}

// add puts a scene into both, with an output that drops so many points a second and has twice as many rejected.
// One that drops any cannot write its state either. A replay has neither, so both are written here.
func (s *site) add(t *testing.T, hostname string, stage scene, drops int) {
	t.Helper()
	recording, began := record(t, stage)
	s.end = began.Add((polls - 1) * step)
	config := testenv.Save(t, fmt.Sprintf(`
[agent]
  hostname = %[1]q
[[inputs.rdmastat]]
  [inputs.rdmastat.backend.nldev]
    owner_tags = ["comm", "job_id"]
    usage = true
[[outputs.influxdb]]
  alias = "metrics"
  urls = [%[2]q]
  database = "metrics"
  namedrop = ["rdma_owner", "rdma_usage"]
[[outputs.influxdb]]
  alias = "owners"
  urls = [%[2]q]
  database = "owners"
  namepass = ["rdma_owner", "rdma_usage"]
`, hostname, s.influxDB.URL))
	log, err := testenv.Command(t, "-config", config, "-replay", recording).CombinedOutput()
	require.NoError(t, err, "%s", log)

	pages := fleet.Pages(t, config, recording, polls)
	var lines strings.Builder
	for poll := range pages {
		at := began.Add(time.Duration(poll) * step)
		for field, rate := range map[string]int{"dropped": drops, "rejected": 2 * drops} {
			count := rate * poll * int(step.Seconds())
			pages[poll] += fmt.Sprintf("rdma_output_%s_total{host=%q,output=\"far\"} %d\n", field, hostname, count)
			fmt.Fprintf(&lines, "rdma_output,host=%s,output=far %s=%di %d\n", hostname, field, count, at.UnixNano())
		}
		failing := min(drops, 1)
		pages[poll] += fmt.Sprintf("rdma_buffer_spool_failing{host=%q,output=\"far\"} %d\n", hostname, failing)
		fmt.Fprintf(&lines, "rdma_buffer,host=%s,output=far spool_failing=%di %d\n", hostname, failing, at.UnixNano())
		if failing == 1 {
			pages[poll] += fmt.Sprintf("rdma_health_unsaved{host=%q} 1\n", hostname)
			fmt.Fprintf(&lines, "rdma_health,host=%s unsaved=1i %d\n", hostname, at.UnixNano())
		}
	}
	fleet.Feed(t, s.prometheus, hostname+":19879", pages, began, step)
	response, err := http.Post(s.influxDB.URL+"/write?db=metrics", "", strings.NewReader(lines.String()))
	require.NoError(t, err)
	defer response.Body.Close()
	require.Equal(t, http.StatusNoContent, response.StatusCode)
}
