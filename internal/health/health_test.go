package health_test

import (
	"bytes"
	"fmt"
	"os"
	"path"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rdmastat/rdmastat/internal/health"
	"github.com/rdmastat/rdmastat/internal/monitor"
	"github.com/rdmastat/rdmastat/internal/node"
	"github.com/rdmastat/rdmastat/internal/testing/fakehost"
	"github.com/rdmastat/rdmastat/internal/testing/polltest"
)

// scene is a host with one healthy InfiniBand card, ib0, to which a test adds.
type scene struct {
	*fakehost.Host
	t      *testing.T
	ib     *fakehost.Device
	config string
	cfg    health.Config
	opts   health.Options
	// during holds what happens between polls, which are a second apart.
	during []func()

	collector *monitor.Monitor
	engine    *health.Engine
}

func newScene(t *testing.T) *scene {
	h := fakehost.New(t.TempDir())
	return &scene{
		Host: h, t: t, ib: h.Add("ib0", fakehost.MLX5()), config: `timeout = "1m"`, during: []func(){func() {}},
		cfg: health.DefaultConfig(), opts: health.Options{Check: true},
	}
}

// newDaemonScene is judged as the daemon does it.
func newDaemonScene(t *testing.T) *scene {
	s := newScene(t)
	s.opts.Check = false
	return s
}

// poll judges the host as it is now. The first one takes the configuration.
func (s *scene) poll() health.Report {
	if s.engine == nil {
		cfg, err := polltest.Config(s.config)
		require.NoError(s.t, err)
		s.opts.Input = cfg.HealthInput()
		s.collector, err = monitor.New(cfg, monitor.Options{
			Host: s.Host, Unabridged: s.opts.Check, SurveyInterval: time.Second,
		})
		require.NoError(s.t, err)
		s.t.Cleanup(func() { require.NoError(s.t, s.collector.Close()) })
		s.engine, err = health.New(s.cfg, s.opts)
		require.NoError(s.t, err)
	}
	result, err := s.collector.Poll(s.t.Context(), time.Hour)
	require.NoError(s.t, err)
	return judge(s.engine, result)
}

func (s *scene) after(d time.Duration) health.Report {
	s.Advance(d)
	return s.poll()
}

// judge is one whole check.
func (s *scene) judge() health.Report {
	report := s.poll()
	for _, change := range s.during {
		change()
		report = s.after(time.Second)
	}
	require.NoError(s.t, s.engine.Close())
	return report
}

// finds asserts that the findings, but for the notes, begin as wanted. With none wanted the host is OK.
func (s *scene) finds(report health.Report, want ...string) {
	s.t.Helper()
	var got []string
	for _, f := range report.Findings {
		if f.Status == health.OK {
			continue
		}
		line := strings.Join(strings.Fields(f.String()), " ")
		if i := len(got); i < len(want) && strings.HasPrefix(line, want[i]) {
			line = want[i]
		}
		got = append(got, line)
	}
	assert.Equal(s.t, strings.Join(want, "\n"), strings.Join(got, "\n"))
}

func notesOf(report health.Report) (notes string) {
	for _, f := range report.Findings {
		if f.Status == health.OK {
			notes += f.Summary() + "\n"
		}
	}
	return notes
}

func (s *scene) then(changes ...func()) { s.during = changes }

func (s *scene) roce() *fakehost.Device {
	return s.Add("r0", fakehost.MLX5RoCE("eth_r0"))
}

func (s *scene) ignore(pattern string) { s.cfg.Ignore = []string{pattern} }

func setState(d *fakehost.Device, port int, state, physical string) *fakehost.Device {
	d.Set(fmt.Sprintf("ports/%d/state", port), state)
	d.Set(fmt.Sprintf("ports/%d/phys_state", port), physical)
	return d
}

func disable(d *fakehost.Device) *fakehost.Device { return setState(d, 1, "1: DOWN", "3: Disabled") }

func unplug(d *fakehost.Device) { setState(d, 1, "1: DOWN", "2: Polling") }

func count(d *fakehost.Device, file string, value int) { d.Set("ports/1/counters/"+file, value) }

func (s *scene) vf(name string, of *fakehost.Device) *fakehost.Device {
	d := s.Add(name, fakehost.MLX5())
	s.Link(d.PCIPath+"/physfn", "../"+path.Base(of.PCIPath))
	return d
}

// bridge stages an NVLink management function as anyone but root sees it.
func (s *scene) bridge() *fakehost.Device {
	d := s.Add("bridge", fakehost.MLX5())
	d.Set("board_id", "MT_0000009999") // one that is not listed
	d.Set("ports/1/rate", "100 Gb/sec (2X HDR)")
	s.Write(d.PCIPath+"/current_link_width", 2)
	s.Intercept(polltest.Fail("read "+d.Path("ports/1/counters/"), syscall.EINVAL))
	return d
}

func TestVerdicts(t *testing.T) {
	const ok, warning, critical, unknown = 0, 1, 2, 3
	for _, test := range []struct {
		name  string
		stage func(*scene)
		code  int
		// want has the beginning of each finding that is not a note, and note a part of one that is.
		want []string
		note string
	}{
		{name: "healthy", stage: func(*scene) {}},
		{name: "deferred is active", stage: func(s *scene) { setState(s.ib, 1, "5: ACTIVE_DEFER", "5: LinkUp") }},
		{
			name: "gone and back, with counts that started anew", code: critical, want: []string{"CRITICAL answer ib0: disappeared"},
			stage: func(s *scene) {
				s.then(s.ib.Unregister, func() { count(s.Add("ib0", fakehost.MLX5()), "symbol_error", 500) })
			},
		},
		{name: "the flap that saturates", code: warning, want: []string{"WARNING flaps ib0/1: the link went down between"}, stage: func(s *scene) {
			s.cfg.Skip = []string{"saturated"}
			count(s.ib, "link_downed", 254)
			s.then(func() { count(s.ib, "link_downed", 255) })
		}},
		{name: "unreadable error counter", note: "1 counter could not be read", stage: func(s *scene) {
			s.Intercept(polltest.Fail("counters/symbol_error", syscall.EINVAL))
		}},
		{name: "dumps forbidden", note: "were not seen", stage: func(s *scene) {
			s.config += "\nbackend.nldev.owners = false"
			s.ib.SetObjects(fakehost.QPs, fakehost.RC(10, 1, 6))
		}},

		{name: "no link", code: critical, want: []string{"CRITICAL state ib0/1: is DOWN, Polling"}, stage: func(s *scene) { unplug(s.ib) }},
		{name: "no subnet manager", code: critical, want: []string{"CRITICAL state ib0/1: is INIT, LinkUp; no subnet manager"},
			stage: func(s *scene) { setState(s.ib, 1, "2: INIT", "5: LinkUp") }},
		{name: "an ignored port", stage: func(s *scene) {
			setState(s.Add("mlx4_0", fakehost.MLX4()), 2, "1: DOWN", "2: Polling")
			s.ignore("mlx4_0/2")
		}},
		{name: "unused InfiniBand", note: "ib1/1: is Disabled, and taken to be unused", stage: func(s *scene) {
			d := disable(s.Add("ib1", fakehost.MLX5()))
			d.Set("ports/1/rate", "10 Gb/sec (4X SDR)")
			s.Write(d.PCIPath+"/current_link_width", 4)
			count(d, "symbol_error", 65535)
		}},
		{name: "InfiniBand unplugged at this end", code: critical, want: []string{"CRITICAL state ib1/1: is DOWN, Disabled, and was in use"},
			stage: func(s *scene) {
				d := disable(s.Add("ib1", fakehost.MLX5()))
				count(d, "port_rcv_packets", 9)
				count(d, "link_downed", 1)
			}},
		{name: "unused Ethernet", note: "unused", stage: func(s *scene) {
			disable(s.roce())
			s.Write("/sys/class/net/eth_r0/carrier_down_count", 1)
		}},
		{name: "Ethernet that carried traffic", code: critical, want: []string{"CRITICAL state r0/1: is DOWN, Disabled, and was in use"},
			stage: func(s *scene) { count(disable(s.roce()), "port_xmit_packets", 9) }},
		{name: "Ethernet that had a carrier", code: warning, want: []string{"WARNING state r0/1"}, stage: func(s *scene) {
			disable(s.roce())
			s.Write("/sys/class/net/eth_r0/carrier_down_count", 2)
		}},

		{name: "enough ports at the right rate", stage: func(s *scene) { s.opts.MinPorts, s.opts.MinRate = 1, 400e9 }},
		{name: "too few ports", code: critical, want: []string{"CRITICAL ports 1 active port, expected at least 2"}, stage: func(s *scene) {
			s.opts.MinPorts = 2
			disable(s.Add("ib1", fakehost.MLX5()))
			s.vf("vf0", s.ib)
			s.bridge()
		}},
		{name: "too slow", code: critical, want: []string{"CRITICAL rate ib0/1: runs at 400 Gb/s, expected at least 800 Gb/s"},
			stage: func(s *scene) { s.opts.MinRate = 800e9 }},
		{name: "a rate that cannot be read", code: unknown, want: []string{"UNKNOWN rate ib0/1"}, stage: func(s *scene) {
			s.opts.MinRate = 400e9
			s.Intercept(polltest.Fail("/rate", syscall.EINVAL))
		}},
		{name: "slower than a sibling", code: warning, want: []string{"WARNING siblings ib1/1: runs at 200 Gb/s, where ib0/1"},
			stage: func(s *scene) { s.Add("ib1", fakehost.MLX5()).Set("ports/1/rate", "200 Gb/sec (2X NDR)") }},
		{name: "slower, and no sibling", stage: func(s *scene) {
			s.Add("mlx4_0", fakehost.MLX4())
			s.roce().Set("ports/1/rate", "100 Gb/sec (4X EDR)")
			s.Add("irdma0", fakehost.Generic("ice"))
			s.Add("irdma1", fakehost.Generic("ice")).Set("ports/1/rate", "25 Gb/sec (1X EDR)")
		}},

		{name: "PCIe", code: warning, want: []string{"WARNING pcie ib0: PCIe runs at x8 where the card can do x16, and at 16 GT/s where the card can do 32 GT/s"},
			stage: func(s *scene) {
				s.Write(s.ib.PCIPath+"/current_link_width", 8)
				s.Write(s.ib.PCIPath+"/current_link_speed", "16.0 GT/s PCIe")
				s.vf("vf0", s.ib) // which must not repeat it
			}},
		{name: "a skipped check", stage: func(s *scene) {
			s.Write(s.ib.PCIPath+"/current_link_width", 8)
			s.cfg.Skip = []string{"pcie"}
		}},
		{name: "saturated", code: warning, want: []string{"WARNING saturated ib0/1: stuck at the maximum until cleared: link_downed, port_xmit_wait"},
			stage: func(s *scene) {
				count(s.ib, "link_downed", 255)
				count(s.ib, "port_xmit_wait", 1<<32-1)
			}},

		{name: "old errors, and congestion", stage: func(s *scene) {
			count(s.ib, "symbol_error", 500)
			count(s.ib, "link_downed", 3)
			s.then(func() { count(s.ib, "port_xmit_wait", 1e6) })
		}},
		{name: "errors that rise across a reset", code: warning, want: []string{"WARNING errors ib0/1: symbol_errors +7 in 3s"}, stage: func(s *scene) {
			set := func(n int) func() { return func() { count(s.ib, "symbol_error", n) } }
			set(100)()
			s.then(set(104), set(0), set(3))
		}},
		{name: "tolerated errors", stage: func(s *scene) {
			s.opts.MaxErrors = node.Optional[int64]{Value: 7, Known: true}
			s.then(func() { count(s.ib, "symbol_error", 7) })
		}},
		{name: "Ethernet errors", code: warning, want: []string{"WARNING errors r0/1: eth_r0 rx_crc_errors_phy +20"}, stage: func(s *scene) {
			s.roce()
			s.SetEthtool("eth_r0", map[string]uint64{"rx_crc_errors_phy": 1})
			s.then(func() { s.SetEthtool("eth_r0", map[string]uint64{"rx_crc_errors_phy": 21}) })
		}},
		{name: "errors of a whole device", code: warning, want: []string{"WARNING errors cxgb4_0: retransmits +4000"}, stage: func(s *scene) {
			d := s.Add("cxgb4_0", fakehost.CXGB4("eth0"))
			s.then(func() { d.Set("hw_counters/ip4RetransSegs", 4000) })
		}},
		{name: "a flap between polls", code: warning, want: []string{"WARNING flaps ib0/1: the link went down between"},
			stage: func(s *scene) { s.then(func() { count(s.ib, "link_downed", 1) }) }},
		{name: "a lost carrier between polls", code: warning, want: []string{"WARNING flaps r0/1: the link went down between"}, stage: func(s *scene) {
			s.roce()
			s.then(func() { s.Write("/sys/class/net/eth_r0/carrier_down_count", 1) })
		}},
		{name: "a flap that no counter shows", code: warning, want: []string{"WARNING flaps ib0/1: the link went down between"},
			stage: func(s *scene) {
				s.Remove(s.ib.Path("ports/1/counters/link_downed"))
				s.then(func() { unplug(s.ib) }, func() { plug(s.ib) })
			}},
		{name: "a fall that the card does not count", stage: func(s *scene) { s.then(func() { unplug(s.ib) }, func() { plug(s.ib) }) }},
		{name: "optics that cannot be read", note: "the optics of 1 port were not examined", stage: func(*scene) {}},
		{name: "a management board, as a user", stage: func(s *scene) {
			d := s.Add("bridge", fakehost.MLX5())
			unplug(d)
			d.Set("board_id", "MT_0000001121")
		}},

		{name: "QPs in ERR, with no owner tags", code: warning, want: []string{"WARNING qps ib0: a%1B[2J%0Ab (pid 70, user1, job 12) has 1 of 2 QPs in ERR"},
			stage: func(s *scene) {
				s.config += "\nvendor_tags = []\nbackend.nldev = { owner_tags = [] }"
				s.AddProcess(70, "a\x1b[2J\nb", "/system.slice/slurmstepd.scope/job_12/step_0")
				s.ib.SetObjects(fakehost.QPs, fakehost.RC(8, 1, 3).With(fakehost.Thread(70)), fakehost.RC(9, 1, 6).With(fakehost.Thread(70)))
			}},
		{name: "QPs in ERR of a hidden process", code: warning, want: []string{"WARNING qps ib0: an unidentified process"},
			stage: func(s *scene) { s.ib.SetObjects(fakehost.QPs, fakehost.RC(9, 1, 6).With(fakehost.Thread(70))) }},
		{name: "the kernel's QP in ERR", stage: func(s *scene) { s.ib.SetObjects(fakehost.QPs, fakehost.RC(1, 1, 6).With(fakehost.Module("ib_core"))) }},
		{name: "no netlink", note: "the queue pairs of 1 device were not seen", stage: func(s *scene) { s.Intercept(polltest.Fail("dial", syscall.EPERM)) }},

		{name: "a virtual function that is down", stage: func(s *scene) { unplug(s.vf("vf0", s.ib)) }},
		{name: "a pod's virtual function", code: critical, want: []string{"CRITICAL state vf1/1"}, stage: func(s *scene) {
			s.Write(s.ib.PCIPath+"/current_link_width", 8)
			s.vf("vf0", s.ib)
			unplug(s.vf("vf1", s.ib))
			s.ib.Unregister()
		}},
		{name: "a management function, as root", stage: func(s *scene) {
			s.opts.MinRate = 400e9
			s.Write(s.bridge().PCIPath+"/vpd", "SMDL=SW_MNG")
		}},
		{name: "a management function, as a user", note: "bridge: taken for an NVLink management function", stage: func(s *scene) {
			s.opts.MinRate = 400e9
			setState(s.bridge(), 1, "2: INIT", "5: LinkUp")
		}},
		{name: "a narrow card that refuses its counters, as root", code: critical, want: []string{"CRITICAL state bridge/1"},
			stage: func(s *scene) {
				d := s.bridge()
				s.Write(d.PCIPath+"/vpd", "MLX:MN=MLNX:MODL=CX755106A")
				setState(d, 1, "1: DOWN", "2: Polling")
			}},
		{name: "a restricted function of a real card", code: critical, want: []string{"CRITICAL siblings bridge/1", "CRITICAL pcie bridge"},
			stage: func(s *scene) { s.bridge().Set("board_id", s.ib.Files["board_id"]) }},

		{name: "a device that hangs", code: critical, want: []string{"CRITICAL answer ib0: did not answer within 50ms"}, stage: func(s *scene) {
			s.config = `timeout = "50ms"` + "\nbackends = ['sysfs']"
			s.cfg.Skip = health.Optional()
			hang, _ := polltest.Hang(s.t, "symbol_error")
			s.Intercept(hang)
		}},
		{name: "a device that disappears", code: critical, want: []string{"CRITICAL answer ib1: disappeared"},
			stage: func(s *scene) { s.then(s.Add("ib1", fakehost.MLX5()).Unregister, s.vf("vf0", s.ib).Unregister) }},
		{name: "no devices", code: unknown, want: []string{"UNKNOWN visibility no RDMA device"}, stage: func(s *scene) { s.Remove("/sys/class") }},
		{name: "no devices where some are expected", code: critical, want: []string{"CRITICAL ports 0 active ports", "UNKNOWN visibility"},
			stage: func(s *scene) { s.opts.MinPorts = 1; s.ib.Unregister() }},
		{name: "all excluded", code: unknown, want: []string{"UNKNOWN visibility device_include and device_exclude leave none of ib0"},
			stage: func(s *scene) { s.config += "\ndevice_exclude = ['*']" }},
		{name: "all ignored", code: unknown, want: []string{"UNKNOWN visibility no port in use"}, stage: func(s *scene) { s.ignore("*") }},
		{name: "all unused", code: unknown, want: []string{"UNKNOWN visibility no port in use"}, stage: func(s *scene) { disable(s.ib) }},
		{name: "no backend for the state", code: unknown, want: []string{"UNKNOWN visibility ib0/1: its state cannot be read"}, note: `backends lacks "sysfs"`,
			stage: func(s *scene) { s.config += "\nbackends = ['usnic']" }},
		{name: "a warning does not hide what is unknown", code: unknown, want: []string{"UNKNOWN visibility ib0: nldev: ", "WARNING saturated"},
			stage: func(s *scene) {
				count(s.ib, "link_downed", 255)
				s.Intercept(polltest.Fail("RES_GET", os.ErrClosed))
			}},
		{name: "filtered counters", note: "counter_exclude leave out were not examined", stage: func(s *scene) { s.config += "\ncounter_exclude = ['symbol_*']" }},
		{name: "a port without counters", note: "usnic_0/1: shows no error counter", stage: func(s *scene) { s.Add("usnic_0", fakehost.USNIC("eth0")) }},
		{name: "one poll", note: "only one poll", stage: func(s *scene) { s.then() }},
	} {
		t.Run(test.name, func(t *testing.T) {
			var report health.Report
			synctest.Test(t, func(t *testing.T) {
				s := newScene(t)
				test.stage(s)
				report = s.judge()
			})
			var findings, notes []string
			for _, f := range report.Findings {
				if line := strings.Join(strings.Fields(f.String()), " "); f.Status == health.OK {
					notes = append(notes, line)
				} else {
					findings = append(findings, line)
				}
			}
			assert.Equal(t, test.code, report.Code)
			require.Len(t, findings, len(test.want), "%q", findings)
			for _, want := range test.want {
				assert.NotEmpty(t, polltest.Matching(findings, want), "%q lacks %q", findings, want)
			}
			assert.Contains(t, strings.Join(notes, "\n"), test.note)
		})
	}
}

func TestTextIsOneLineForEachFinding(t *testing.T) {
	s := newScene(t)
	s.cfg.Skip = []string{"optics"}
	unplug(s.Add("a|b\nc", fakehost.MLX5()))
	var out bytes.Buffer
	require.NoError(t, s.judge().WriteText(&out))
	assert.Equal(t, "RDMA CRITICAL: node1: 1 active port, 1 critical; "+
		"a%7Cb%0Ac/1: is DOWN, Polling; nothing answers on the cable\n"+
		"CRITICAL state      a%7Cb%0Ac/1: is DOWN, Polling; nothing answers on the cable -> check the cable and the switch port\n", out.String())
}
