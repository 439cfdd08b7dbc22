package doctor_test

import (
	"os"
	"path"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rdmastat/rdmastat/internal/cli/doctor"
	"github.com/rdmastat/rdmastat/internal/health"
	"github.com/rdmastat/rdmastat/internal/monitor"
	"github.com/rdmastat/rdmastat/internal/testing/fakehost"
	"github.com/rdmastat/rdmastat/internal/testing/polltest"
)

func write(t *testing.T, h *fakehost.Host, config string, verbose bool) string {
	p := polltest.NewJudged(t, monitor.Options{Host: h}, health.DefaultConfig(), config)
	cfg, err := polltest.Config(config)
	require.NoError(t, err)
	exam := doctor.NewExam(t.Context(), p.Monitor, cfg, p.Next().Frame)
	var out strings.Builder
	require.NoError(t, exam.Write(&out, verbose))
	return out.String()
}

// unwrapped makes each run of white space one space.
func unwrapped(page string) string { return strings.Join(strings.Fields(page), " ") }

func examine(t *testing.T, h *fakehost.Host, config string) string {
	return unwrapped(write(t, h, config, true))
}

func TestExplanations(t *testing.T) {
	type (
		host   = *fakehost.Host
		device = *fakehost.Device
	)
	failing := func(part string, err error) func(host, device) {
		return func(h host, _ device) { h.Intercept(polltest.Fail(part, err)) }
	}
	ownedBy70 := func(d device) { d.SetObjects(fakehost.QPs, fakehost.RC(9, 1, 3).With(fakehost.Thread(70))) }
	for _, test := range []struct {
		name, config string
		stage        func(host, device) // on a host with a healthy RoCE card, mlx5_0
		want, not    []string
	}{
		{
			name: "a card without a driver",
			stage: func(h host, _ device) {
				for file, value := range map[string]string{"class": "0x020700", "vendor": "0x15b3", "device": "0x1021"} {
					h.Write("/sys/bus/pci/devices/0000:5e:00.0/"+file, value)
				}
			},
			want: []string{"not loaded the RDMA card at 0000:5e:00.0 (mellanox) has no driver"},
		},
		{
			name: "healthy",
			want: []string{"nldev: ok, netns mode shared", "found nldev: rdma_hw_counters(29)", "found sysfs: rdma_counters(21)", "found ethtool: rdma_pause(1)",
				"not mapped no counter of this device is mapped to these fields of rdma_traffic: retransmits, rx_discards,",
				"off rdma_rates remedy set rates = true"},
			not: []string{"denied", "EINVAL", "saturated", "filtered", "another netns", "failed"},
		},
		{name: "no ib_core", stage: func(h host, _ device) { h.Remove("/sys/class") },
			want: []string{"0 RDMA devices not loaded", "remedy load ib_core", "nldev: absent not loaded", "sysfs: absent not loaded"}},
		{name: "no driver", stage: func(_ host, d device) { d.Unregister() }, want: []string{"not loaded no RDMA device", "remedy load the card's RDMA driver"}},
		{name: "netlink denied", stage: failing("dial", syscall.EPERM),
			want: []string{"nldev: denied denied cannot open an RDMA netlink socket", "remedy allow AF_NETLINK", "sysfs: rdma_counters(21), rdma_hw_counters(29)"}},
		{name: "debugfs denied", want: []string{"usnic: denied", "remedy run as root or with CAP_DAC_READ_SEARCH", "usnic has no RDMA counters"},
			stage: func(h host, _ device) {
				h.Add("usnic_0", fakehost.USNIC("eth1"))
				h.Intercept(polltest.Fail("/sys/kernel/debug", syscall.EACCES))
			}},
		{name: "debugfs not mounted", stage: func(h host, _ device) { h.Add("usnic_0", fakehost.USNIC("eth1")) },
			want: []string{"not mounted usNIC flows are left out remedy mount debugfs"}},
		{name: "a file denied", stage: failing("counters/symbol_error", syscall.EACCES),
			want: []string{"denied sysfs: ports/1/counters/symbol_error: permission denied, so rdma_traffic lacks symbol_errors remedy run as"}},
		{name: "hidepid", want: []string{"denied other users' processes are hidden", "ProtectProc"}, stage: func(h host, d device) {
			ownedBy70(d)
			h.Intercept(polltest.Fail("/proc/70", syscall.EPERM))
		}},
		{name: "a foreign /proc", want: []string{"another pidns", "remedy run in the host's pid namespace"}, stage: func(h host, d device) {
			ownedBy70(d)
			h.Write("/proc/self/status", "NSpid:\t900\t1")
		}},
		{name: "EINVAL", stage: failing("read /sys/class/infiniband/mlx5_0/ports/1/counters/port_rcv_", syscall.EINVAL),
			want: []string{"EINVAL sysfs: ports/1/counters/{port_rcv_constraint_errors, port_rcv_data, ",
				"}: invalid argument, so rdma_traffic lacks rx_bytes, rx_packets, rx_errors remedy none: the driver or firmware refuses"},
			not: []string{"here: rx_bytes"}},
		{name: "no rate", stage: failing("/rate", syscall.EINVAL), want: []string{"EINVAL sysfs: ports/1/rate: invalid argument remedy none: some drivers never"}},
		{name: "no PMA", stage: func(_ host, d device) { d.Set("ports/1/counters/port_rcv_data", "N/A (no PMA)") },
			want: []string{"unsupported sysfs: ports/1/counters/port_rcv_data", "no performance agent"}},
		{name: "a management function", stage: func(h host, d device) {
			d.Set("ports/1/link_layer", "InfiniBand")
			h.Write(d.PCIPath+"/vpd", "SMDL=SW_MNG")
		},
			want: []string{"unsupported an NVLink management function is not asked for counters"}, not: []string{"does not count", "another netns"}},
		{name: "saturated", want: []string{"saturated port 1 VL15_dropped, link_downed: stuck at the maximum, so rdma_traffic lacks link_downs", "perfquery -R -C mlx5_0 -P 1"},
			stage: func(_ host, d device) {
				d.Set("ports/1/counters/link_downed", 255)
				d.Set("ports/1/counters/VL15_dropped", 65535)
			}},
		{name: "filtered counters", config: `counter_exclude = ["port_xmit_data", "np_*"]`, want: []string{
			"filtered ports/1/counters/{port_xmit_data}, so rdma_traffic lacks tx_bytes remedy change counter_include or counter_exclude",
			"filtered ports/1/hw_counters/{np_cnp_sent, np_ecn_marked_roce_packets}, so rdma_traffic lacks cnp_sent, ecn_marked",
		}},
		{name: "a filtered device", config: `device_exclude = ["mlx5_*"]`, want: []string{"mlx5_0 filtered the whole device", "remedy change device_include"}},
		{name: "a filtered backend", config: `backends = ["sysfs"]`, want: []string{`nldev: off filtered all that it reads remedy add "nldev" to backends`}},
		{name: "owners off", config: "rates = true\nbackend.nldev = { owners = false, details = ['qp'] }",
			want: []string{`off rdma_owner and rdma_qp_counters remedy set owners = "auto"`}, not: []string{"off rdma_rates", "off rdma_qp,"}},
		{name: "too many owners", config: "backend.nldev.max_points = 1", want: []string{"filtered 2 owners", "remedy raise max_points"},
			stage: func(_ host, d device) {
				d.SetObjects(fakehost.QPs, fakehost.GSI(1), fakehost.RC(9, 1, 3).With(fakehost.Thread(70)))
			}},
		{name: "exclusive mode", stage: func(h host, _ device) { h.SetExclusive() },
			want: []string{"netns mode exclusive", "another netns the mode is exclusive", "remedy run rdmastat in each"}},
		{name: "hidden from netlink", stage: func(_ host, d device) { d.HideFromNetlink() },
			want: []string{"another netns rdma_resources and rdma_owner: netlink does not show this device", "hostNetwork"}},
		{name: "a netdev elsewhere", stage: func(h host, d device) { h.Remove(d.PCIPath + "/net/eth0") },
			want: []string{"another netns port 1 rdma_pause, rdma_ethtool and carrier_downs: eth0 is in another network namespace"}},
		{name: "a foreign sysfs", want: []string{"another netns sysfs shows none of the device's counters"}, stage: func(h host, d device) {
			h.Remove(d.Path("ports/1/counters"))
			h.Remove(d.Path("ports/1/hw_counters"))
		}},
		{name: "a virtual function", want: []string{"a virtual function is not asked"}, stage: func(h host, d device) {
			h.Link(h.Add("mlx5_1", fakehost.MLX5RoCE("eth1")).PCIPath+"/physfn", "../"+path.Base(d.PCIPath))
		}},
		{name: "an unknown driver", stage: func(h host, _ device) { h.Add("new\x1b0", fakehost.Generic("newdrv", "frobs")) },
			want: []string{"new%1B0: newdrv", "rdmastat has no table for this driver"}},
		{name: "a failure", stage: failing("RES_GET", os.ErrClosed), want: []string{"nldev: failed", "see mlx5_0, below", "failed nldev: RES_GET"}},
	} {
		t.Run(test.name, func(t *testing.T) {
			h := fakehost.New(t.TempDir())
			d := h.Add("mlx5_0", fakehost.MLX5RoCE("eth0"))
			h.SetEthtool("eth0", map[string]uint64{"rx_prio3_pause": 0})
			if test.stage != nil {
				test.stage(h, d)
			}
			report := examine(t, h, test.config)
			for _, want := range test.want {
				assert.Contains(t, report, want)
			}
			for _, not := range test.not {
				assert.NotContains(t, report, not)
			}
		})
	}
}

func TestADeviceThatHangsIsLeftAlone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := fakehost.New(t.TempDir())
		h.Add("mlx5_0", fakehost.MLX5())
		hang, _ := polltest.Hang(t, "/mlx5_0")
		h.Intercept(hang)
		report := examine(t, h, "timeout = '20ms'\ncounter_exclude = ['x']")
		assert.Contains(t, report, "mlx5_0: not identified")
		assert.Contains(t, report, "timed out no answer within 20ms remedy look in dmesg")
	})
}

func TestWhatIsFilteredIsNotRead(t *testing.T) {
	h := fakehost.New(t.TempDir())
	h.Add("mlx5_0", fakehost.MLX5())
	h.Add("mlx5_1", fakehost.MLX5())
	assert.Contains(t, examine(t, h, "counter_exclude = ['symbol_error']\ndevice_exclude = ['mlx5_1']"), "{symbol_error}")
	calls := h.Calls()
	assert.Empty(t, polltest.Matching(calls, "symbol_error"))
	assert.Empty(t, polltest.Matching(calls, "mlx5_1"))
}
