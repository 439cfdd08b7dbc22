//go:build linux

package dist

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rdmastat/rdmastat/internal/history/view"
	"github.com/rdmastat/rdmastat/internal/node"
	"github.com/rdmastat/rdmastat/internal/testing/testenv"
	"github.com/rdmastat/rdmastat/internal/testing/testenv/guest"
)

// awaitEvent returns the first window that has an event with some words.
func (s systemd) awaitEvent(t *testing.T, since time.Time, words string) (h view.History) {
	t.Helper()
	guest.Await(t, words, func() bool {
		time.Sleep(500 * time.Millisecond)
		h = view.History{}
		require.NoError(t, json.Unmarshal([]byte(s.inside(t, "rdmastat", "history", "-json", "-since", since.Format(time.RFC3339Nano))), &h))
		return slices.ContainsFunc(h.Events, func(e node.Event) bool { return strings.Contains(e.Message, words) })
	})
	return h
}

// startJob has rping send within rxe0, as a step of Slurm's job 8812 among systemd's processes.
func (s systemd) startJob(t *testing.T) (kill func()) {
	const cgroup = "/sys/fs/cgroup/slurmstepd.scope/job_8812/step_0"
	job := exec.Command("sh", "-c", fmt.Sprintf(`mkdir -p %[1]s; echo $$ >%[1]s/cgroup.procs
		rping="nsenter --target %s --pid --setuid 1234 --setgid 1234 rping -a %s"
		$rping -s &
		until rdma resource show cm_id | grep -q LISTEN; do sleep 0.1; done
		$rping -c -C 200; exec nsenter --target %[2]s --pid --setuid 1234 --setgid 1234 hold -name train`, cgroup, s, guest.Address(0)))
	job.Stderr = os.Stderr
	require.NoError(t, job.Start())
	return func() {
		require.NoError(t, os.WriteFile(cgroup+"/cgroup.kill", []byte("1"), 0))
		_ = job.Wait()
	}
}

// blackBox is a part of TestService, with the configuration as it is packaged.
func blackBox(t *testing.T, s systemd) {
	card := guest.AddCard(t, guest.MLX5("ib9", guest.InfiniBand))
	defer func() { // the other parts want a node without a past
		s.systemctl(t, "stop", "rdmastat")
		card.Remove(t)
		require.NoError(t, os.Remove(s.path(healthFile)))
		s.systemctl(t, "start", "rdmastat")
	}()
	guest.Shell(t, "ip address add "+guest.Address(0)+"/24 dev net0")
	began := time.Now()
	killJob := s.startJob(t)
	s.awaitEvent(t, began, "job 8812")

	down := time.Now()
	guest.Shell(t, "ip link set peer0 down")
	time.Sleep(3 * time.Second)
	up := time.Now()
	guest.Shell(t, "ip link set peer0 up")
	time.Sleep(1500 * time.Millisecond) // for which the kernel may hold the news back
	card.Log(t, "Detected insufficient power on the PCIe slot (27W).", 1)
	s.awaitEvent(t, began, "insufficient power")

	s.systemctl(t, "kill", "--signal=KILL", "rdmastat")
	killJob()
	h := s.awaitEvent(t, began, "left the device")
	t.Log(s.inside(t, "rdmastat", "history", "-job", "8812"))

	events := slices.DeleteFunc(h.Events, func(e node.Event) bool {
		return e.Kind == node.EventChanged || e.Kind == node.EventFinding || e.Kind == node.EventCleared ||
			e.Kind == node.EventErrors || e.Holder.Command == "trainer"
	})
	var story []string
	for _, e := range events {
		story = append(story, strings.TrimSpace(fmt.Sprint(e.Kind, " ", e.Place(), " ", e.Holder.Job, " ", e.Holder.User)))
	}
	require.Equal(t, []string{
		"owner_began rxe0 8812 1234", "link_down rxe0/1", "link_up rxe0/1", "kernel ib9", "gap", "owner_ended rxe0 8812 1234",
	}, story)
	assert.WithinRange(t, events[1].To, down, up)
	assert.WithinRange(t, events[2].To, up, events[3].To)
	assert.Empty(t, h.Unseen)
	rxe := h.Ports[slices.IndexFunc(h.Ports, func(p view.Port) bool { return p.Device == "rxe0" })]
	assert.Greater(t, slices.Max(rxe.Sum(node.ClassPacketsOut)), int64(10))
	assert.Contains(t, fmt.Sprint(rxe.GIDs), "::ffff:"+guest.Address(0)+" ")
	assert.Contains(t, fmt.Sprint(h.Addresses), guest.Address(0)+" ")

	status, out := s.asUser("rdmastat", "history")
	assert.Equal(t, 1, status)
	assert.Contains(t, out, "permission denied")
	group := regexp.MustCompile(`(?m)^rdmastat:x:(\d+):`).FindStringSubmatch(testenv.Read(t, s.path("/etc/group")))[1]
	assert.Contains(t, s.inside(t, "--setuid", "1234", "--setgid", group, "rdmastat", "history"), "job 8812")
}
