package topology_test

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rdmastat/rdmastat/internal/host/recording"
	"github.com/rdmastat/rdmastat/internal/monitor"
	"github.com/rdmastat/rdmastat/internal/testing/fakehost"
	"github.com/rdmastat/rdmastat/internal/testing/polltest"
)

type fields = polltest.Fields

// newRail stages a RoCE card beside a GPU.
func newRail(t *testing.T) *fakehost.Host {
	h := fakehost.New(t.TempDir())
	d := h.AddAt("mlx5_0", fakehost.MLX5RoCE("eth0"), "00:01.0/01:00.0/02:00.0/03:00.0")
	h.AddGPU("00:01.0/01:00.0/02:01.0/04:00.0")
	h.Write("/sys/bus/pci/slots/7/address", "0000:03:00")
	h.Write(d.PCIPath+"/iommu_group/type", "identity")
	return h
}

func farEnd(poll polltest.Poll) string {
	w := poll.Frame.Devices[0].Ports[0].Where
	return w.Switch + " " + w.SwitchPort
}

func explained(p *polltest.Poller, poll polltest.Poll) string {
	_, gaps := p.Explain(poll.Frame)
	return fmt.Sprint(gaps["mlx5_0"])
}

func TestANewNeighbourIsInTheNextPollAndAnOldOneCostsNothing(t *testing.T) {
	h := newRail(t)
	p := polltest.New(t, h, `backends = ["topology"]`)
	silent := p.Next()
	card := fields{"slot": "7", "gpu": "0000:04:00.0", "gpu_path": "PIX", "iommu": "identity", "acs": "direct"}
	assert.Equal(t, card, silent.Fields("rdma_topology port=1 netdev="))
	assert.Empty(t, silent.Problems)
	assert.Regexp(t, "no LLDP frame has been heard on eth0.*LLDP_NB_RX_MODE", explained(p, silent))

	h.Advance(time.Second)
	h.Hear("eth0", fakehost.LLDP("leaf07", "swp5"))
	heard := p.Next()
	card["switch"], card["switch_id"], card["switch_port"], card["switch_seen"] = "leaf07", "id-leaf07", "swp5", int(h.Now().Unix())
	assert.Equal(t, card, heard.Fields("rdma_topology"))
	assert.NotContains(t, explained(p, heard), "rdma_topology")

	h.Advance(time.Second)
	h.Hear("eth0", fakehost.LLDP("leaf07", "swp5"))
	h.Calls()
	assert.Empty(t, p.Next().All("rdma_topology"))
	assert.Empty(t, polltest.Matching(h.Calls(), "pci"))
}

func TestWhichSenderIsTheFarEnd(t *testing.T) {
	tlv := fakehost.TLV
	leaf07, leaf08 := fakehost.LLDP("leaf07", "swp5"), fakehost.LLDP("leaf08", "swp9")
	host := tlv(1, "\x07node2") + tlv(2, "\x05eth0") + tlv(3, "\x00\x78")
	farewell := tlv(1, "\x07id-leaf08") + tlv(2, "\x05swp9") + tlv(3, "\x00\x00")
	h := newRail(t)
	p := polltest.New(t, h, `backends = ["topology"]`)
	for i, step := range []struct {
		frames []string
		want   string
	}{
		{[]string{host}, "node2 eth0"},
		{[]string{leaf07, host}, "leaf07 swp5"},
		{[]string{leaf07, leaf08, "\x02"}, "leaf08 swp9"},
		{[]string{farewell}, "leaf08 swp9"},
		{nil, "leaf08 swp9"},
	} {
		h.Hear("eth0", step.frames...)
		poll := p.Next()
		assert.Equal(t, step.want, farEnd(poll), i)
		assert.Contains(t, step.want, poll.Fields("rdma_topology")["switch"], i)
		h.Advance(time.Hour)
	}
}

func TestWithoutTheCapabilityItSaysSoOnceAndIsNoFault(t *testing.T) {
	h := newRail(t)
	h.Add("mlx5_1", fakehost.MLX5RoCE("eth1"))
	h.Intercept(polltest.Fail("listen", syscall.EPERM))
	p := polltest.New(t, h, `backends = ["topology"]`)
	for range 3 {
		assert.Equal(t, "ok", p.Next().Fields("rdma_collector")["status"])
		h.Advance(time.Minute)
	}
	assert.Len(t, p.Log(), 1)
	assert.Contains(t, p.Log()[0], "CAP_NET_RAW")
}

func TestABriefRunDoesNotListen(t *testing.T) {
	h := newRail(t)
	polltest.NewWith(t, monitor.Options{Host: h, Brief: true}, "").Next()
	assert.Empty(t, polltest.Matching(h.Calls(), "listen"))
}

func TestEveryPollOfARecordingReplays(t *testing.T) {
	h := newRail(t)
	h.SetACS("/sys/bus/pci/devices/0000:02:01.0", 0x1d)
	var file bytes.Buffer
	recorder := recording.NewRecorder(h, &file)
	live := polltest.New(t, recorder, "")
	var want []fields
	for _, port := range []string{"swp5", "swp6", "swp7"} {
		h.Hear("eth0", fakehost.LLDP("leaf07", port))
		want = append(want, live.Next().Fields("rdma_topology"))
		h.Advance(time.Second)
	}
	require.NoError(t, recorder.Close())
	require.Equal(t, "redirect", want[2]["acs"])

	player, err := recording.Read(bytes.NewReader(file.Bytes()))
	require.NoError(t, err)
	replay := polltest.New(t, player, `slow_interval = "2s"`)
	for _, fields := range want {
		assert.Equal(t, fields, replay.Next().Fields("rdma_topology"))
	}
}

func TestTheFabricFileIsFollowed(t *testing.T) {
	h, path := fakehost.New(t.TempDir()), filepath.Join(t.TempDir(), "fabric")
	h.Add("mlx5_0", fakehost.MLX5())
	save := func(ports map[int]int) {
		var content []byte
		for device, port := range ports {
			content = fmt.Appendf(content, "[1](20000000001%04x) \"S-00000000000000a1\"[%d] # lid 3 lmc 0 \"leaf07\" lid 9 4xNDR\n", device+1, port)
		}
		require.NoError(t, os.WriteFile(path, content, 0o644))
		require.NoError(t, os.Chtimes(path, h.Now(), h.Now()))
		h.Advance(time.Minute)
	}
	p := polltest.New(t, h, fmt.Sprintf("backends = ['topology']\nbackend.topology.fabric_file = %q", path))
	missing := p.Next()
	assert.False(t, missing.Failed())
	assert.Len(t, polltest.Matching(p.Log(), path, "no such file"), 1)

	save(map[int]int{1: 6})
	assert.Contains(t, explained(p, p.Next()), "fabric_file lacks its GUID 0200:0000:0001:0001")
	save(map[int]int{0: 5, 1: 6})
	want := fields{"switch": "leaf07", "switch_id": "0x00000000000000a1", "switch_port": "5", "switch_seen": int(h.Now().Unix()) - 60}
	assert.Equal(t, want, p.Next().Fields("rdma_topology"))

	h.Add("mlx5_1", fakehost.MLX5())
	assert.Equal(t, "6", p.Next().Fields("rdma_topology device=mlx5_1")["switch_port"], "a device that comes later")

	save(map[int]int{1: 8})
	poll := p.Next()
	assert.Equal(t, want, poll.Fields("rdma_topology device=mlx5_0"), "its link was down during the sweep")
	assert.Equal(t, "8", poll.Fields("rdma_topology device=mlx5_1")["switch_port"])

	require.NoError(t, os.Remove(path))
	require.NoError(t, syscall.Mkfifo(path, 0o644))
	h.Advance(time.Minute)
	assert.Contains(t, fmt.Sprint(p.Next().Problems), "not a regular file")
}
