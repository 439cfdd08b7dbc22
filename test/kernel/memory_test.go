//go:build linux

package kernel_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/rdmastat/rdmastat/internal/testing/testenv/guest"
)

func TestPinnedMemoryAgainstItsLimit(t *testing.T) {
	const mebibyte = 1 << 20
	guest.RXE(t, 1)
	user := guest.Identity{UID: 1234}
	for _, limit := range []int{4 * mebibyte, 8 * mebibyte} {
		rank := guest.Hold(t, guest.Load{Identity: user, Name: "rank", MRs: 2, MRBytes: mebibyte / 2, Thread: guest.LiveThread})
		guest.Run(t, fmt.Sprintf("prlimit --pid %d --memlock=%d:", rank.PID, limit))
	}
	guest.Hold(t, guest.Load{Name: "privileged", MRs: 1, MRBytes: mebibyte})

	all := once(t, "", asNobody...)
	assert.Subset(t, all.one(t, "rdma_owner", "comm=rank").Fields, fields{"pinned_bytes": int64(2 * mebibyte), "memlock_used": 0.25})
	privileged := all.one(t, "rdma_owner", "comm=privileged").Fields
	assert.Equal(t, int64(mebibyte), privileged["pinned_bytes"])
	assert.NotContains(t, privileged, "memlock_used")
}

func TestPinnedMemoryOfAProcessWithTwoDevicesIsAbsent(t *testing.T) {
	guest.RXE(t, 2)
	guest.Hold(t, guest.Load{Name: "both", Also: "rxe1", MRs: 1})
	guest.Hold(t, guest.Load{MRs: 1})

	all := once(t, "")
	assert.Contains(t, all.one(t, "rdma_owner", "comm=hold").Fields, "pinned_bytes")
	for _, device := range []string{"device=rxe0", "device=rxe1"} {
		assert.NotContains(t, all.one(t, "rdma_owner", "comm=both", device).Fields, "pinned_bytes")
	}
}
