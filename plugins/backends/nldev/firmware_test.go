//go:build linux

package nldev_test

import (
	"bytes"
	"syscall"
	"testing"

	"github.com/mdlayher/netlink"
	"github.com/mdlayher/netlink/nlenc"
	"github.com/mdlayher/netlink/nltest"
	"github.com/stretchr/testify/assert"
	"golang.org/x/sys/unix"

	"github.com/rdmastat/rdmastat/internal/monitor"
	"github.com/rdmastat/rdmastat/internal/node"
	"github.com/rdmastat/rdmastat/internal/testing/fakehost"
	"github.com/rdmastat/rdmastat/internal/testing/polltest"
	"github.com/rdmastat/rdmastat/pkg/collector"
	"github.com/rdmastat/rdmastat/pkg/kernel"
	"github.com/rdmastat/rdmastat/pkg/metric"
)

func reporterReply(counts ...netlink.Attribute) []byte {
	return nltest.MustMarshalAttributes([]netlink.Attribute{
		{Type: unix.DEVLINK_ATTR_HEALTH_REPORTER, Data: nltest.MustMarshalAttributes(counts)},
	})
}

func TestFirmwareReporters(t *testing.T) {
	faults := netlink.Attribute{Type: unix.DEVLINK_ATTR_HEALTH_REPORTER_ERR_COUNT, Data: nlenc.Uint64Bytes(3)}
	recoveries := netlink.Attribute{Type: unix.DEVLINK_ATTR_HEALTH_REPORTER_RECOVER_COUNT, Data: nlenc.Uint64Bytes(2)}
	whole := reporterReply(faults, recoveries)
	askingForFW := nltest.MustMarshalAttributes([]netlink.Attribute{
		{Type: unix.DEVLINK_ATTR_BUS_NAME, Data: []byte("pci\x00")},
		{Type: unix.DEVLINK_ATTR_DEV_NAME, Data: []byte("0000:10:00.0\x00")},
		{Type: unix.DEVLINK_ATTR_HEALTH_REPORTER_NAME, Data: []byte("fw\x00")},
	})
	for name, test := range map[string]struct {
		reply []byte
		err   error
		gap   node.Code
	}{
		"only fw, as on bnxt": {reply: whole},
		"cut short":           {reply: whole[:len(whole)-4], gap: node.CodeUnreadable},
		"without a count":     {reply: reporterReply(faults), gap: node.CodeUnreadable},
		"no such reporter":    {err: syscall.EINVAL, gap: collector.CodeUnsupported},
		"no such card":        {err: syscall.ENODEV, gap: collector.CodeUnsupported},
		"no devlink":          {err: syscall.EPROTONOSUPPORT, gap: collector.CodeUnsupported},
		"in a sandbox":        {err: syscall.EPERM, gap: collector.CodeDenied},
	} {
		t.Run(name, func(t *testing.T) {
			h := fakehost.New(t.TempDir())
			h.Add("mlx5_0", fakehost.MLX5())
			h.SetAnswer("devlink", unix.DEVLINK_CMD_HEALTH_REPORTER_GET, func(q kernel.Query) ([][]byte, error) {
				assert.False(t, q.Dump, "it would wait for every card on Linux 6.1")
				if !bytes.Equal(q.Data, askingForFW) {
					return nil, syscall.EINVAL
				}
				return [][]byte{test.reply}, test.err
			})
			p := polltest.NewWith(t, monitor.Options{Host: h}, "backends = ['nldev']")
			poll := p.Next()
			assert.Equal(t, "ok", poll.Fields("rdma_collector")["status"])

			var codes []node.Code
			for _, problem := range poll.Problems {
				if problem.Subject == "devlink reporter fw" {
					codes = append(codes, problem.Code)
				}
			}
			_, gaps := p.Explain(poll.Frame)
			for _, gap := range gaps["mlx5_0"] {
				if len(polltest.Matching([]string{gap.What}, "rdma_firmware")) > 0 {
					codes = append(codes, gap.Code)
				}
			}
			if test.gap != "" {
				assert.Equal(t, []node.Code{test.gap}, codes)
				assert.Empty(t, poll.All("rdma_firmware"))
				return
			}
			assert.Empty(t, codes)
			assert.Equal(t, polltest.Fields{"errors": 3, "recoveries": 2}, poll.Fields("rdma_firmware reporter=fw"))
			value, _ := poll.Frame.Devices[0].Details[0].Find(metric.FirmwareErrors)
			assert.EqualValues(t, 3, value.Int())
		})
	}
}
