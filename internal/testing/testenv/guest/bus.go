//go:build linux

package guest

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/rdmastat/rdmastat/internal/testing/testenv/vm/boot"
)

// SetSensor sets a sensor's temperature and its critical one, in thousandths of a degree. Both begin at 0.
func (c *Card) SetSensor(t testing.TB, label string, input, critical int) {
	t.Helper()
	write(t, c.control("sensors/%s/input", label), fmt.Sprint(input))
	write(t, c.control("sensors/%s/crit", label), fmt.Sprint(critical))
}

// ReportFault reports a fault to one of the card's devlink reporters, and returns once the
// [RecoverCall] has ended or hangs. After one that has failed, the kernel tries no other.
func (c *Card) ReportFault(t testing.TB, reporter string) {
	t.Helper()
	before, ended := c.Calls(t, RecoverCall), make(chan error, 1)
	go func() { ended <- os.WriteFile(c.control("reporters/%s", reporter), []byte("1"), 0) }()
	t.Cleanup(func() { require.NoError(t, <-ended) })
	hangs := ReadText(t, c.control("calls/%s/hang", RecoverCall)) == "Y"
	Await(t, "the recovery", func() bool { return len(ended) > 0 || hangs && c.Calls(t, RecoverCall) > before })
}

// RootPort returns the address of the bridge above the card. Unlike the card, it counts PCIe errors.
func (c *Card) RootPort(t testing.TB) string {
	t.Helper()
	folder, err := filepath.EvalSymlinks(pciDevices + c.PCI)
	require.NoError(t, err)
	return filepath.Base(filepath.Dir(folder))
}

// InjectBusError has QEMU raise a non-fatal error at the card's root port, and waits for the kernel to count it.
func (c *Card) InjectBusError(t testing.TB) {
	t.Helper()
	var slot int
	_, err := fmt.Sscanf(c.PCI, "0000:%x:", &slot)
	require.NoError(t, err)
	names, _ := filepath.Glob("/sys/class/virtio-ports/*/name")
	i := slices.IndexFunc(names, func(name string) bool {
		text, _ := os.ReadFile(name)
		return string(text) == boot.BusErrorPort+"\n"
	})
	require.NotEqual(t, -1, i, "the guest has no port for bus errors")

	counts := pciDevices + c.RootPort(t) + "/aer_dev_nonfatal"
	before := ReadText(t, counts)
	write(t, "/dev/"+filepath.Base(filepath.Dir(names[i])), fmt.Sprintln(slot))
	Await(t, "the kernel to count the error", func() bool { return ReadText(t, counts) != before })
}
