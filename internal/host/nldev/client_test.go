package nldev_test

import (
	"context"
	"encoding/hex"
	"errors"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rdmastat/rdmastat/internal/host/nldev"
	"github.com/rdmastat/rdmastat/internal/testing/fakehost"
	"github.com/rdmastat/rdmastat/pkg/kernel"
)

// scripted gives the same replies to any request.
type scripted struct {
	replies []fakehost.Object
	sent    kernel.RDMARequest
}

func (s *scripted) Exchange(req kernel.RDMARequest, each func([]byte) error) error {
	s.sent = req
	for _, reply := range s.replies {
		if err := each(slices.Clone(reply)); err != nil {
			return err
		}
	}
	return nil
}

func (*scripted) Close() error { return nil }

func client(replies ...fakehost.Object) *nldev.Client {
	return nldev.NewClient(&scripted{replies: replies})
}

var dev = nldev.Device{Index: 7, Name: "rxe0"}

// dump takes the objects of a kind, and does nothing with them.
func dump(c *nldev.Client, kind nldev.Kind) error {
	_, err := c.Objects(context.Background(), dev, kind, func(*nldev.Object) {})
	return err
}

// The bytes are those of a little-endian host.
func TestRequests(t *testing.T) {
	const device, port, details = "0800010007000000", "0800030002000000", "0500610001000000"
	objects := func(kind nldev.Kind) func(*nldev.Client) error {
		return func(c *nldev.Client) error { return dump(c, kind) }
	}
	for _, tc := range []struct {
		call    func(*nldev.Client) error
		command uint8
		dump    bool
		attrs   string
	}{
		{func(c *nldev.Client) error { _, err := c.Devices(); return err }, 1, true, ""},
		{func(c *nldev.Client) error { _, err := c.Port(dev, 2); return err }, 5, false, device + port},
		{func(c *nldev.Client) error { _, err := c.Resources(nil, dev); return err }, 9, false, device + details},
		{func(c *nldev.Client) error { _, err := c.PortCounters(nil, dev, 2); return err }, 17, false, device + port},
		{objects(nldev.KindQP), 10, true, device + details},
		{objects(nldev.KindCMID), 11, true, device},
		{objects(nldev.KindCQ), 12, true, device},
		{objects(nldev.KindMR), 13, true, device},
		{objects(nldev.KindPD), 14, true, device},
		{objects(nldev.KindCtx), 22, true, device},
		{objects(nldev.KindSRQ), 23, true, device},
		{objects(nldev.KindCounter), 17, true, device + "08004b0013000000"},
	} {
		conn := &scripted{}
		require.NoError(t, tc.call(nldev.NewClient(conn)))
		assert.Equal(t, tc.command, conn.sent.Command)
		assert.Equal(t, tc.dump, conn.sent.Dump, tc.command)
		assert.Equal(t, tc.attrs, hex.EncodeToString(conn.sent.Attrs), tc.command)
	}
}

func TestUnknownAttributesAreSkippedAndMissingOnesLeftOut(t *testing.T) {
	future := fakehost.Nest(999, fakehost.U8(1, 1))
	devices, err := client(
		fakehost.U32(1, 3).With(future, fakehost.Str(2, "mlx5_0"), fakehost.U32(3, 2), fakehost.Str(5, "28.1"), fakehost.U64(6, 0xab), fakehost.Str(67, "ib")),
		fakehost.U32(1, 4).With(fakehost.Str(2, "efa_0")),
	).Devices()
	require.NoError(t, err)
	assert.Equal(t, []nldev.Device{{Index: 3, Name: "mlx5_0", Ports: 2, NodeGUID: 0xab, FWVersion: "28.1", Protocol: "ib"}, {Index: 4, Name: "efa_0"}}, devices)

	port, err := client(future.With(fakehost.U8(12, 4), fakehost.Str(51, "eth0"))).Port(dev, 1)
	require.NoError(t, err)
	assert.Equal(t, nldev.Port{State: nldev.Optional[nldev.PortState]{Value: 4, Valid: true}, Netdev: "eth0"}, port)

	counts, err := client(fakehost.Nest(80, future, fakehost.HWCounter("cc_rx_cnp_pkts", 5), fakehost.Nest(81, fakehost.Str(82, "no_value")))).PortCounters(nil, dev, 1)
	require.NoError(t, err)
	assert.Equal(t, []nldev.Count{{Name: "cc_rx_cnp_pkts", Value: 5}}, counts)

	counts, err = client(fakehost.Nest(15, fakehost.Nest(16, fakehost.Str(17, "dmah"), fakehost.U64(18, 2)))).Resources(nil, dev)
	require.NoError(t, err)
	assert.Equal(t, []nldev.Count{{Name: "dmah", Value: 2}}, counts, "a kind that a later kernel adds")

	_, err = client(future).SharedNetns()
	require.ErrorIs(t, err, errors.ErrUnsupported)
}

func TestBadRepliesGiveNoValues(t *testing.T) {
	good := fakehost.Nest(80, fakehost.HWCounter("a", 1))
	for want, reply := range map[string]fakehost.Object{
		"claims":         good.With(good[:len(good)-4]),
		"claims 4 bytes": fakehost.Nest(80, fakehost.HWCounter("a", 1), fakehost.Nest(81, fakehost.Str(82, "b"), fakehost.U32(83, 1))),
		"renamed":        good.With(fakehost.Str(2, "rxe1")),
	} {
		counts, err := client(reply).PortCounters(nil, dev, 1)
		require.ErrorContains(t, err, want)
		assert.Empty(t, counts)
	}
}

func page(entries ...fakehost.Object) fakehost.Object {
	for i, e := range entries {
		entries[i] = fakehost.Nest(20, e)
	}
	return fakehost.Nest(19, entries...)
}

func TestDumpEndsWithThePageInWhichItsContextDoes(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	c := client(page(fakehost.GSI(1), fakehost.GSI(2)), page(fakehost.RC(64, 1, 3)))
	for _, want := range []int64{2, 0} {
		listed, err := c.Objects(ctx, dev, nldev.KindQP, func(*nldev.Object) { cancel() })
		require.ErrorIs(t, err, context.Canceled)
		assert.Equal(t, want, listed)
	}
}

func TestDumpDropsRepeatsAndAllowsAnEmptyPage(t *testing.T) {
	var ids []uint32
	c := client(page(fakehost.GSI(1), fakehost.GSI(2), fakehost.RC(64, 1, 3)), page(), page(fakehost.RC(64, 1, 3), fakehost.RC(128, 1, 3)))
	listed, err := c.Objects(t.Context(), dev, nldev.KindQP, func(o *nldev.Object) { ids = append(ids, o.ID.Value) })
	require.NoError(t, err)
	assert.EqualValues(t, 4, listed)
	assert.Equal(t, []uint32{1, 1, 64, 128}, ids)
	require.ErrorIs(t, dump(client(slices.Repeat([]fakehost.Object{page()}, 100)...), nldev.KindQP), nldev.ErrStalled)
}

func FuzzReplies(f *testing.F) {
	f.Add([]byte(fakehost.Nest(80, fakehost.HWCounter("a", 1))))
	f.Add([]byte(fakehost.Nest(19, fakehost.Nest(20, fakehost.RC(1, 1, 3)))))
	f.Add([]byte(fakehost.Nest(30, fakehost.Nest(31, fakehost.Raw(33, make([]byte, 128))))))
	f.Add([]byte(fakehost.Nest(40, fakehost.Nest(41, fakehost.Nest(52, fakehost.Str(54, "key"), fakehost.U32(57, 1))))))
	f.Fuzz(func(t *testing.T, reply []byte) {
		c := client(reply)
		_, _ = c.Devices()
		_, _ = c.Port(dev, 1)
		if counts, err := c.PortCounters(nil, dev, 1); err != nil {
			require.Empty(t, counts)
		}
		for _, kind := range []nldev.Kind{nldev.KindQP, nldev.KindCMID, nldev.KindMR, nldev.KindSRQ, nldev.KindCounter} {
			_, _ = c.Objects(t.Context(), dev, kind, func(o *nldev.Object) {
				for _, attr := range o.Driver {
					require.False(t, kind == nldev.KindMR && attr.Name == "key", "a memory key got through")
				}
			})
		}
	})
}
