package recording_test

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"flag"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rdmastat/rdmastat/internal/host/process"
	"github.com/rdmastat/rdmastat/internal/host/recording"
	"github.com/rdmastat/rdmastat/internal/schema"
	"github.com/rdmastat/rdmastat/internal/testing/fakehost"
	"github.com/rdmastat/rdmastat/internal/testing/polltest"
	"github.com/rdmastat/rdmastat/pkg/kernel"
	"github.com/rdmastat/rdmastat/pkg/metric"
)

const everything = `
	rates = true
	vendor_tags = ["*"]
	backend.ethtool.counters = ["*"]
	backend.nldev = { owners_interval = "1s", owner_tags = ["*"], details = ["*"], driver_details = true }`

// secret is a memory key, and cxgb4's idx, whose bytes spell "KEY!".
const secret = 0x2159454b

// stage returns a host with something for every backend, and a function that moves it to a poll.
func stage(t testing.TB) (*fakehost.Host, func(poll int)) {
	h := fakehost.New(t.TempDir())
	mlx5 := h.Add("mlx5_0", fakehost.MLX5RoCE("eth0"))
	mlx5.Set("node_desc", "100% \xff\nodd")
	h.Add("mlx4_0", fakehost.MLX4())
	h.Add("usnic_0", fakehost.USNIC("eth1")).Set("qpn/7/summary", "QPN: 7 State: (RTS) PID: 9 VF Idx: 0")
	h.Write("/sys/kernel/debug/usnic_verbs/flows/1", "QP Grp ID: 7 Transport: roce custom Port_Num:7")
	h.Write("/sys/kernel/debug/usnic_verbs/build-info", "version: 1.0.3")
	h.AddProcess(100, "tr\xe4in", "/system.slice/slurmstepd.scope/job_42/step_0")
	mlx5.SetObjects(fakehost.QPs, fakehost.RC(10, 1, 3).With(fakehost.Thread(100)))
	mlx5.SetObjects(fakehost.PDs, fakehost.PD(1, 1).With(fakehost.U32(48, secret), fakehost.U32(49, secret)))
	mlx5.SetObjects(fakehost.MRs, fakehost.MR(1, 1, 4096).With(fakehost.U32(42, secret), fakehost.U32(43, secret), fakehost.U64(44, secret),
		fakehost.Nest(52, fakehost.Str(54, "idx"), fakehost.U8(55, 1), fakehost.U32(57, secret), fakehost.Str(54, "valid"), fakehost.U32(57, 1))))
	h.Intercept(polltest.Fail("mlx4_0/ports/2/counters/symbol_error", syscall.EINVAL))
	return h, func(poll int) {
		h.Advance(10 * time.Second)
		mlx5.Set("ports/1/counters/port_xmit_data", 1000*poll)
		mlx5.Set("ports/1/hw_counters/out_of_buffer", poll)
		h.SetEthtool("eth0", map[string]uint64{"rx_prio3_pause": uint64(poll), "rx0_packets": 5})
	}
}

type recorded struct {
	out bytes.Buffer
	*polltest.Poller
	recorder *recording.Recorder
}

func record(t testing.TB, h kernel.Host, config string) *recorded {
	r := &recorded{}
	r.recorder = recording.NewRecorder(h, &r.out)
	r.Poller = polltest.New(t, r.recorder, config)
	return r
}

func (r *recorded) file(t testing.TB) []byte {
	require.NoError(t, r.recorder.Close())
	return r.out.Bytes()
}

func replay(t testing.TB, file []byte, config string) *polltest.Poller {
	player, err := recording.Read(bytes.NewReader(file))
	require.NoError(t, err)
	return polltest.New(t, player, config)
}

func TestReplayEqualsLiveUnderOptionsThatTheRecorderLacked(t *testing.T) {
	for _, config := range []string{"", everything, `backends = ["sysfs"]`, `backends = ["nldev"]`} {
		h, move := stage(t)
		r := record(t, h, "backends = ['usnic']\ncounter_exclude = ['*']\nbackend.nldev.owners = false")
		live := polltest.New(t, h, config)
		var want [][]metric.Point
		for poll := range 8 {
			move(poll)
			r.Next()
			want = append(want, live.Next().Readings("*"))
		}
		played := replay(t, r.file(t), config)
		for _, points := range want {
			require.Equal(t, points, played.Next().Points, config)
		}
		_, err := played.Poll(t.Context(), 0)
		require.ErrorIs(t, err, io.EOF)
	}
}

func TestEveryPointIsInTheSchema(t *testing.T) {
	h, move := stage(t)
	p := polltest.New(t, h, everything)
	move(0)
	p.Next()
	move(1)
	for _, point := range p.Next().Points {
		m := schema.Lookup(point.Name)
		require.Equal(t, point.Name, m.Name)
		assert.Equal(t, m.Kind, point.Kind, point.Name)
		for _, tag := range point.Tags {
			described := schema.IsCommonTag(tag.Key) || slices.Contains(m.Tags, tag.Key) || slices.Contains(process.Tags, tag.Key)
			assert.True(t, described, "%s %s", point.Name, tag.Key)
		}
		for _, f := range point.Fields {
			if len(m.Fields) > 0 && !strings.HasPrefix(f.Key, "driver_") {
				assert.NotEmpty(t, schema.Help(point.Name, f.Key), "%s %s", point.Name, f.Key)
			}
		}
	}
}

func TestAHangReplaysWithoutWaitingAndSoDoesACopy(t *testing.T) {
	for _, hung := range []string{
		"read /sys/class/infiniband/mlx4_0/ports/1/counters/port_rcv_data", "read /sys/class/infiniband/mlx4_0/fw_ver",
		"RES_GET mlx4_0", "QP_GET mlx5_0", "SYS_GET", "list /sys/class/infiniband",
	} {
		synctest.Test(t, func(t *testing.T) {
			h, move := stage(t)
			r := record(t, h, everything)
			hang, release := polltest.Hang(t, hung)
			var live []polltest.Poll
			for poll := range 8 {
				switch move(poll); poll {
				case 1:
					h.Intercept(func(call string) error {
						if call == hung {
							return hang(call)
						}
						return nil
					})
				case 6:
					release()
					synctest.Wait()
				}
				live = append(live, r.Next())
			}
			require.True(t, live[1].Failed(), hung)

			began, file := time.Now(), r.file(t)
			original, copied := replay(t, file, everything), replay(t, copyOf(t, file), everything)
			for i, want := range live {
				got := original.Next()
				assert.Equal(t, want.Failed(), got.Failed(), "%s, poll %d", hung, i)
				for _, name := range []string{"rdma_device", "rdma_counters", "rdma_hw_counters", "rdma_port", "rdma_resources"} {
					assert.Equal(t, want.All(name), got.All(name), "%s, poll %d", hung, i)
				}
				assert.Equal(t, got, copied.Next(), "the copy of %s, poll %d", hung, i)
			}
			assert.Zero(t, time.Since(began))
		})
	}
}

// copyOf does what "rdmastat record -replay" does.
func copyOf(t *testing.T, file []byte) []byte {
	player, err := recording.Read(bytes.NewReader(file))
	require.NoError(t, err)
	r := record(t, player, "")
	for range player.Polls() {
		r.Next()
	}
	return r.file(t)
}

func unpack(t testing.TB, file []byte) []byte {
	z, err := gzip.NewReader(bytes.NewReader(file))
	require.NoError(t, err)
	text, err := io.ReadAll(z)
	require.NoError(t, err)
	return text
}

func pack(t testing.TB, text []byte) []byte {
	var file bytes.Buffer
	z, err := gzip.NewWriterLevel(&file, gzip.BestSpeed)
	require.NoError(t, err)
	_, err = z.Write(text)
	require.NoError(t, err)
	require.NoError(t, z.Close())
	return file.Bytes()
}

func onePoll(t testing.TB, config string) []byte {
	h, move := stage(t)
	r := record(t, h, config)
	move(1)
	r.Next()
	return r.file(t)
}

func TestRecordingHoldsNoKeyAndNoExcludedDevice(t *testing.T) {
	text := unpack(t, onePoll(t, `device_exclude = ["mlx4*"]`))
	var replies []byte
	for _, quoted := range regexp.MustCompile(`"[A-Za-z0-9+/=]{24,}"`).FindAll(text, -1) {
		reply, _ := base64.StdEncoding.AppendDecode(nil, bytes.Trim(quoted, `"`))
		replies = append(replies, reply...)
	}
	assert.Contains(t, string(replies), "valid")
	assert.NotContains(t, string(replies), "KEY!")
	assert.NotContains(t, string(text), "infiniband/mlx4_0")
}

func TestDamagedRecordings(t *testing.T) {
	good := onePoll(t, "")
	text := string(unpack(t, good))
	header, _, _ := strings.Cut(text, "\n")
	flipped := slices.Clone(good)
	flipped[len(flipped)/2] ^= 1
	for want, file := range map[string][]byte{
		"not a recording: EOF":   nil,
		"not a recording: gzip":  []byte("rdma_device up=1i\n"),
		"not begin with":         pack(t, []byte("{}\n")),
		"cut short before":       good[:len(good)/2],
		"recording is damaged":   flipped,
		"format version 2":       pack(t, []byte(strings.Replace(text, `"version":1`, `"version":2`, 1))),
		"has no poll":            pack(t, []byte(header+"\n")),
		"poll 2: it has no time": pack(t, []byte(text+"{}\n")),
		"poll 2: invalid":        pack(t, []byte(text+"junk\n")),
		"larger than 128 MiB":    bytes.Repeat(pack(t, make([]byte, 1<<20)), 4000),
	} {
		_, err := recording.Read(bytes.NewReader(file))
		assert.ErrorContains(t, err, want)
	}
}

var write = flag.String("write", "", "write a recording of the staged host to this file, to keep as a test of a new format version")

// Every released format version keeps a file here for good.
func TestFormatVersion1(t *testing.T) {
	if *write != "" {
		h, move := stage(t)
		r := record(t, h, "")
		for poll := range 2 {
			move(poll)
			r.Next()
		}
		require.NoError(t, os.WriteFile(*write, r.file(t), 0o644))
	}
	file, err := os.ReadFile("testdata/v1.rec")
	require.NoError(t, err)
	played := replay(t, file, everything)
	played.Next()
	poll := played.Next()
	assert.Equal(t, time.Date(2026, 1, 1, 1, 0, 20, 0, time.UTC), poll.Time)
	assert.Equal(t, "100% %FF%0Aodd", poll.Tags("rdma_device device=mlx5_0 host=node1 pci_address=0000:10:00.0")["node_desc"])
	for selector, want := range map[string]polltest.Fields{
		"rdma_rates device=mlx5_0":                         {"tx_bytes_per_second": 400.0, "out_of_buffer_per_second": 0.1},
		"rdma_pause priority=3":                            {"rx_frames": 1},
		"rdma_owner comm=tr%E4in job_id=42 username=user1": {"qp_rts": 1},
		"rdma_mr":                        {"bytes": 4096, "driver_valid": 1},
		"rdma_usnic_flow device=usnic_0": {"pid": 9},
		"rdma_collector backend=sysfs":   {"status": "ok", "unreadable": 1},
	} {
		assert.Subset(t, poll.Fields(selector), want, selector)
	}
}

// The fuzzer changes the text inside the gzip, or it would never get past the checksum.
func FuzzReplay(f *testing.F) {
	f.Add(unpack(f, onePoll(f, `device_include = ["usnic_0"]`)))
	f.Add(unpack(f, onePoll(f, `device_include = ["mlx5_0"]`)))
	f.Fuzz(func(t *testing.T, text []byte) {
		player, err := recording.Read(bytes.NewReader(pack(t, text)))
		if err != nil {
			return
		}
		for _, problem := range polltest.New(t, player, everything).Next().Problems {
			require.NotContains(t, problem.String(), "panic in")
		}
	})
}
