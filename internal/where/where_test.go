package where_test

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rdmastat/rdmastat/internal/monitor"
	"github.com/rdmastat/rdmastat/internal/node"
	"github.com/rdmastat/rdmastat/internal/testing/fakehost"
	"github.com/rdmastat/rdmastat/internal/testing/polltest"
	"github.com/rdmastat/rdmastat/internal/where"
)

const settings = `
backend.ethtool.modules = true
device = [{ match = ["mlx5_0"], static_tags = { rail = "0" } }, { match = ["mlx5_0/1"], static_tags = { cable = "c17" } }]`

type scene struct {
	*fakehost.Host
	card  *fakehost.Device
	phy   *fakehost.PHY
	state string
}

func newScene(t *testing.T) scene {
	s := scene{Host: fakehost.New(t.TempDir()), phy: &fakehost.PHY{Module: fakehost.SFP28()}, state: t.TempDir()}
	s.card = s.AddAt("mlx5_0", fakehost.MLX5RoCE("eth0"), "00:01.0/01:00.0/02:00.0/03:00.0")
	s.AddGPU("00:01.0/01:00.0/02:01.0/04:00.0")
	s.Write("/sys/bus/pci/slots/7/address", "0000:03:00")
	s.SetPHYs(map[string]*fakehost.PHY{"eth0": s.phy})
	s.Hear("eth0", fakehost.LLDP("leaf07", "swp5"))
	return s
}

func (s scene) start(t *testing.T, keeps bool) *polltest.Poller {
	return polltest.NewWith(t, monitor.Options{Host: s.Host, StateDirectory: s.state, KeepsState: keeps}, settings)
}

func (s scene) ticket() *node.Where {
	return &node.Where{
		PCIAddress: "0000:03:00.0", Slot: "7", PortGUID: "0200:0000:0001:0001", GPU: "0000:04:00.0",
		Switch: "leaf07", SwitchPort: "swp5", SwitchSeen: s.Now(), CableSerial: "S2500099",
		Tags: map[string]string{"rail": "0", "cable": "c17"},
	}
}

func (s scene) pullCable() {
	s.Hear("eth0")
	s.phy.Down, s.phy.Module = true, fakehost.EEPROM{}
	s.card.Set("ports/1/state", "1: DOWN")
	s.Advance(48 * time.Hour)
}

func firstPort(p *polltest.Poller) *node.Where { return p.Next().Frame.Devices[0].Ports[0].Where }

func TestTheTicketOutlastsTheLinkTheDaemonAndTheCard(t *testing.T) {
	s := newScene(t)
	want, daemon := s.ticket(), s.start(t, true)
	first := daemon.Next().Frame.Devices[0]
	assert.Equal(t, want, first.Ports[0].Where)
	assert.Equal(t, want, first.Where)
	assert.Same(t, first.Where, firstPort(daemon), "a poll without a slow reading makes none")

	// The daemon may be killed, so the file does not wait for its end.
	require.Eventually(t, func() bool {
		info, err := os.Stat(where.Path(s.state))
		return err == nil && info.Mode() == 0o644
	}, time.Minute, time.Millisecond)
	s.pullCable()
	assert.Equal(t, want, firstPort(s.start(t, false)))
	assert.Equal(t, want, firstPort(daemon))
	require.NoError(t, daemon.Close())

	// After a reboot without the card, the next one has its name.
	s.card.Unregister()
	s.AddAt("mlx5_0", fakehost.MLX5RoCE("eth1"), "00:02.0/40:00.0")
	frame := s.start(t, true).Next().Frame
	assert.Empty(t, frame.Devices[0].Where.Switch)

	s.card.Name = "mlx5_1"
	s.card.Register()
	want.Tags = nil
	s.card.Set("ports/1/state", "1: DOWN")
	assert.Equal(t, want, s.start(t, false).Next().Frame.Devices[1].Where, "it is back under another")
}

func TestADeviceThatHangsFromTheStartHasItsTicket(t *testing.T) {
	s := newScene(t)
	daemon := s.start(t, true)
	daemon.Next()
	require.NoError(t, daemon.Close())
	hang, _ := polltest.Hang(t, "node_type")
	s.Intercept(hang)
	check := polltest.NewWith(t, monitor.Options{Host: s.Host, StateDirectory: s.state}, `timeout = "50ms"`+settings)
	assert.Equal(t, s.ticket(), check.Next().Frame.Devices[0].Where)
}

func TestAMoveIsRememberedAndANewNameIsNone(t *testing.T) {
	s := newScene(t)
	daemon := s.start(t, true)
	daemon.Next()
	s.Advance(time.Second)
	tlv := fakehost.TLV
	s.Hear("eth0", tlv(1, "\x07id-leaf07")+tlv(2, "\x05swp5")+tlv(3, "\x00\x78")+tlv(5, "leaf07.example"))
	renamed := firstPort(daemon)
	assert.Equal(t, "leaf07.example", renamed.Switch)
	assert.Nil(t, renamed.Before)
	require.NoError(t, daemon.Close())

	s.Advance(time.Hour)
	s.Hear("eth0", fakehost.LLDP("leaf08", "swp5"))
	want := &node.FarEnd{Switch: "leaf07.example", SwitchPort: "swp5", Seen: renamed.SwitchSeen, Replaced: s.Now()}
	assert.Equal(t, want, firstPort(s.start(t, true)).Before)
}

func TestASerialThatNobodyReadsLapsesWhileTheLinkIsUp(t *testing.T) {
	s := newScene(t)
	daemon := s.start(t, true)
	daemon.Next()
	s.phy.Module = nil
	s.Advance(time.Hour)
	assert.Equal(t, "S2500099", firstPort(daemon).CableSerial)
	s.Advance(24 * time.Hour)
	assert.Empty(t, firstPort(daemon).CableSerial)
}

func TestAVirtualFunctionHasItsCardsPlace(t *testing.T) {
	s := newScene(t)
	vf := s.AddAt("mlx5_1", fakehost.MLX5RoCE("eth0v0"), "00:01.0/01:00.0/02:00.0/03:00.2")
	s.Link(vf.PCIPath+"/physfn", "../0000:03:00.0")
	want := s.ticket()
	want.PCIAddress, want.PortGUID, want.Tags = "0000:03:00.2", "0200:0000:0001:0002", nil
	assert.Equal(t, want, s.start(t, true).Next().Frame.Devices[1].Ports[0].Where)
}

func TestOnlyTheKeeperWrites(t *testing.T) {
	s := newScene(t)
	viewer := s.start(t, false)
	viewer.Next()
	require.NoError(t, viewer.Close())
	assert.NoFileExists(t, where.Path(s.state))

	s.start(t, true).Next()
	require.Eventually(t, func() bool { _, err := os.Stat(where.Path(s.state)); return err == nil }, time.Minute, time.Millisecond)
	s.Hear("eth0", fakehost.LLDP("leaf08", "swp5"))
	second := s.start(t, true)
	second.Next()
	require.NoError(t, second.Close())
	content, err := os.ReadFile(where.Path(s.state))
	require.NoError(t, err)
	assert.NotContains(t, string(content), "leaf08")
}

func TestADamagedFileIsReplaced(t *testing.T) {
	for _, content := range []string{"", "\x00\x00", `{"version":1}`, `{"version":1,"cards":{"a":null,"b":{"ports":{"1":null},"seen":"2026-01-01T00:00:00Z"}}}`} {
		s := newScene(t)
		require.NoError(t, os.WriteFile(where.Path(s.state), []byte(content), 0o644))
		want, daemon := s.ticket(), s.start(t, true)
		assert.Equal(t, want, firstPort(daemon))
		require.NoError(t, daemon.Close())
		s.pullCable()
		assert.Equal(t, want, firstPort(s.start(t, false)))
	}
}

func TestAFileThatCannotBeWrittenIsLoggedOnceAndTriedAgain(t *testing.T) {
	s := newScene(t)
	s.state = filepath.Join(s.state, "in the way")
	require.NoError(t, os.WriteFile(s.state, nil, 0o644))
	daemon := s.start(t, true)
	pollUntil := func(done func() bool) {
		for deadline := time.Now().Add(time.Minute); !done(); s.Advance(time.Minute) {
			require.True(t, time.Now().Before(deadline))
			daemon.Next()
		}
	}
	polls := 0
	pollUntil(func() bool {
		polls++
		return polls > 5 && len(polltest.Matching(daemon.Log(), "cannot be written")) > 0
	})
	assert.Len(t, polltest.Matching(daemon.Log(), "where.json"), 1)
	require.NoError(t, os.Remove(s.state))
	pollUntil(func() bool { _, err := os.Stat(where.Path(s.state)); return err == nil })
}
