package roce_test

import (
	"bytes"
	"fmt"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rdmastat/rdmastat/internal/host/recording"
	"github.com/rdmastat/rdmastat/internal/monitor"
	"github.com/rdmastat/rdmastat/internal/testing/fakehost"
	"github.com/rdmastat/rdmastat/internal/testing/polltest"
	"github.com/rdmastat/rdmastat/pkg/kernel"
	"github.com/rdmastat/rdmastat/pkg/metric"
)

type fields = polltest.Fields

const (
	dcbCall = "query route 78"

	linkLocal = "fe80:0000:0000:0000:0200:00ff:fe00:0001"
	ipv4      = "0000:0000:0000:0000:0000:ffff:c000:0201"
	ipv6      = "2001:0db8:0000:0000:0000:0000:0000:0001"
	zeroconf  = "0000:0000:0000:0000:0000:ffff:a9fe:0001"
)

// setGIDs fills a table of 64 from an index on, with each address as v1 and then as v2.
func setGIDs(d *fakehost.Device, from int, addresses ...string) {
	for i := range 64 {
		d.Set(fmt.Sprint("ports/1/gids/", i), "0000:0000:0000:0000:0000:0000:0000:0000")
	}
	for i := range 2 * len(addresses) {
		if address := addresses[i/2]; address != "" {
			d.Set(fmt.Sprint("ports/1/gids/", from+i), address)
			d.Set(fmt.Sprint("ports/1/gid_attrs/types/", from+i), []string{"IB/RoCE v1", "RoCE v2"}[i%2])
		}
	}
}

// rail stages a card with jumbo frames, an address, PFC on priority 3 and trust in DSCP.
func rail(t *testing.T, card fakehost.Card) (*fakehost.Host, *fakehost.Device) {
	h := fakehost.New(t.TempDir())
	card.Netdev = "eth0"
	d := h.Add("rdma0", card)
	h.Write("/sys/class/net/eth0/mtu", 9000)
	setGIDs(d, 0, linkLocal, ipv4)
	h.SetDCB(map[string][]byte{"eth0": fakehost.DCB(8, fakehost.ByDSCP)})
	return h, d
}

func mlx5(t *testing.T) (*fakehost.Host, *fakehost.Device) { return rail(t, fakehost.MLX5RoCE("")) }

func settings(t *testing.T, h kernel.Host) fields {
	t.Helper()
	return polltest.New(t, h, "backends = ['roce']").Next().Fields("rdma_roce port=1")
}

// The digest is that of: printf 'mtu=4096 pfc_mask=8 trust=dscp' | sha256sum
var usual = fields{"mtu": 4096, "gid_index": 3, "pfc_mask": 8, "trust": "dscp", "settings": "08cd52e7"}

func TestSettingsAreReadEachSlowIntervalFromAFewFiles(t *testing.T) {
	h, _ := mlx5(t)
	p := polltest.NewWith(t, monitor.Options{Host: h}, "")
	poll := p.Next()
	assert.Equal(t, usual, poll.Fields("rdma_roce"))
	assert.Equal(t, "ok", poll.Fields("rdma_collector backend=roce")["status"])
	assert.Len(t, polltest.Matching(h.Calls(), "/gids/"), 4+1, "and one for the port's GUID")

	meanings := map[string]metric.Meaning{}
	for _, d := range poll.Frame.Devices[0].Details {
		for _, v := range d.Values {
			meanings[d.Measurement+" "+v.Key] = v.Meaning
		}
	}
	assert.Subset(t, meanings, map[string]metric.Meaning{
		"rdma_roce settings": metric.Settings, "rdma_roce mtu": metric.Setting, "rdma_roce gid_index": metric.GIDIndex,
	})

	h.Advance(10 * time.Second)
	p.Next()
	assert.Empty(t, polltest.Matching(h.Calls(), dcbCall))
}

func TestMTU(t *testing.T) {
	for _, c := range []struct {
		bound    string
		ethernet int
		want     any
	}{
		{"mlx5_core", 1500, 1024}, {"mlx5_core", 4191, 2048}, {"mlx5_core", 4192, 4096}, {"mlx5_core", 352, 256},
		{"mlx5_core", 351, nil}, {"ice", 4095, 2048}, {"ice", 4096, 4096},
	} {
		h, _ := rail(t, fakehost.Generic(c.bound))
		h.Write("/sys/class/net/eth0/mtu", c.ethernet)
		assert.Equal(t, c.want, settings(t, h)["mtu"], c)
	}
}

func TestTheRoutableGIDHasNoPartInTheDigest(t *testing.T) {
	for name, c := range map[string]struct {
		from      int
		addresses []string
		want      any
	}{
		"IPv4 before IPv6":  {0, []string{linkLocal, ipv6, ipv4}, 5},
		"IPv6 alone":        {0, []string{linkLocal, ipv6, ipv6}, 3},
		"after a hole":      {0, []string{linkLocal, "", "", ipv4}, 7},
		"in a pod":          {40, []string{linkLocal, ipv4}, 43},
		"self-assigned":     {0, []string{linkLocal, zeroconf}, 3},
		"no address at all": {0, nil, nil},
	} {
		h, d := mlx5(t)
		setGIDs(d, c.from, c.addresses...)
		got := settings(t, h)
		assert.Equal(t, []any{c.want, usual["settings"]}, []any{got["gid_index"], got["settings"]}, name)
	}
}

func TestTheSearchForAGIDEndsSoonAfterTheLast(t *testing.T) {
	h, d := mlx5(t)
	setGIDs(d, 0, linkLocal)
	settings(t, h)
	assert.Len(t, polltest.Matching(h.Calls(), "/gids/"), 2+16+1)
}

func TestEachSettingChangesTheDigest(t *testing.T) {
	seen := map[any]bool{usual["settings"]: true}
	for _, c := range []struct {
		mtu   int
		reply []byte
		want  fields
	}{
		{1500, fakehost.DCB(8, fakehost.ByDSCP), fields{"mtu": 1024}},
		{9000, fakehost.DCB(0, fakehost.ByDSCP), fields{"pfc_mask": 0}},
		{9000, fakehost.DCB(8, fakehost.ByPort), fields{"trust": "pcp"}},
		{9000, nil, fields{"mtu": 4096}},
	} {
		h, _ := mlx5(t)
		h.Write("/sys/class/net/eth0/mtu", c.mtu)
		h.SetDCB(map[string][]byte{"eth0": c.reply})
		got := settings(t, h)
		assert.Subset(t, got, c.want)
		require.Contains(t, got, "settings")
		assert.False(t, seen[got["settings"]], got)
		seen[got["settings"]] = true
	}

	h, _ := mlx5(t)
	h.Write("/sys/class/net/eth0/mtu", 4200)
	assert.Equal(t, usual, settings(t, h), "RoCE has the same MTU")
}

func TestABondIsLosslessOnlyWhereAllItsMembersAre(t *testing.T) {
	h := fakehost.New(t.TempDir())
	d := h.Add("mlx5_bond_0", fakehost.MLX5RoCE(""))
	h.AddNetdev(d.PCIPath, "eth0", 200000)
	h.AddNetdev(d.Function(1), "eth1", 200000)
	h.AddBond("bond0", "802.3ad 4", 400000, "eth0", "eth1")
	h.Write("/sys/class/net/bond0/mtu", 9000)
	d.Set("ports/1/gid_attrs/ndevs/0", "bond0")
	setGIDs(d, 0, linkLocal, ipv4)

	h.SetDCB(map[string][]byte{"eth0": fakehost.DCB(8, fakehost.ByDSCP), "eth1": fakehost.DCB(8, fakehost.ByDSCP)})
	assert.Equal(t, usual, settings(t, h))
	h.SetDCB(map[string][]byte{"eth0": fakehost.DCB(24, fakehost.ByDSCP), "eth1": fakehost.DCB(17)})
	assert.Subset(t, settings(t, h), fields{"pfc_mask": 16, "trust": "mixed"})
	h.SetDCB(map[string][]byte{"eth0": fakehost.DCB(8, fakehost.ByDSCP), "eth1": fakehost.DCB(-1)})
	assert.Equal(t, fields{"mtu": 4096, "gid_index": 3}, settings(t, h))
}

func TestWhatCannotBeReadLeavesNoDigest(t *testing.T) {
	withoutDCB := fields{"mtu": 4096, "gid_index": 3}
	for name, c := range map[string]struct {
		spoil func(*fakehost.Host)
		want  fields
	}{
		"input/output error": {func(h *fakehost.Host) { h.Intercept(polltest.Fail(dcbCall, syscall.EIO)) }, withoutDCB},
		"did not give":       {func(h *fakehost.Host) { h.SetDCB(map[string][]byte{"eth0": fakehost.DCB(-1, fakehost.ByDSCP)}) }, withoutDCB},
		"garbled":            {func(h *fakehost.Host) { h.SetDCB(map[string][]byte{"eth0": fakehost.DCB(8)[:40]}) }, withoutDCB},
		"not a number": {
			func(h *fakehost.Host) { h.Write("/sys/class/net/eth0/mtu", "big") },
			fields{"gid_index": 3, "pfc_mask": 8, "trust": "dscp"},
		},
	} {
		h, _ := mlx5(t)
		c.spoil(h)
		p := polltest.New(t, h, "backends = ['roce']")
		assert.Equal(t, c.want, p.Next().Fields("rdma_roce"), name)
		assert.Len(t, polltest.Matching(p.Log(), name), 1, p.Log())
	}
}

func TestAHungDCBCallCostsOnlyItsValuesAlsoInAReplay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h, _ := mlx5(t)
		hang, release := polltest.Hang(t, dcbCall)
		h.Intercept(hang)
		var file bytes.Buffer
		recorder := recording.NewRecorder(h, &file)
		play := func(p *polltest.Poller, mend func()) {
			for range 2 {
				poll := p.Next()
				assert.Equal(t, fields{"mtu": 4096, "gid_index": 3}, poll.Fields("rdma_roce"))
				assert.Equal(t, 1, poll.Fields("rdma_device")["up"])
				h.Advance(time.Minute)
			}
			mend()
			assert.Equal(t, usual, p.Next().Fields("rdma_roce"))
		}
		play(polltest.New(t, recorder, ""), func() {
			assert.Len(t, polltest.Matching(h.Calls(), dcbCall), 1)
			release()
			synctest.Wait()
		})
		require.NoError(t, recorder.Close())
		player, err := recording.Read(&file)
		require.NoError(t, err)
		play(polltest.New(t, player, ""), func() {})
	})
}

func TestOtherPortsHaveNoSettings(t *testing.T) {
	h := fakehost.New(t.TempDir())
	h.Add("mlx5_0", fakehost.MLX5())
	h.Add("cxgb4_0", fakehost.CXGB4("eth0"))
	h.Add("usnic_0", fakehost.USNIC("eth1"))
	h.Write("/sys/class/net/eth0/mtu", 9000)
	h.Write("/sys/class/net/eth1/mtu", 9000)
	poll := polltest.New(t, h, "").Next()
	assert.Empty(t, poll.All("rdma_roce"))
	assert.Equal(t, "absent", poll.Fields("rdma_collector backend=roce")["status"])
}

func TestEachMissingFieldIsExplained(t *testing.T) {
	for want, spoil := range map[string]func(*fakehost.Host, *fakehost.Device){
		"":                                       func(*fakehost.Host, *fakehost.Device) {},
		"gid_index: no RoCE v2 GID is routable":  func(_ *fakehost.Host, d *fakehost.Device) { setGIDs(d, 0, linkLocal) },
		"pfc_mask and trust: eth0 has no DCB":    func(h *fakehost.Host, _ *fakehost.Device) { h.SetDCB(nil) },
		"trust: eth0 maps no DSCP":               func(h *fakehost.Host, _ *fakehost.Device) { h.SetDCB(map[string][]byte{"eth0": fakehost.DCB(8)}) },
		"netlink knows no such netdev":           func(h *fakehost.Host, _ *fakehost.Device) { h.Intercept(polltest.Fail(dcbCall, syscall.ENODEV)) },
		"the port's netdev is not visible":       func(h *fakehost.Host, d *fakehost.Device) { h.Remove(d.Path("device/net/eth0")) },
		"or the recording, has no MTU for eth0":  func(h *fakehost.Host, _ *fakehost.Device) { h.Remove("/sys/class/net/eth0/mtu") },
		"trust: a virtual function is not asked": func(h *fakehost.Host, d *fakehost.Device) { h.Link(d.PCIPath+"/physfn", "../0000:09:00.0") },
	} {
		h, d := rail(t, fakehost.Generic("bnxt_en"))
		spoil(h, d)
		p := polltest.NewWith(t, monitor.Options{Host: h}, "backends = ['roce']")
		var gaps []string
		_, devices := p.Explain(p.Next().Frame)
		for _, gap := range devices["rdma0"] {
			if strings.HasPrefix(gap.What, "port 1 rdma_roce ") {
				gaps = append(gaps, gap.What)
			}
		}
		if want == "" {
			assert.Empty(t, gaps)
		} else if assert.Len(t, gaps, 1, want) {
			assert.Contains(t, gaps[0], want)
		}
	}
}
