package nldev_test

import (
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/rdmastat/rdmastat/internal/monitor"
	"github.com/rdmastat/rdmastat/internal/node"
	. "github.com/rdmastat/rdmastat/internal/testing/fakehost" //nolint:revive // replies read as the kernel's tables do
	"github.com/rdmastat/rdmastat/internal/testing/polltest"
)

var train = node.Owner{Kind: node.ProcessOwner, PID: 100, Name: "train", User: "user1", Job: "42"}

func watch(t *testing.T, h *Host, config string) func() *node.Device {
	p := polltest.NewWith(t, monitor.Options{Host: h, Unabridged: true, NoSurveys: true}, config)
	return func() *node.Device { return p.Next().Frame.Devices[0] }
}

func owners(d *node.Device) (all []node.Owner) {
	for _, u := range d.Users.Processes() {
		all = append(all, u.Owner)
	}
	return all
}

func TestUsersAreListedInEveryPoll(t *testing.T) {
	h, d := job(t)
	next := watch(t, h, "")
	d.SetObjects(Contexts, Context(1).With(Thread(100)), Context(2).With(Thread(101)))
	status := next()
	assert.Equal(t, []node.Owner{train}, owners(status))
	assert.True(t, status.Users.Known && status.Users.Complete)

	h.Calls()
	next()
	assert.Empty(t, polltest.Matching(h.Calls(), "/proc/10"), "the contexts are the same")

	d.SetObjects(Contexts, Context(2), Context(3))
	status = next()
	assert.Equal(t, []node.Owner{train, {Kind: node.UnknownOwner}}, owners(status), "thread 101 has ended")
	assert.False(t, status.Users.Complete)

	d.SetObjects(Contexts)
	status = next()
	assert.Empty(t, owners(status))
	assert.True(t, status.Users.Known && status.Users.Complete)

	h.Intercept(polltest.Fail("CTX_GET", syscall.EINVAL))
	assert.False(t, next().Users.Known)
}

func TestUsersFollowANewName(t *testing.T) {
	h, _ := job(t)
	next := watch(t, h, "")
	next()
	h.Write("/proc/100/comm", "renamed")
	h.Advance(time.Minute)
	assert.Equal(t, "renamed", next().Users.All[0].Owner.Name)
}

func TestContextThatOpensAmongTheCountersLeavesTheUsersIncomplete(t *testing.T) {
	h, d := job(t)
	h.Intercept(func(call string) error {
		if strings.HasPrefix(call, "STAT_GET") {
			d.SetObjects(Contexts, Context(1).With(Thread(100)), Context(2).With(Thread(200)))
		}
		return nil
	})
	status := watch(t, h, "")()
	assert.Equal(t, []node.Owner{train}, owners(status))
	assert.False(t, status.Users.Complete)
}

func TestHungProcIsNoFaultOfTheDevice(t *testing.T) {
	h, _ := job(t)
	hang, release := polltest.Hang(t, "/proc/100/cgroup")
	h.Intercept(hang)
	next := watch(t, h, `timeout = "1s"`)
	for range 3 {
		status := next()
		assert.True(t, status.Answered)
		assert.False(t, status.Users.Known)
	}
	assert.Len(t, polltest.Matching(h.Calls(), "/proc/100/cgroup"), 1)
	release()
	assert.Eventually(t, func() bool { return next().Users.Complete }, 10*time.Second, time.Millisecond)
}

func TestNoUsersWithoutOwners(t *testing.T) {
	h, _ := job(t)
	assert.False(t, watch(t, h, "backend.nldev.owners = false")().Users.Known)
	polltest.NewWith(t, monitor.Options{Host: h, NoSurveys: true}, "").Next()
	assert.Empty(t, polltest.Matching(h.Calls(), "CTX_GET"))
}
