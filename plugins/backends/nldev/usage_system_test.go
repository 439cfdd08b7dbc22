package nldev_test

import (
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	. "github.com/rdmastat/rdmastat/internal/testing/fakehost" //nolint:revive // replies read as the kernel's tables do
	"github.com/rdmastat/rdmastat/internal/testing/polltest"
)

const (
	withSystem = "rdma_usage attribution=with_system job_id=1"
	jobPID     = 10
	servicePID = 7
	ib0        = "/sys/class/infiniband/mlx5_0/device/net/ib0"
)

// node has job 1, and a service that holds nothing yet.
type busyHost struct{ *cluster }

func newNode(t *testing.T) busyHost {
	n := busyHost{newCluster(t)}
	n.AddProcess(jobPID, "rank", slurmJob(1))
	n.AddProcess(servicePID, "ibacm", "/system.slice/ibacm.service")
	n.hold(jobPID)
	return n
}

func (n busyHost) hold(pids ...uint32) {
	var contexts []Object
	for _, pid := range pids {
		contexts = append(contexts, Context(pid).With(Thread(pid)))
	}
	n.card.SetObjects(Contexts, contexts...)
}

func (n busyHost) service(qps ...Object) {
	n.hold(servicePID, jobPID)
	n.card.SetObjects(QPs, qps...)
}

func (n busyHost) unfixed() {
	n.Write("/proc/kallsyms", "0000000000000000 T rdma_restrack_del\t[ib_core]")
}

func (n busyHost) countIPoIB(packets int) {
	n.Write(ib0+"/statistics/rx_packets", 0)
	n.Write(ib0+"/statistics/tx_packets", packets)
}

// transfer has the port send 400 bytes, and polls.
func (n busyHost) transfer(p *polltest.Poller) polltest.Poll {
	n.sent += 400
	n.card.Set("ports/1/counters/port_xmit_data", n.sent/4)
	return n.next(p)
}

// attributions lists those that have bytes.
func attributions(poll polltest.Poll) (all []string) {
	for _, p := range poll.All("rdma_usage") {
		if f, _ := p.Field("tx_bytes"); f.Int() > 0 {
			all = append(all, p.Tag("attribution")+" "+p.Tag("job_id"))
		}
	}
	slices.Sort(all)
	return all
}

func TestWhatTheSystemMakesOfAJobsTraffic(t *testing.T) {
	const reset, typeRC, typeUD, typeDriver = 0, 2, 4, 255
	qp := func(transport, state uint8, owner Object) Object {
		return U32(21, 9).With(U8(26, transport), U8(27, state), owner)
	}
	listener := U32(63, 1).With(Module("ko2iblnd"))
	for name, test := range map[string]struct {
		stage func(busyHost)
		want  string
	}{
		"management QPs":            {func(n busyHost) { n.card.SetObjects(QPs, GSI(1), qp(typeDriver, rts, Module("mlx5_ib"))) }, "sole 1"},
		"a service with no QP":      {func(n busyHost) { n.service(GSI(1), qp(typeRC, rts, Thread(jobPID))) }, "sole 1"},
		"a service's datagrams":     {func(n busyHost) { n.service(qp(typeUD, rts, Thread(servicePID))) }, "sole 1"},
		"a service's unused QP":     {func(n busyHost) { n.service(qp(typeRC, reset, Thread(servicePID))) }, "sole 1"},
		"a module that listens":     {func(n busyHost) { n.card.SetObjects(CMIDs, listener) }, "sole 1"},
		"idle IPoIB":                {func(n busyHost) { n.countIPoIB(5) }, "sole 1"},
		"alone on an older kernel":  {busyHost.unfixed, "sole 1"},
		"a connected service":       {func(n busyHost) { n.service(qp(typeRC, rts, Thread(servicePID))) }, "with_system 1"},
		"a QP that may be its":      {func(n busyHost) { n.service(RC(9, 99, rts)) }, "with_system 1"},
		"a service, QPs not dumped": {func(n busyHost) { n.unfixed(); n.service() }, "with_system 1"},
		"Lustre, QPs not dumped":    {func(n busyHost) { n.unfixed(); n.card.SetObjects(CMIDs, listener.With(U32(21, 9))) }, "with_system 1"},
		"SRP":                       {func(n busyHost) { n.card.SetObjects(QPs, qp(typeRC, rts, Module("ib_srp"))) }, "with_system 1"},
		"SRP, QPs not dumped":       {func(n busyHost) { n.unfixed(); n.Write("/sys/module/ib_srp/initstate", "live") }, "with_system 1"},
		"IPoIB's QP":                {func(n busyHost) { n.card.SetObjects(QPs, qp(typeUD, rts, Module("ib_ipoib"))) }, "with_system 1"},
		"IPoIB without counts":      {func(n busyHost) { n.Mkdir(ib0) }, "with_system 1"},
		"IPoIB in another namespace": {func(n busyHost) {
			n.Mkdir("/sys/class/infiniband/mlx5_0/device/net")
			n.Write("/sys/module/ib_ipoib/initstate", "live")
		}, "with_system 1"},
		"CM ids that cannot be dumped": {func(n busyHost) {
			n.card.SetObjects(CMIDs, listener)
			n.Intercept(polltest.Fail("CM_ID_GET", syscall.EIO))
		}, "with_system 1"},
		"an idle service and no job":     {func(n busyHost) { n.hold(servicePID) }, "shared "},
		"a connected service and no job": {func(n busyHost) { n.service(qp(typeRC, rts, Thread(servicePID))); n.hold(servicePID) }, "sole "},
	} {
		t.Run(name, func(t *testing.T) {
			n := newNode(t)
			test.stage(n)
			p := polltest.New(t, n, usageByJob)
			n.next(p)
			n.transfer(p)
			assert.Equal(t, []string{test.want}, attributions(n.transfer(p)))
		})
	}
}

func TestIPoIBCountsOnlyWhileItMovesPackets(t *testing.T) {
	n := newNode(t)
	n.countIPoIB(5)
	p := polltest.New(t, n, usageByJob)
	n.next(p)
	n.transfer(p)
	n.countIPoIB(6)
	n.transfer(p)
	poll := n.transfer(p)
	assert.Equal(t, []any{800, 400}, sentBy(poll, sole(1), withSystem))
	assert.InDelta(t, 10.0, poll.Fields(withSystem)["seconds"], 1e-9)

	n.Advance(time.Hour)
	n.transfer(p)
	assert.Equal(t, []any{1600, 400}, sentBy(n.transfer(p), sole(1), withSystem), "both last as long as the job")
}

func TestAServiceIsIdleOnlyAsFarAsADumpShows(t *testing.T) {
	n := newNode(t)
	n.service()
	p := polltest.New(t, n, usageByJob)
	n.next(p)
	poll := n.transfer(p)
	assert.Equal(t, []any{400}, sentBy(poll, sole(1)))

	n.service(RC(9, 1, rts).With(Thread(jobPID)))
	assert.Equal(t, []any{400, 400}, sentBy(n.transfer(p), sole(1), withSystem), "the new QP may be the service's")
	n.Advance(time.Minute)
	n.next(p)
	assert.Equal(t, []any{800, 400}, sentBy(n.transfer(p), sole(1), withSystem))
}

func TestAJobThatNeverHadTheDeviceHasNoCounts(t *testing.T) {
	c := newCluster(t)
	c.start(1, 2)
	p := polltest.New(t, c, usageByJob)
	c.next(p)
	c.send(1, 400)
	assert.Equal(t, fields{"seconds": 0.0}, c.next(p).Fields(sole(1)))
}
