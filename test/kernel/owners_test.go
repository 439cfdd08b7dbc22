//go:build linux

package kernel_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/rdmastat/rdmastat/internal/testing/testenv/guest"
)

// holdings are an owner's fields that are not zero, but for its pinned memory.
type holdings = map[string]int64

// ibCore is what the kernel keeps on each rxe device for its management queue pair.
var ibCore = holdings{"pd": 1, "cq": 1, "qp": 1, "qp_rts": 1}

// owners keys the rdma_owner points by owner_type and those of the given tags that they have.
func owners(all points, by ...string) map[string]holdings {
	found := map[string]holdings{}
	for _, p := range all.where("rdma_owner") {
		key := p.Tags["owner_type"]
		for _, tag := range by {
			if value, ok := p.Tags[tag]; ok {
				key += " " + value
			}
		}
		if found[key] != nil {
			key += " again"
		}
		found[key] = holdings{}
		for name, value := range p.Fields {
			if value != int64(0) && name != "pinned_bytes" && name != "memlock_used" {
				found[key][name] = value.(int64)
			}
		}
	}
	return found
}

func assertOwnersAddUp(t *testing.T, all points, device string) {
	t.Helper()
	want := rdmaResources(t, device)
	assert.Equal(t, want, all.one(t, "rdma_resources", "device="+device).Fields)
	for kind, count := range want {
		assert.Equal(t, count, all.where("rdma_owner", "device="+device).sum(kind), kind)
	}
}

func TestOwnersOfEveryKindOfThread(t *testing.T) {
	guest.RXE(t, 2)
	first := guest.Hold(t, guest.Load{Name: "first", QPs: 2, FailedQPs: 3, UDQPs: 1, SRQs: 2, MRs: 4, MRBytes: 8192})
	live := guest.Hold(t, guest.Load{Name: "live", Thread: guest.LiveThread, QPs: 5, SRQs: 1, MRs: 1})
	mixed := guest.Hold(t, guest.Load{Name: "mixed", Thread: guest.MixedThreads, QPs: 7, SRQs: 1, MRs: 2})
	guest.Hold(t, guest.Load{Name: "ended", Thread: guest.EndedThread, QPs: 11, MRs: 3})
	guest.Hold(t, guest.Load{Name: "elsewhere", Device: "rxe1", QPs: 13})

	// The staging is what it claims: the kernel names a thread, or nobody.
	creators := map[any]int{}
	for _, qp := range rdma(t, "resource show qp") {
		creators[qp["comm"]]++
	}
	assert.Equal(t, map[any]int{"ib_core": 2, "first": 6, "worker": 5, "elsewhere": 13, nil: 7 + 11}, creators)

	all := once(t, nldevTable+`owner_tags = ["comm", "pid"]`)

	assert.Equal(t, map[string]holdings{
		"kernel ib_core": ibCore,
		fmt.Sprint("process first ", first.PID): {
			"processes": 1, "ctx": 1, "pd": 1, "cq": 1, "srq": 2, "mr": 4, "mr_bytes": 32768,
			"qp": 6, "qp_reset": 2, "qp_err": 3, "qp_rts": 1,
		},
		fmt.Sprint("process live ", live.PID): {
			"processes": 1, "ctx": 1, "pd": 1, "cq": 1, "srq": 1, "mr": 1, "mr_bytes": 4096, "qp": 5, "qp_reset": 5,
		},
		fmt.Sprint("process mixed ", mixed.PID): {
			"processes": 1, "ctx": 1, "pd": 1, "cq": 1, "srq": 1, "mr": 2, "mr_bytes": 8192, "qp": 7, "qp_reset": 7,
		},
		"unknown": {"ctx": 1, "pd": 1, "cq": 1, "mr": 3, "mr_bytes": 12288, "qp": 11, "qp_reset": 11},
	}, owners(all.where("rdma_owner", "device=rxe0"), "comm", "pid"))
	assert.Equal(t, int64(13), all.one(t, "rdma_owner", "device=rxe1", "comm=elsewhere").Fields["qp"])
	assertOwnersAddUp(t, all, "rxe0")
	assertOwnersAddUp(t, all, "rxe1")
}

func TestOwnersAreSummedAndBounded(t *testing.T) {
	guest.RXE(t, 1)
	guest.Hold(t, guest.Load{Name: "rank", QPs: 20})
	guest.Hold(t, guest.Load{Name: "rank", QPs: 30})
	guest.Hold(t, guest.Load{Name: "small", QPs: 2})
	guest.Hold(t, guest.Load{Name: "tiny", QPs: 1})
	ranks := holdings{"processes": 2, "ctx": 2, "pd": 2, "cq": 2, "qp": 50, "qp_reset": 50}

	all := once(t, "")
	assert.Equal(t, ranks, owners(all, "comm")["process rank"])
	assert.Equal(t, tags{"host": "guest", "device": "rxe0", "vendor": "software", "driver": "rxe", "owner_type": "process", "comm": "rank"},
		all.one(t, "rdma_owner", "comm=rank").Tags)

	all, log := rdmastat(t, nil, "-once", "-config", configFile(t, nldevTable+"max_points = 2"))
	assert.Equal(t, ranks, owners(all, "comm")["process rank"])
	assert.Len(t, all.where("rdma_owner", "owner_type=overflow"), 1)
	assert.NotContains(t, all.values("comm"), "tiny")
	assert.Contains(t, log, "max_points")
	assertOwnersAddUp(t, all, "rxe0")
}

// awkwardName fills all 15 bytes of a process name. Its brackets would mislead a reader of /proc/PID/stat.
const awkwardName = "a b,\"c\")\\\n\xff='d\\"

const awkwardNameCleaned = `a b,"c")\%0A%FF='d%5C`

func TestAwkwardProcessName(t *testing.T) {
	guest.RXE(t, 1)
	guest.Hold(t, guest.Load{Name: awkwardName, QPs: 2})
	config := configFile(t, nldevTable+`details = ["qp"]`)

	all, _ := rdmastat(t, nil, "-once", "-config", config)

	assert.Equal(t, []string{awkwardNameCleaned, "ib_core"}, all.values("comm"))
	assert.Equal(t, int64(2), all.one(t, "rdma_owner", "comm="+awkwardNameCleaned).Fields["qp"])
	assert.Len(t, all.where("rdma_qp", "comm="+awkwardNameCleaned), 2)

	json := guest.Run(t, "rdmastat -once -format json -config "+config)
	assert.Equal(t, len(all), strings.Count(json, "\n"))
	assert.Equal(t, 3, strings.Count(json, `"comm":"a b,\"c\")\\%0A%FF='d%5C"`))
}
