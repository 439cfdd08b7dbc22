package nldev

import (
	"errors"
	"syscall"
	"testing"

	"github.com/mdlayher/netlink"
	"github.com/mdlayher/netlink/nltest"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestSocketStartsAfreshAfterAnyError(t *testing.T) {
	var (
		dials int
		sent  netlink.Header
		reply func(req netlink.Message) ([]netlink.Message, error)
	)
	s := &socket{dial: func() (*netlink.Conn, error) {
		dials++
		return nltest.Dial(func(req []netlink.Message) ([]netlink.Message, error) {
			sent = req[0].Header
			return reply(req[0])
		}), nil
	}}
	echo := func(req netlink.Message) ([]netlink.Message, error) {
		return []netlink.Message{{Header: netlink.Header{Sequence: req.Header.Sequence}}}, nil
	}
	accept := func([]byte) error { return nil }

	reply = echo
	require.NoError(t, s.Exchange(Request{Command: 10, Dump: true}, accept))
	assert.Equal(t, netlink.HeaderType(5<<10+10), sent.Type)
	assert.Equal(t, netlink.Request|netlink.Dump, sent.Flags)
	require.NoError(t, s.Exchange(Request{Command: 9}, accept))
	assert.Equal(t, netlink.Request, sent.Flags, "an acknowledgement would be taken for the next reply")
	assert.Equal(t, 1, dials)

	stop := errors.New("stop")
	require.ErrorIs(t, s.Exchange(Request{}, func([]byte) error { return stop }), stop)

	reply = func(req netlink.Message) ([]netlink.Message, error) {
		return nltest.Error(int(syscall.EINVAL), []netlink.Message{req})
	}
	require.ErrorIs(t, s.Exchange(Request{}, accept), syscall.EINVAL)

	reply = func(req netlink.Message) ([]netlink.Message, error) {
		req.Header.Sequence--
		return echo(req)
	}
	require.ErrorContains(t, s.Exchange(Request{}, accept), "to request")
	assert.Equal(t, 3, dials)
}
