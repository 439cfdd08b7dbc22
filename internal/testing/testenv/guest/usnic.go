//go:build linux

package guest

import (
	"fmt"
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/rdmastat/rdmastat/internal/testing/testenv/vm/boot"
)

// VIC is a device of the kernel's own usnic_verbs, above a stand-in for Cisco's Ethernet driver.
type VIC struct {
	Device  string // usnic_0 and so on
	Netdev  string
	Address string
	PCI     string
	// VFs are the virtual functions. Each takes the queue pairs of one process: see [Load.Flows].
	VFs []string
}

// USNIC makes n usNIC devices, each on one of the spare PCI cards. Call it once in a test.
func USNIC(t testing.TB, n int) []VIC {
	t.Helper()
	replaceEnic(t, "enic", "enicsim")
	t.Cleanup(func() { replaceEnic(t, "enicsim", "enic") })

	vics := make([]VIC, n)
	for i := range vics {
		vic := VIC{
			Device:  fmt.Sprint("usnic_", i),
			Netdev:  fmt.Sprint("vic", i),
			Address: fmt.Sprint("198.51.100.", i+1),
			PCI:     freeSlot(t),
		}
		bind(t, vic.PCI, "enic")
		netdevs, err := os.ReadDir(pciDevices + vic.PCI + "/net")
		require.NoError(t, err)
		Shell(t, fmt.Sprintf("ip -batch - <<END\nlink set %s name %s up\naddress add %s/32 dev %[2]s\nEND\n",
			netdevs[0].Name(), vic.Netdev, vic.Address))
		vic.VFs = addVFs(t, vic.PCI, boot.VFs)
		for _, vf := range vic.VFs {
			bind(t, vf, "usnic_verbs")
		}
		vics[i] = vic
	}
	return vics
}

func replaceEnic(t testing.TB, old, fresh string) {
	t.Helper()
	unloadModule(t, "usnic_verbs")
	unloadModule(t, old)
	loadModule(t, fresh)
	loadModule(t, "usnic_verbs")
}
