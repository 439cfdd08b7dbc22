package kernel_test

import (
	"encoding/binary"
	"testing"

	"github.com/mdlayher/netlink"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/rdmastat/rdmastat/pkg/kernel"
)

func TestQueriesOfThisKernel(t *testing.T) {
	h := kernel.Live("", "")

	link := make([]byte, unix.SizeofIfInfomsg)
	binary.NativeEndian.PutUint32(link[4:], 1) // the loopback's index
	replies, err := h.Query(kernel.Query{Family: kernel.RouteFamily, Command: unix.RTM_GETLINK, Data: link})
	require.NoError(t, err)
	require.Len(t, replies, 1)
	assert.Contains(t, string(replies[0]), "lo\x00")

	name, err := netlink.MarshalAttributes([]netlink.Attribute{
		{Type: unix.CTRL_ATTR_FAMILY_NAME, Data: []byte("nlctrl\x00")},
	})
	require.NoError(t, err)
	q := kernel.Query{Family: "nlctrl", Command: unix.CTRL_CMD_GETFAMILY, Data: name}
	replies, err = h.Query(q)
	require.NoError(t, err)
	require.Len(t, replies, 1)
	assert.Contains(t, string(replies[0]), "nlctrl")

	q.Netdev = "no-such-netdev"
	_, err = h.Query(q)
	require.ErrorIs(t, err, unix.ENODEV)
	_, err = h.Query(kernel.Query{Family: "no-such-family"})
	require.ErrorIs(t, err, unix.EPROTONOSUPPORT)
}
