package history_test

import (
	"bytes"
	"encoding/binary"
	"net/netip"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rdmastat/rdmastat/internal/history"
	"github.com/rdmastat/rdmastat/internal/history/view"
	"github.com/rdmastat/rdmastat/internal/host/recording"
	"github.com/rdmastat/rdmastat/internal/monitor"
	"github.com/rdmastat/rdmastat/internal/node"
	"github.com/rdmastat/rdmastat/internal/testing/fakehost"
	"github.com/rdmastat/rdmastat/internal/testing/polltest"
	"github.com/rdmastat/rdmastat/pkg/kernel"
)

// addressReply is an RTM_NEWADDR with one IFA_ADDRESS.
func addressReply(netdev uint32, address string) []byte {
	data := netip.MustParseAddr(address).AsSlice()
	reply := binary.NativeEndian.AppendUint32(make([]byte, 4), netdev)
	reply = binary.NativeEndian.AppendUint16(binary.NativeEndian.AppendUint16(reply, uint16(4+len(data))), 1)
	return append(reply, data...)
}

func stage(t *testing.T) (h *fakehost.Host, steps []func()) {
	h = fakehost.New(t.TempDir())
	d := h.Add("mlx5_0", fakehost.MLX5RoCE("eth0"))
	d.Set("ports/1/gids/3", "0000:0000:0000:0000:0000:ffff:0a00:0001")
	d.Set("ports/1/gids/1", "0000:0000:0000:0000:0000:0000:0000:0000")
	d.Set("ports/1/gids/2", "0000:0000:0000:0000:0000:ffff:0a00:0001")
	h.Write("/sys/class/net/eth0/ifindex", 4)
	h.Write("/sys/class/net/eth0/mtu", 9000)
	h.SetAnswer(kernel.RouteFamily, 22, func(kernel.Query) ([][]byte, error) {
		return [][]byte{addressReply(1, "127.0.0.1"), addressReply(2, "192.0.2.7"), addressReply(4, "fe80::4"), addressReply(9, "fe80::9")}, nil
	})
	h.AddProcess(41, "train", "/system.slice/slurmstepd.scope/job_8812/step_0/user/task_0")
	return h, []func(){
		func() {},
		func() {
			d.SetObjects(fakehost.Contexts, fakehost.Context(1).With(fakehost.Thread(41)))
			d.Set("ports/1/counters/port_rcv_data", 1000)
		},
		func() {
			h.AnnounceCarrier("eth0", false)
			h.AnnounceCarrier("eth9", false)
			h.Advance(3 * time.Second)
			h.AnnounceCarrier("eth0", true)
			h.Write("/sys/class/net/eth0/carrier_down_count", 1)
			h.Advance(time.Second)
		},
		func() {
			d.SetObjects(fakehost.Contexts)
			h.Write("/sys/class/net/eth0/mtu", 1500)
		},
	}
}

func check(t *testing.T, source history.Source, now time.Time) {
	h, err := source.Read(history.Query{Now: now, Since: now.Add(-time.Hour), Until: now})
	require.NoError(t, err)
	var messages []string
	for _, e := range h.Events {
		if e.Kind != node.EventGap {
			messages = append(messages, e.Message)
		}
	}
	assert.Equal(t, []string{
		"job 8812 of user user1 (train) took the device", "link down", "link up after 3s",
		"mtu changed from 4096 to 1024", "job 8812 of user user1 (train) left the device after 2m4s",
	}, messages)
	values := func(held []view.Held[string]) (all []string) {
		for _, one := range held {
			all = append(all, one.Value)
		}
		return all
	}
	assert.Equal(t, []string{"192.0.2.7", "fe80::4"}, values(h.Addresses))
	require.Len(t, h.Ports, 1)
	assert.Equal(t, []string{"::ffff:10.0.0.1", "fe80::200:0:1:1"}, values(h.Ports[0].GIDs))
	assert.Equal(t, "rx_bytes", h.Ports[0].Counters[0].Name)
	assert.Equal(t, int64(4000), h.Ports[0].Counters[0].Total)
}

func TestDefaultsKeepAllThatAPostMortemNeeds(t *testing.T) {
	h, steps := stage(t)
	recorder, source := history.InMemory()
	p := polltest.NewWith(t, monitor.Options{Host: h, History: recorder}, "")
	for _, step := range steps {
		h.Advance(time.Minute)
		step()
		for _, point := range p.Next().All("rdma_owner") {
			assert.Empty(t, point.Tag("job_id")+point.Tag("username"), "the points follow owner_tags")
		}
	}
	check(t, source, h.Now())
}

func TestRecordingGivesTheSameHistory(t *testing.T) {
	h, steps := stage(t)
	var file bytes.Buffer
	saver := recording.NewRecorder(h, &file)
	p := polltest.New(t, saver, "")
	for _, step := range steps {
		h.Advance(time.Minute)
		step()
		p.Next()
	}
	require.NoError(t, saver.Close())

	player, err := recording.Read(bytes.NewReader(file.Bytes()))
	require.NoError(t, err)
	recorder, source := history.InMemory()
	p = polltest.NewWith(t, monitor.Options{Host: player, History: recorder}, "")
	for range steps {
		p.Next()
	}
	check(t, source, h.Now())
}
