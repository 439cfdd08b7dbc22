//go:build linux

package kernel_test

import (
	"encoding/binary"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rdmastat/rdmastat/internal/host/nlwire"
	"github.com/rdmastat/rdmastat/internal/monitor"
	"github.com/rdmastat/rdmastat/internal/testing/testenv/guest"
	"github.com/rdmastat/rdmastat/pkg/kernel"
)

func TestTenThousandQPs(t *testing.T) {
	guest.RXE(t, 1)
	guest.Hold(t, guest.Load{Name: "large", QPs: 9000, FailedQPs: 10})
	guest.Hold(t, guest.Load{Name: "small", QPs: 990})

	all, log := rdmastat(t, nil, "-once", "-config", configFile(t, nldevTable+`details = ["qp"]`))

	assert.Equal(t, map[string]holdings{
		"kernel ib_core": ibCore,
		"process large":  {"processes": 1, "ctx": 1, "pd": 1, "cq": 1, "qp": 9010, "qp_reset": 9000, "qp_err": 10},
		"process small":  {"processes": 1, "ctx": 1, "pd": 1, "cq": 1, "qp": 990, "qp_reset": 990},
	}, owners(all, "comm"))
	assertOwnersAddUp(t, all, "rxe0")
	assert.Len(t, all.where("rdma_qp").values("lqpn"), 1000, "max_points bounds the details")
	assert.Contains(t, log, "max_points")
}

// An SRQ's entry lists its QPs. One that fits no netlink page makes the kernel send empty pages for ever.
func TestSRQsWithScatteredQPs(t *testing.T) {
	guest.RXE(t, 2)
	config := configFile(t, nldevTable+`details = ["srq"]`)

	guest.Hold(t, guest.Load{SRQs: 2, QPs: 2 * 600})
	all, _ := rdmastat(t, nil, "-once", "-config", config)
	assertOwnersAddUp(t, all, "rxe0")
	assert.Equal(t, int64(600), all.one(t, "rdma_srq", "srqn=0").Fields["qps"], "too many for a page of the default size")

	guest.Hold(t, guest.Load{Device: "rxe1", SRQs: 2, QPs: 2 * 3000})
	all, log := rdmastat(t, nil, "-once", "-config", config)
	assert.Contains(t, log, "netlink page")
	assert.Equal(t, "ok", all.status(t, "nldev"))
	for _, p := range all.where("rdma_owner", "device=rxe1") {
		assert.NotContains(t, p.Fields, "srq", "an unfinished dump is never a smaller count")
	}
	assert.Equal(t, rdmaResources(t, "rxe1"), all.one(t, "rdma_resources", "device=rxe1").Fields)
	assert.Equal(t, rdmaStatistics(t, "rxe1"), all.one(t, "rdma_hw_counters", "device=rxe1").Fields)
	assertOwnersAddUp(t, all, "rxe0")
}

// The kernel resumes a dump by skipping as many entries as it has sent. When those are gone it
// skips the entries after them, and reports no error.
func TestProcessKilledInMidDump(t *testing.T) {
	guest.RXE(t, 1)
	victim := guest.Hold(t, guest.Load{Name: "victim", QPs: 3000})
	survivor := guest.Hold(t, guest.Load{Name: "survivor", QPs: 1000})

	var firstDump struct{ entries, ofSurvivor int }
	var kill sync.Once
	host := &qpDumpWatcher{Host: kernel.Live("/sys", "/proc"), onEntry: func(pid int) {
		if firstDump.entries++; firstDump.entries > 100 {
			kill.Do(victim.Kill)
		}
		if pid == survivor.PID {
			firstDump.ofSurvivor++
		}
	}}

	all := newPoller(t, monitor.Options{Host: host}).poll(t)

	t.Logf("the first dump listed %d of the survivor's 1000 QPs", firstDump.ofSurvivor)
	require.Greater(t, firstDump.entries, 100)
	require.Less(t, firstDump.ofSurvivor, 1000, "the kernel did skip entries")
	assert.Equal(t, holdings{"processes": 1, "ctx": 1, "pd": 1, "cq": 1, "qp": 1000, "qp_reset": 1000}, owners(all, "comm")["process survivor"])
	assert.Equal(t, rdmaResources(t, "rxe0")["qp"], all.where("rdma_owner").sum("qp"))
}

// qpDumpWatcher is the real kernel, with a call for each entry of the first dump of QPs.
type qpDumpWatcher struct {
	kernel.Host
	onEntry func(pid int)
	first   sync.Once
}

func (w *qpDumpWatcher) DialRDMA() (kernel.RDMAConn, error) {
	conn, err := w.Host.DialRDMA()
	return watchedConn{conn, w}, err
}

type watchedConn struct {
	kernel.RDMAConn
	watcher *qpDumpWatcher
}

func (c watchedConn) Exchange(req kernel.RDMARequest, each func([]byte) error) error {
	watched := false
	if req.Command == nlwire.CmdQPGet {
		c.watcher.first.Do(func() { watched = true })
	}
	if !watched {
		return c.RDMAConn.Exchange(req, each)
	}
	return c.RDMAConn.Exchange(req, func(page []byte) error {
		for _, pid := range nested(page, nlwire.QPTable, nlwire.QPTable+1, nlwire.PID) {
			c.watcher.onEntry(int(binary.NativeEndian.Uint32(pid)))
		}
		return each(page)
	})
}

// nested returns the values of the attributes that a path of types leads to.
func nested(attrs []byte, path ...uint16) [][]byte {
	if len(path) == 0 {
		return [][]byte{attrs}
	}
	var values [][]byte
	for a := nlwire.Walk(attrs); a.Next(); {
		if a.Type == path[0] {
			values = append(values, nested(a.Data(), path[1:]...)...)
		}
	}
	return values
}
