//go:build linux

package kernel_test

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/binary"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rdmastat/rdmastat/internal/testing/testenv/guest"
)

// everything turns on every option that adds points or tags to a single poll.
const everything = `vendor_tags = ["*"]` + ethtoolTable + `counters = ["*"]` + nldevTable + `
owner_tags = ["comm", "job_id", "step_id", "pod_name", "pod_namespace", "container_id", "username", "pid", "cgroup"]
details = ["qp", "cq", "mr", "pd", "cm_id", "ctx", "srq"]
driver_details = true
`

func TestReplayEqualsLive(t *testing.T) {
	guest.RXE(t, 1)
	guest.Shell(t, "ip link add port0 up type veth peer name peer0; rdma link add rxe1 type rxe netdev port0")
	traffic(t, 20)
	guest.NamePod(t, "ml", "trainer-0", podUID)
	guest.Hold(t, guest.Load{Identity: guest.Identity{Cgroup: slurmStep("job_7", "0")}, QPs: 2, SRQs: 1, MRs: 1, Thread: guest.LiveThread})
	guest.Hold(t, guest.Load{Identity: guest.Identity{Cgroup: podContainer, UID: 1}, Device: "rxe1", Name: awkwardName, FailedQPs: 1})
	guest.Hold(t, guest.Load{UDQPs: 1, Thread: guest.EndedThread})

	// It is recorded with the defaults, and must still serve every option.
	file := filepath.Join(t.TempDir(), "host.rec")
	rdmastat(t, nil, "record", "-config", configFile(t, ""), "-o", file, "-count", "1")

	for name, settings := range map[string]string{
		"defaults":    "",
		"everything":  everything,
		"sysfs alone": `backends = ["sysfs"]`,
		"nldev alone": `backends = ["nldev"]`,
	} {
		t.Run(name, func(t *testing.T) {
			live := once(t, settings)
			// The replay runs where neither the devices nor the processes can be seen.
			elsewhere := []string{"unshare", "--pid", "--fork", "--mount-proc", "sh", "-ec", `mount -t tmpfs none /sys; mount -t tmpfs none /var/log; exec "$@"`, "sh"}
			replayed, _ := rdmastat(t, elsewhere, "-config", configFile(t, settings), "-replay", file)
			require.Len(t, live.where("rdma_hw_counters"), 2)
			assert.Equal(t, live.timeless(), replayed.timeless())
		})
	}
}

func TestRecordingHoldsNoMemoryKeys(t *testing.T) {
	// From include/uapi/rdma/rdma_netlink.h.
	const rkey, lkey, mrLength, localDMALKey = 42, 43, 45, 48
	guest.RXE(t, 1)
	guest.StartPing(t, 0, guest.Identity{})
	guest.Hold(t, guest.Load{MRs: 1, MRBytes: 12345})

	file := filepath.Join(t.TempDir(), "host.rec")
	rdmastat(t, nil, "record", "-config", configFile(t, ""), "-o", file, "-count", "1")

	replies := netlinkReplies(t, file)
	require.True(t, bytes.Contains(replies, attribute(t, mrLength, uint64(12345))), "the search finds what is there")
	keys := 0
	for _, row := range append(rdma(t, "resource show mr"), rdma(t, "resource show pd")...) {
		for name, number := range map[string]uint16{"rkey": rkey, "lkey": lkey, "local_dma_lkey": localDMALKey} {
			text, _ := row[name].(string)
			if key, _ := strconv.ParseUint(text, 16, 32); key != 0 {
				keys++
				assert.False(t, bytes.Contains(replies, attribute(t, number, uint32(key))), "%s of %v", name, row)
			}
		}
	}
	assert.Greater(t, keys, 7, "root is told the keys")
}

// netlinkReplies returns the bytes of all base64 strings in a recording.
func netlinkReplies(t *testing.T, file string) []byte {
	t.Helper()
	var replies []byte
	for _, quoted := range regexp.MustCompile(`"[A-Za-z0-9+/=]{16,}"`).FindAll(unpack(t, file), -1) {
		decoded, _ := base64.StdEncoding.DecodeString(string(quoted[1 : len(quoted)-1]))
		replies = append(replies, decoded...)
	}
	return replies
}

func unpack(t *testing.T, file string) []byte {
	t.Helper()
	packed, err := os.ReadFile(file)
	require.NoError(t, err)
	r, err := gzip.NewReader(bytes.NewReader(packed))
	require.NoError(t, err)
	text, err := io.ReadAll(r)
	require.NoError(t, err)
	return text
}

func attribute[T uint32 | uint64](t *testing.T, number uint16, value T) []byte {
	t.Helper()
	encoded, err := binary.Append(nil, binary.NativeEndian, struct {
		Length, Number uint16
		Value          T
	}{uint16(4 + binary.Size(value)), number, value})
	require.NoError(t, err)
	return encoded
}
