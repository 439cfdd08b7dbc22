//go:build linux

package identity_test

import (
	"bytes"
	"fmt"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rdmastat/rdmastat/internal/host/recording"
	"github.com/rdmastat/rdmastat/internal/monitor"
	"github.com/rdmastat/rdmastat/internal/node"
	"github.com/rdmastat/rdmastat/internal/testing/fakehost"
	"github.com/rdmastat/rdmastat/internal/testing/polltest"
	"github.com/rdmastat/rdmastat/pkg/kernel"
)

const (
	pciFunctions = "/sys/bus/pci/devices/"
	verbsClass   = "/sys/class/infiniband_verbs/"
)

func addFunction(h *fakehost.Host, address string, class, vendor, device int) {
	h.Write(pciFunctions+address+"/class", fmt.Sprintf("%#06x", class))
	h.Write(pciFunctions+address+"/vendor", fmt.Sprintf("%#04x", vendor))
	h.Write(pciFunctions+address+"/device", fmt.Sprintf("%#04x", device))
}

func statusPoller(t *testing.T, host kernel.Host) *polltest.Poller {
	return polltest.NewWith(t, monitor.Options{Host: host}, "")
}

// amiss stages a card without a driver, and a device without its uverbs entry.
func amiss(t *testing.T) *fakehost.Host {
	h := fakehost.New(t.TempDir())
	h.Add("mlx5_0", fakehost.MLX5())
	addFunction(h, "0000:5e:00.0", 0x020700, 0x15b3, 0x1021)
	h.Write(verbsClass+"abi_version", 6)
	return h
}

func TestWhichFunctionsAreUnboundCards(t *testing.T) {
	for _, test := range []struct {
		name                  string
		class, vendor, device int
		link, want            string
	}{
		{"ConnectX-7 on InfiniBand", 0x020700, 0x15b3, 0x1021, "", "mellanox"},
		{"ConnectX-6 Dx", 0x020000, 0x15b3, 0x101d, "", "mellanox"},
		{"BCM57608", 0x020000, 0x14e4, 0x1760, "", "broadcom"},
		{"Omni-Path", 0x020800, 0x8086, 0x24f0, "", "intel"},
		{"anyone's InfiniBand", 0x020700, 0x1234, 0x0001, "", "unknown"},
		{"passed to a guest", 0x020700, 0x15b3, 0x1021, "driver", ""},
		{"a VF of an unknown kind", 0x020700, 0x1234, 0x0002, "physfn", ""},
		{"a VF in a guest", 0x020700, 0x15b3, 0x101e, "", ""},
		{"BCM5720", 0x020000, 0x14e4, 0x165f, "", ""},
		{"I350", 0x020000, 0x8086, 0x1521, "", ""},
		{"EFA, whose probe has failed", 0x020000, 0x1d0f, 0xefa1, "", "amazon"},
		{"EFA that is newer than its driver", 0x020000, 0x1d0f, 0xefa4, "", "amazon"},
		{"EFA with its driver", 0x020000, 0x1d0f, 0xefa1, "driver", ""},
		{"ENA", 0x020000, 0x1d0f, 0xec20, "", ""},
		{"a Spectrum switch", 0x020000, 0x15b3, 0xcb84, "", ""},
		{"BlueField's management interface", 0x080100, 0x15b3, 0xc2d5, "", ""},
	} {
		h := fakehost.New(t.TempDir())
		addFunction(h, "0000:5e:00.0", test.class, test.vendor, test.device)
		if test.link != "" {
			h.Link(pciFunctions+"0000:5e:00.0/"+test.link, "../elsewhere")
		}
		var want []node.UnboundCard
		if test.want != "" {
			want = []node.UnboundCard{{PCIAddress: "0000:5e:00.0", Vendor: test.want}}
		}
		assert.Equal(t, want, statusPoller(t, h).Next().Frame.Unbound, test.name)
	}
}

func TestWhatIsAmissIsLookedAtInEveryPollAndTheRestSlowly(t *testing.T) {
	h := amiss(t)
	p := statusPoller(t, h)
	s := p.Next().Frame
	assert.Len(t, s.Unbound, 1)
	assert.Equal(t, node.Some(false), s.Devices[0].Uverbs)

	h.Link(pciFunctions+"0000:5e:00.0/driver", "../../drivers/vfio-pci")
	h.Write(verbsClass+"uverbs0/ibdev", "mlx5_0")
	s = p.Next().Frame
	assert.Empty(t, s.Unbound)
	assert.Equal(t, node.Some(true), s.Devices[0].Uverbs)

	h.Advance(time.Minute) // a card may be on its way to a guest for so long
	p.Next()
	h.Remove(pciFunctions + "0000:5e:00.0/driver")
	h.Remove(verbsClass + "uverbs0")
	h.Calls()
	h.Advance(30 * time.Second)
	assert.Equal(t, node.Some(true), p.Next().Frame.Devices[0].Uverbs)
	calls := h.Calls()
	assert.Empty(t, append(polltest.Matching(calls, "/sys/bus/pci"), polltest.Matching(calls, "infiniband_verbs")...))

	h.Advance(30 * time.Second)
	s = p.Next().Frame
	assert.Len(t, s.Unbound, 1)
	assert.Equal(t, node.Some(false), s.Devices[0].Uverbs)
}

func TestADeviceThatComesOrGoesIsLookedUpAtOnce(t *testing.T) {
	h := fakehost.New(t.TempDir())
	h.Write(verbsClass+"abi_version", 6)
	p := statusPoller(t, h)
	p.Next()
	d := h.Add("mlx5_0", fakehost.MLX5())
	h.Write(verbsClass+"uverbs0/ibdev", "mlx5_0")
	assert.Equal(t, node.Some(true), p.Next().Frame.Devices[0].Uverbs)
	d.Unregister()
	addFunction(h, "0000:10:00.0", 0x020700, 0x15b3, 0x1021)
	assert.Len(t, p.Next().Frame.Unbound, 1)
}

func TestUverbsIsUnknownWhereItsLackProvesNothing(t *testing.T) {
	for name, stage := range map[string]func(*fakehost.Host){
		"no class": func(h *fakehost.Host) { h.Remove(verbsClass) },
		"hidden":   func(h *fakehost.Host) { h.Remove(verbsClass + "abi_version") },
		"unreadable": func(h *fakehost.Host) {
			h.Write(verbsClass+"uverbs0/ibdev", "mlx5_0")
			h.Intercept(polltest.Fail("ibdev", syscall.EACCES))
		},
	} {
		h := amiss(t)
		stage(h)
		assert.False(t, statusPoller(t, h).Next().Frame.Devices[0].Uverbs.Known, name)
	}

	h := fakehost.New(t.TempDir())
	h.Add("mlx5_0", fakehost.MLX5()).AddSMI("smi0", 4)
	h.Write(verbsClass+"abi_version", 6)
	devices := statusPoller(t, h).Next().Frame.Devices
	assert.Equal(t, []bool{true, false}, []bool{devices[0].Uverbs.Known, devices[1].Uverbs.Known})
}

func TestALookupThatHangsCostsOnlyItsAnswer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := amiss(t)
		p := statusPoller(t, h)
		require.Len(t, p.Next().Frame.Unbound, 1)
		hang, release := polltest.Hang(t, pciFunctions)
		h.Intercept(hang)
		h.Calls()

		var result *node.Frame
		for range 3 {
			began := time.Now()
			result, _ = p.Poll(t.Context(), 0)
			assert.Less(t, time.Since(began), 50*time.Millisecond)
			assert.False(t, result.Failed())
			time.Sleep(5 * time.Second) // in which the slow readings give up on the GPUs
			h.Advance(time.Minute)
		}
		assert.Empty(t, result.Unbound, "old is not new")
		assert.Equal(t, node.Some(false), result.Devices[0].Uverbs)
		assert.Len(t, polltest.Matching(h.Calls(), "/sys/bus/pci", "class"), 2, "one call is in flight, and one for the GPUs")

		release()
		synctest.Wait()
		assert.Len(t, p.Next().Frame.Unbound, 1)
	})
}

func TestLookupsAreRecorded(t *testing.T) {
	h := amiss(t)
	var file bytes.Buffer
	recorder := recording.NewRecorder(h, &file)
	live := polltest.New(t, recorder, "")
	live.Next()
	live.Next()
	require.NoError(t, recorder.Close())
	player, err := recording.Read(&file)
	require.NoError(t, err)
	replay := statusPoller(t, player)
	for range 2 {
		s := replay.Next().Frame
		assert.Len(t, s.Unbound, 1)
		assert.Equal(t, node.Some(false), s.Devices[0].Uverbs)
	}
}
