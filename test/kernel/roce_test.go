//go:build linux

package kernel_test

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"regexp"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rdmastat/rdmastat/internal/monitor"
	"github.com/rdmastat/rdmastat/internal/option"
	"github.com/rdmastat/rdmastat/internal/testing/testenv/guest"
	"github.com/rdmastat/rdmastat/internal/testing/testenv/vm"
)

func only(backends ...string) func(*monitor.Config) {
	return func(cfg *monitor.Config) { cfg.Backends = backends }
}

// number returns what the pattern's group matches in a program's output.
func number(t *testing.T, output, pattern string) int64 {
	t.Helper()
	match := regexp.MustCompile(pattern).FindStringSubmatch(output)
	require.NotNil(t, match, "%s in %s", pattern, output)
	n, err := strconv.ParseInt(match[1], 10, 64)
	require.NoError(t, err)
	return n
}

func roceSettings(t *testing.T, device string) fields {
	t.Helper()
	return newPoller(t, monitor.Options{}, only("roce")).poll(t).one(t, "rdma_roce", "device="+device).Fields
}

func TestRoCEMTUAndGIDEqualThoseOfVerbs(t *testing.T) {
	guest.RXE(t, 1)
	// The IPv6 address comes first in the table.
	guest.Shell(t, "ip address flush dev net0 scope global; ip address add 2001:db8::1/64 dev net0 nodad; ip address add 192.0.2.9/32 dev net0")
	const gid = `GID\[ *(\d+)\]:\s+::ffff:192.0.2.9, RoCE v2`
	guest.Await(t, "the GID", func() bool { return regexp.MustCompile(gid).MatchString(guest.Run(t, "ibv_devinfo -v")) })
	for mtu, want := range map[int]int64{4175: 2048, 4176: 4096} {
		guest.Run(t, fmt.Sprint("ip link set net0 mtu ", mtu))
		reference := guest.Run(t, "ibv_devinfo -v")
		require.Equal(t, want, number(t, reference, `active_mtu:\s+(\d+)`))
		got := roceSettings(t, "rxe0")
		assert.Equal(t, fields{"mtu": want, "gid_index": number(t, reference, gid), "gids": "address", "settings": got["settings"]}, got)
	}
}

func TestRoCEPrioritiesEqualThoseOfDCB(t *testing.T) {
	netdev := guest.AddCard(t, guest.MLX5("roce0", guest.RoCE)).Netdev(1).Name
	before := roceSettings(t, "roce0")
	assert.Subset(t, before, fields{"mtu": int64(1024), "pfc_mask": int64(0), "trust": "pcp"})

	guest.Shell(t, fmt.Sprintf("dcb pfc set dev %s prio-pfc 3:on 6:on; dcb app add dev %[1]s dscp-prio 26:3", netdev))
	var reference struct {
		On []bool `json:"prio_pfc"`
	}
	require.NoError(t, json.Unmarshal([]byte(guest.Run(t, "dcb -j pfc show dev "+netdev)), &reference))
	require.Equal(t, []bool{3: true, 6: true, 7: false}, reference.On)
	after := once(t, "backends = ['roce']", asNobody...).one(t, "rdma_roce").Fields
	assert.Subset(t, after, fields{"pfc_mask": int64(0b0100_1000), "trust": "dscp"})
	assert.NotEqual(t, before["settings"], after["settings"])

	file, config := filepath.Join(t.TempDir(), "host.rec"), configFile(t, "")
	rdmastat(t, nil, "record", "-config", config, "-o", file, "-count", "1")
	guest.Run(t, "dcb pfc set dev "+netdev+" prio-pfc all:off")
	replayed, _ := rdmastat(t, nil, "-config", config, "-replay", file)
	assert.Equal(t, after, replayed.one(t, "rdma_roce").Fields)
}

func TestASickDCBCallCostsOnlyItsValues(t *testing.T) {
	guest.OnlyOn(t, vm.Newest)
	card := guest.AddCard(t, guest.MLX5("sick", guest.RoCE))
	counters := staged(card.Port(1).HWCounters.Fill(t, 1))
	whole := roceSettings(t, "sick")

	card.Fail(t, syscall.EIO, guest.DCBCall)
	assert.Equal(t, fields{"mtu": int64(1024), "gids": "default"}, roceSettings(t, "sick"))
	card.Fail(t, 0, guest.DCBCall)

	release := card.Hang(t, guest.DCBCall)
	p := newPoller(t, monitor.Options{}, only("nldev", "roce"), func(cfg *monitor.Config) {
		cfg.Timeout, cfg.SlowInterval = option.Duration(2*time.Second), option.Duration(time.Second)
	})
	calls := card.CallsDuring(t, func() {
		for range 2 {
			all := p.poll(t)
			assert.Equal(t, fields{"mtu": int64(1024), "gids": "default"}, all.one(t, "rdma_roce").Fields)
			assert.Equal(t, counters, all.one(t, "rdma_hw_counters").Fields)
		}
	})
	assert.Equal(t, 1, calls[guest.DCBCall])
	release()
	guest.Await(t, "the settings", func() bool { return p.poll(t).one(t, "rdma_roce").Fields["settings"] == whole["settings"] })
}
