package process

import (
	"slices"
	"strconv"
	"strings"

	"github.com/rdmastat/rdmastat/internal/node"
	"github.com/rdmastat/rdmastat/pkg/kernel"
)

// capIPCLock is the number of CAP_IPC_LOCK.
const capIPCLock = 14

// Memory is what a process has pinned, for all devices and any other purpose, in bytes.
type Memory struct {
	Pinned node.Optional[int64]
	// Limit is where registering memory begins to fail. It is unknown if the process is Unlimited.
	Limit     node.Optional[uint64]
	Unlimited bool
}

// Used returns the part of the limit that is pinned. A limit that was lowered beneath that is used up.
func (m Memory) Used() (part float64, known bool) {
	if !m.Pinned.Known || !m.Limit.Known {
		return 0, false
	}
	if uint64(m.Pinned.Value) >= m.Limit.Value {
		return 1, true
	}
	return float64(m.Pinned.Value) / float64(m.Limit.Value), true
}

// readMemory goes by a thread's directory and status, since a main thread that has ended shows no memory.
func readMemory(host kernel.Host, thread string, status []byte) (m Memory) {
	values := statusValues(status, "VmPin")
	if len(values) != 2 || values[1] != "kB" {
		return m
	}
	kB, err := strconv.ParseUint(values[0], 10, 53)
	if err != nil {
		return m
	}
	m.Pinned = node.Optional[int64]{Value: int64(kB) << 10, Known: true}

	if hasIPCLock(status) {
		// The kernel honors it only in the first user namespace, and so not in a rootless container.
		ids, err := host.ReadFile(thread + "/uid_map")
		m.Unlimited = slices.Equal(strings.Fields(string(ids)), []string{"0", "0", "4294967295"})
		if err != nil || m.Unlimited {
			return m
		}
	}
	limits, _ := host.ReadFile(thread + "/limits")
	_, row, _ := strings.Cut(string(limits), "\nMax locked memory ")
	soft, _, _ := strings.Cut(strings.TrimSpace(row), " ")
	if limit, err := strconv.ParseUint(soft, 10, 64); err == nil {
		m.Limit = node.Optional[uint64]{Value: limit, Known: true}
	}
	m.Unlimited = soft == "unlimited"
	return m
}

func hasIPCLock(status []byte) bool {
	set, _ := strconv.ParseUint(strings.Join(statusValues(status, "CapEff"), ""), 16, 64)
	return set&(1<<capIPCLock) != 0
}
