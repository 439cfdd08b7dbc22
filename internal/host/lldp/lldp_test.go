package lldp_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rdmastat/rdmastat/internal/host/lldp"
	"github.com/rdmastat/rdmastat/internal/host/text"
	"github.com/rdmastat/rdmastat/internal/testing/fakehost"
)

var (
	tlv     = fakehost.TLV
	chassis = tlv(1, "\x04\x0c\x42\xa1\x00\x00\x07")
	port    = tlv(2, "\x05swp5")
	ttl     = tlv(3, "\x00\x78")
)

func TestNames(t *testing.T) {
	const mac = "0c:42:a1:00:00:07"
	for frame, want := range map[string][2]string{
		chassis + port + ttl: {mac, "swp5"},
		chassis + port + ttl + tlv(127, "\x00\x80\xc2\x0b") + tlv(4, "to node1") + tlv(5, "leaf07\x00"): {"leaf07", "swp5"},
		chassis + port + ttl + tlv(0, "") + tlv(5, "padding"):                                           {mac, "swp5"},
		chassis + tlv(2, "\x03\x02\x00\x00\x00\x00\x01") + ttl:                                          {mac, "02:00:00:00:00:01"},
		chassis + tlv(2, "\x03\x02\x00\x00\x00\x00\x01") + ttl + tlv(4, "Eth1/5"):                       {mac, "Eth1/5"},
		chassis + tlv(2, "\x07531") + ttl + tlv(4, "et-0/0/5"):                                          {mac, "531 (et-0/0/5)"},
		tlv(1, "\x05\x01\xc0\x00\x02\x07") + tlv(2, "\x07\xff\x01") + ttl:                               {"192.0.2.7", "ff01"},
		chassis + port + ttl + tlv(5, "a\x1b[2J\nb\u202e"):                                              {"a%1B[2J%0Ab%E2%80%AE", "swp5"},
		chassis + port + ttl + tlv(5, "x"+strings.Repeat("é", 250)):                                     {"x" + strings.Repeat("é", 63), "swp5"},
	} {
		n, ok := lldp.Parse([]byte(frame))
		require.True(t, ok, "%q", frame)
		assert.Equal(t, want, [2]string{n.Name, n.Port})
		assert.Equal(t, 2*time.Minute, n.TTL)
	}
}

func TestVoidFrames(t *testing.T) {
	for _, frame := range []string{
		"", chassis + port, port + chassis + ttl, chassis + tlv(2, "\x05") + ttl, chassis + tlv(2, "\x05 ") + ttl,
		chassis + port + tlv(3, "\x78"), chassis + port + ttl + tlv(5, "leaf07")[:5],
	} {
		_, ok := lldp.Parse([]byte(frame))
		assert.False(t, ok, "%q", frame)
	}
}

func FuzzParse(f *testing.F) {
	f.Add([]byte(fakehost.LLDP("leaf07", "swp5")))
	f.Add([]byte(chassis + tlv(2, "\x07531") + ttl + tlv(4, strings.Repeat("\\\xff", 100))))
	f.Fuzz(func(t *testing.T, frame []byte) {
		n, ok := lldp.Parse(frame)
		for _, s := range []string{n.Chassis, n.Name, n.Port} {
			require.LessOrEqual(t, len(s), lldp.MaxText)
			require.Equal(t, text.Printable(s), s)
			require.False(t, ok && s == "")
		}
	})
}
