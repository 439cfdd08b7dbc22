package nldev_test

import (
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	. "github.com/rdmastat/rdmastat/internal/testing/fakehost" //nolint:revive // replies read as the kernel's tables do
	"github.com/rdmastat/rdmastat/internal/testing/polltest"
	"github.com/rdmastat/rdmastat/pkg/collector"
)

var train = collector.Owner{Kind: collector.ProcessOwner, PID: 100, Name: "train", User: "user1", Job: "42"}

func watch(t *testing.T, h *Host, config string) func() *collector.DeviceStatus {
	p := polltest.NewWith(t, collector.Options{Host: h, Status: true, Unabridged: true, NoSurveys: true}, config)
	return func() *collector.DeviceStatus { return p.Next().Status.Devices[0] }
}

func TestUsersAreListedInEveryPoll(t *testing.T) {
	h, d := job(t)
	next := watch(t, h, "")
	d.SetObjects(Contexts, Context(1).With(Thread(100)), Context(2).With(Thread(101)))
	status := next()
	assert.Equal(t, []collector.Owner{train}, status.Users)
	assert.True(t, status.UsersKnown && status.UsersComplete)

	h.Calls()
	next()
	assert.Empty(t, polltest.Matching(h.Calls(), "/proc/10"), "the contexts are the same")

	d.SetObjects(Contexts, Context(2), Context(3))
	status = next()
	assert.Equal(t, []collector.Owner{train, {Kind: collector.UnknownOwner}}, status.Users, "thread 101 has ended")
	assert.False(t, status.UsersComplete)

	d.SetObjects(Contexts)
	status = next()
	assert.Empty(t, status.Users)
	assert.True(t, status.UsersKnown && status.UsersComplete)

	h.Intercept(polltest.Fail("CTX_GET", syscall.EINVAL))
	assert.False(t, next().UsersKnown)
}

func TestUsersFollowANewName(t *testing.T) {
	h, _ := job(t)
	next := watch(t, h, "")
	next()
	h.Write("/proc/100/comm", "renamed")
	h.Advance(time.Minute)
	assert.Equal(t, "renamed", next().Users[0].Name)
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
	assert.Equal(t, []collector.Owner{train}, status.Users)
	assert.False(t, status.UsersComplete)
}

func TestHungProcIsNoFaultOfTheDevice(t *testing.T) {
	h, _ := job(t)
	hang, release := polltest.Hang(t, "/proc/100/cgroup")
	h.Intercept(hang)
	next := watch(t, h, `timeout = "1s"`)
	for range 3 {
		status := next()
		assert.True(t, status.Answered)
		assert.False(t, status.UsersKnown)
	}
	assert.Len(t, polltest.Matching(h.Calls(), "/proc/100/cgroup"), 1)
	release()
	assert.Eventually(t, func() bool { return next().UsersComplete }, 10*time.Second, time.Millisecond)
}

func TestNoUsersWithoutOwners(t *testing.T) {
	h, _ := job(t)
	assert.False(t, watch(t, h, "backend.nldev.owners = false")().UsersKnown)
	polltest.NewWith(t, collector.Options{Host: h, NoSurveys: true}, "").Next()
	assert.Empty(t, polltest.Matching(h.Calls(), "CTX_GET"))
}
