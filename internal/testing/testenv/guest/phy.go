//go:build linux

package guest

import (
	"fmt"
	"os"
	"testing"

	"github.com/stretchr/testify/require"
)

// These calls hold RTNL, and are made only once the netdev has been given what they ask for.
const (
	FECCall    Call = "fec"
	ReasonCall Call = "reason" // why a link is down
	ModuleCall Call = "module" // some bytes of one page
)

// SetFEC sets the active mode of error correction, as one of the ETHTOOL_FEC flags.
func (n Netdev) SetFEC(t testing.TB, mode int) {
	t.Helper()
	write(t, n.dir+"fec", fmt.Sprint(mode))
}

// SetPHYCounter sets corrected_bits, corrected_blocks, uncorrectable_blocks or, on Linux 6.12, link_downs.
func (n Netdev) SetPHYCounter(t testing.TB, name string, value uint64) {
	t.Helper()
	write(t, n.dir+name, fmt.Sprint(value))
}

// SetDownReason sets the enum ethtool_link_ext_state, and its substate, of a netdev without a carrier.
func (n Netdev) SetDownReason(t testing.TB, state, substate int) {
	t.Helper()
	write(t, n.dir+"down_state", fmt.Sprint(state))
	write(t, n.dir+"down_substate", fmt.Sprint(substate))
}

// Plug gives the netdev a module, whose memory is the lower page and then the upper ones from 0 on.
func (n Netdev) Plug(t testing.TB, memory []byte) {
	t.Helper()
	write(t, n.dir+"module", string(memory))
}

// ModuleReads has a 1 for each byte of the module's memory that was read since [Netdev.Plug].
func (n Netdev) ModuleReads(t testing.TB) []byte {
	t.Helper()
	reads, err := os.ReadFile(n.dir + "module_read")
	require.NoError(t, err)
	return reads
}
