//go:build linux

package kernel_test

import (
	"os/exec"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rdmastat/rdmastat/internal/monitor"
	"github.com/rdmastat/rdmastat/internal/testing/testenv/guest"
)

// inNewNetns wraps a command in a network namespace with its own sysfs, as a container has.
var inNewNetns = []string{"unshare", "--net", "--mount", "sh", "-ec", `mount -t sysfs sysfs /sys; exec "$@"`, "sh"}

func TestFreshNetnsHasCountersOnlyThroughNetlink(t *testing.T) {
	guest.RXE(t, 1)
	want := traffic(t, 20)

	sysfs, all := once(t, `backends = ["sysfs"]`, inNewNetns...), once(t, "", inNewNetns...)

	require.Empty(t, sysfs.where("rdma_hw_counters"))
	assert.Equal(t, "ACTIVE", sysfs.one(t, "rdma_port").Fields["state"])
	assert.Equal(t, want, all.one(t, "rdma_hw_counters", "device=rxe0", "driver=rxe").Fields)
	assert.Equal(t, want["sent_pkts"], all.one(t, "rdma_traffic").Fields["tx_packets"])
	assert.Equal(t, rdmaResources(t, "rxe0"), all.one(t, "rdma_resources").Fields)
	assert.Equal(t, "ACTIVE", all.one(t, "rdma_port").Fields["state"])
}

// A netdev of the reader's namespace that happens to bear the name of the port's is another one.
func TestNamesakeNetdevInAnotherNetnsIsNotRead(t *testing.T) {
	guest.RXE(t, 0)
	guest.Shell(t, "ip link add eth0 up type veth peer name peer0; rdma link add rxe0 type rxe netdev eth0")
	container := append([]string{}, inNewNetns...)
	container[5] = "ip link add eth0 type veth peer name peer0; " + container[5]

	all := once(t, ethtoolTable+`counters = ["*"]`, container...)

	assert.Empty(t, all.where("rdma_ethtool"))
	assert.NotContains(t, all.one(t, "rdma_traffic").Fields, "carrier_downs")
}

func exclusiveNetnsMode(t *testing.T) {
	t.Helper()
	// The kernel refuses while any other namespace exists, and takes its time to clear one away.
	setMode := func(mode string) {
		guest.Await(t, "netns mode "+mode, func() bool { return exec.Command("rdma", "system", "set", "netns", mode).Run() == nil })
	}
	setMode("exclusive")
	t.Cleanup(func() { setMode("shared") })
}

func TestExclusiveNetnsMode(t *testing.T) {
	guest.RXE(t, 1)
	exclusiveNetnsMode(t)
	const notice = "exclusive"

	p := newPoller(t, monitor.Options{})
	for range 3 {
		all := p.poll(t)
		assert.Equal(t, "exclusive", all.one(t, "rdma_collector", "backend=nldev").Fields["netns_mode"])
		assert.Equal(t, rdmaStatistics(t, "rxe0"), all.one(t, "rdma_hw_counters").Fields)
	}
	assert.Equal(t, 1, linesWith(p.log.String(), notice), "said once: %s", &p.log)

	outside, log := rdmastat(t, inNewNetns, "-once")
	assert.Empty(t, outside.values("device"))
	assert.Equal(t, "exclusive", outside.one(t, "rdma_collector", "backend=nldev").Fields["netns_mode"])
	assert.Equal(t, 1, linesWith(log, notice), "said once: %s", log)
}

func TestDeviceMovesToAPodAndBack(t *testing.T) {
	moving := guest.AddCard(t, guest.MLX5("moving", guest.InfiniBand))
	guest.AddCard(t, guest.MLX5("staying", guest.InfiniBand))
	standard, hardware := staged(moving.Port(1).Counters.Fill(t, 1)), staged(moving.Port(1).HWCounters.Fill(t, 100))
	assertWhole := func(all points) {
		assert.Equal(t, standard, all.one(t, "rdma_counters", "device=moving").Fields)
		assert.Equal(t, hardware, all.one(t, "rdma_hw_counters", "device=moving").Fields)
	}
	exclusiveNetnsMode(t)
	guest.Run(t, "ip netns add pod")
	deletePod := sync.OnceFunc(func() { guest.Run(t, "ip netns delete pod") })
	t.Cleanup(deletePod)
	p := newPoller(t, monitor.Options{})
	assertWhole(p.poll(t))

	guest.Run(t, "rdma dev set moving netns pod")
	assert.Equal(t, []string{"staying"}, p.poll(t).values("device"))
	inside := once(t, "", "ip", "netns", "exec", "pod")
	assert.Equal(t, []string{"moving"}, inside.values("device"))
	assertWhole(inside)

	deletePod()
	guest.Await(t, "the device to return", func() bool { return len(rdma(t, "dev show")) == 2 })
	assertWhole(p.poll(t))

	// Its files are new ones, though no poll saw it gone.
	guest.Shell(t, "ip netns add brief; rdma dev set moving netns brief; ip netns delete brief")
	guest.Await(t, "the device to return", func() bool { return len(rdma(t, "dev show")) == 2 })
	assertWhole(p.poll(t))
}

func linesWith(log, word string) (n int) {
	for line := range strings.Lines(log) {
		if strings.Contains(line, word) {
			n++
		}
	}
	return n
}

func TestReaderInItsOwnPIDNamespace(t *testing.T) {
	guest.RXE(t, 1)
	guest.Hold(t, guest.Load{QPs: 3, MRs: 1})
	guest.Hold(t, guest.Load{FailedQPs: 2})

	all := once(t, "", "unshare", "--pid", "--fork", "--mount-proc")

	assert.Equal(t, map[string]holdings{
		"kernel ib_core": ibCore,
		"unknown":        {"ctx": 2, "pd": 2, "cq": 2, "qp": 5, "qp_reset": 3, "qp_err": 2, "mr": 1, "mr_bytes": 4096},
	}, owners(all, "comm"))
	assertOwnersAddUp(t, all, "rxe0")
}

// The kernel numbers owners in the reader's namespace. In the /proc of another namespace those
// numbers are other processes, which must not be blamed.
func TestReaderWithTheProcOfAnotherPIDNamespace(t *testing.T) {
	guest.RXE(t, 1)
	ready := t.TempDir() + "/ready"

	all := once(t, "", "unshare", "--pid", "--fork", "sh", "-ec",
		`mkfifo "$0"; hold -qps 3 >"$0" & read -r line <"$0"; "$@"`, ready)

	assert.Subset(t, []string{"ib_core", "hold"}, all.values("comm"))
	assert.Equal(t, int64(4), all.where("rdma_owner").sum("qp"))
}

func TestReaderFromWhomProcHidesOtherUsers(t *testing.T) {
	guest.RXE(t, 1)
	guest.Hold(t, guest.Load{QPs: 3, MRs: 1})

	for _, mode := range []string{"invisible", "noaccess"} {
		hidden := []string{"unshare", "--mount", "sh", "-ec", `mount -t proc -o hidepid="$0" proc /proc; exec "$@"`, mode}
		all := once(t, "", append(hidden, asNobody...)...)

		assert.Equal(t, []string{"ib_core"}, all.values("comm"), mode)
		assertOwnersAddUp(t, all, "rxe0")
	}
}

// A reader in a pod sees cgroup paths relative to its own, without the part that they share.
func TestReaderInAPodsCgroupNamespace(t *testing.T) {
	guest.RXE(t, 1)
	guest.NamePod(t, "ml", "trainer-0", podUID)
	for driver, cgroups := range map[string]struct{ reader, holder string }{
		"systemd":  {"kubepods.slice/kubepods-burstable.slice/reader.slice/reader.scope", podContainer},
		"cgroupfs": {"kubepods/burstable/reader/container", "kubepods/burstable/pod" + podUID + "/" + containerID},
	} {
		guest.Hold(t, guest.Load{Identity: guest.Identity{Cgroup: cgroups.holder}, Name: driver})

		all := once(t, nldevTable+`owner_tags = ["comm", "pod_name", "pod_namespace", "container_id"]`,
			"sh", "-ec", `mkdir -p "$0"; echo $$ >"$0/cgroup.procs"; exec unshare --cgroup "$@"`, "/sys/fs/cgroup/"+cgroups.reader)

		assert.Subset(t, all.one(t, "rdma_owner", "comm="+driver).Tags,
			tags{"pod_name": "trainer-0", "pod_namespace": "ml", "container_id": "9b1d4e7a20c3"})
	}
}
