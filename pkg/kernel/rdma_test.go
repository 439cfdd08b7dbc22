package kernel

import (
	"encoding/binary"
	"errors"
	"io"
	"slices"
	"syscall"
	"testing"

	"github.com/mdlayher/netlink"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rdmastat/rdmastat/internal/host/nlwire"
)

// wire is a socket whose datagrams are fixed.
type wire struct {
	datagrams [][]byte
	sent      netlink.Message
	closed    bool
}

func (w *wire) Write(b []byte) (int, error) { return len(b), w.sent.UnmarshalBinary(b) }

func (w *wire) Read(b []byte) (int, error) {
	if len(w.datagrams) == 0 {
		return 0, syscall.ENOBUFS
	}
	n := copy(b, w.datagrams[0])
	w.datagrams = w.datagrams[1:]
	return n, nil
}

func (w *wire) Close() error {
	w.closed = true
	return nil
}

func message(kind netlink.HeaderType, flags netlink.HeaderFlags, sequence uint32, payload []byte) []byte {
	header := netlink.Header{Length: uint32(16 + len(payload)), Type: kind, Flags: flags, Sequence: sequence}
	b, err := netlink.Message{Header: header, Data: payload}.MarshalBinary()
	if err != nil {
		panic(err)
	}
	return b
}

func status(code syscall.Errno) []byte {
	return binary.NativeEndian.AppendUint32(nil, uint32(-int32(code)))
}

func TestExchange(t *testing.T) {
	stop := errors.New("stop")
	part := func(text string) []byte { return message(5<<10+10, netlink.Multi, 1, []byte(text)) }
	done := func(code syscall.Errno) []byte { return message(netlink.Done, netlink.Multi, 1, status(code)) }
	for name, tc := range map[string]struct {
		datagrams [][]byte
		want      string
		err       error
		closes    bool
	}{
		"single":            {[][]byte{message(5<<10+1, 0, 1, []byte("one."))}, "one.", nil, false},
		"dump":              {[][]byte{slices.Concat(part("one."), part("two.")), slices.Concat(part("end."), done(0))}, "one.two.end.", nil, false},
		"refused":           {[][]byte{message(netlink.Error, 0, 1, status(syscall.EINVAL))}, "", syscall.EINVAL, false},
		"dump that broke":   {[][]byte{part("one."), done(syscall.EIO)}, "one.", syscall.EIO, false},
		"dump that we stop": {[][]byte{part("stop"), part("two."), done(0)}, "stop", stop, true},
		"lost page":         {[][]byte{part("one.")}, "one.", syscall.ENOBUFS, true},
		"stale reply":       {[][]byte{message(5<<10+1, 0, 9, nil)}, "", nlwire.ErrMalformed, true},
		"past the page":     {[][]byte{message(5<<10+1, 0, 1, make([]byte, maxReplySize))}, "", nlwire.ErrMalformed, true},
	} {
		t.Run(name, func(t *testing.T) {
			first, second := &wire{datagrams: tc.datagrams}, &wire{}
			c := &rdmaConn{socket: first, dial: func() (io.ReadWriteCloser, error) { return second, nil }}
			got := ""
			err := c.Exchange(RDMARequest{Command: 10, Dump: true, Attrs: []byte("attr")}, func(reply []byte) error {
				if got += string(reply); got == "stop" {
					return stop
				}
				return nil
			})
			require.ErrorIs(t, err, tc.err)
			assert.Equal(t, tc.want, got)
			assert.Equal(t, netlink.Header{Length: 20, Type: 5<<10 + 10, Flags: netlink.Request | netlink.Dump, Sequence: 1}, first.sent.Header)
			assert.Equal(t, tc.closes, first.closed)

			require.Error(t, c.Exchange(RDMARequest{Command: 9}, nil))
			assert.Equal(t, tc.closes, second.sent.Header.Flags == netlink.Request, "the next request takes a new socket")
		})
	}
}

func FuzzDatagram(f *testing.F) {
	f.Add(slices.Concat(message(5<<10+10, netlink.Multi, 1, []byte("attr")), message(netlink.Done, netlink.Multi, 1, status(0))))
	f.Fuzz(func(t *testing.T, datagram []byte) {
		delivered := 0
		_ = (&rdmaConn{socket: &wire{datagrams: [][]byte{datagram}}}).Exchange(RDMARequest{}, func(reply []byte) error {
			delivered += headerLen + len(reply)
			return nil
		})
		require.LessOrEqual(t, delivered, len(datagram))
	})
}
