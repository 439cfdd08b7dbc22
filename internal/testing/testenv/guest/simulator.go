//go:build linux

package guest

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/rdmastat/rdmastat/internal/testing/testenv/vm/boot"
)

const (
	simulator  = "/sys/kernel/debug/rdmasim/"
	pciDevices = "/sys/bus/pci/devices/"
	pciDrivers = "/sys/bus/pci/drivers/"
)

// write gives the kernel a text in one piece.
func write(t testing.TB, path, text string) {
	t.Helper()
	Kernel(t)
	require.NoError(t, os.WriteFile(path, []byte(text), 0), "%q", text)
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// loadModule loads one of the modules that the guest was booted with, whatever its group.
func loadModule(t testing.TB, name string) {
	t.Helper()
	Kernel(t)
	files, _ := filepath.Glob(boot.ModuleDir + "/*/*" + name + ".ko")
	require.Len(t, files, 1, name)
	require.NoError(t, boot.LoadModule(files[0]))
}

func unloadModule(t testing.TB, name string) {
	t.Helper()
	Kernel(t)
	require.NoError(t, unix.DeleteModule(name, unix.O_NONBLOCK), "unloading %s", name)
}

func loadSimulator(t testing.TB) {
	t.Helper()
	if !exists(simulator) {
		loadModule(t, "rdmasim")
		t.Cleanup(func() { unloadModule(t, "rdmasim") })
	}
}

func addDriver(t testing.TB, name string) {
	t.Helper()
	if !exists(pciDrivers + name) {
		write(t, simulator+"driver", name)
	}
}

// freeSlot returns the address of a spare PCI card that has no driver.
func freeSlot(t testing.TB) string {
	t.Helper()
	for bus := 1; bus <= boot.Slots; bus++ {
		address := fmt.Sprintf("0000:%02x:00.0", bus)
		if !exists(pciDevices + address + "/driver") {
			return address
		}
	}
	require.Fail(t, "all spare PCI cards are taken: use virtual functions, or cards without a Driver")
	return ""
}

// bind gives a PCI function a driver, unless it has that one.
func bind(t testing.TB, address, driver string) {
	t.Helper()
	if exists(pciDrivers + driver + "/" + address) {
		return
	}
	write(t, pciDevices+address+"/driver_override", driver)
	write(t, pciDrivers+driver+"/bind", address)
	t.Cleanup(func() {
		write(t, pciDevices+address+"/driver_override", "\n")
		write(t, pciDrivers+driver+"/unbind", address)
	})
}

// AddVFs gives the card's PCI function up to four virtual functions, and returns their addresses.
func (c *Card) AddVFs(t testing.TB, n int) []string {
	t.Helper()
	return addVFs(t, c.PCI, n)
}

func addVFs(t testing.TB, address string, n int) []string {
	t.Helper()
	write(t, pciDevices+address+"/sriov_numvfs", fmt.Sprint(n))
	functions := make([]string, n)
	for i := range functions {
		target, err := os.Readlink(fmt.Sprintf("%s%s/virtfn%d", pciDevices, address, i))
		require.NoError(t, err)
		functions[i] = filepath.Base(target)
	}
	return functions
}

// KernelQP makes an RC queue pair as a kernel module such as nvme_rdma does, through an rdma_cm id
// that is bound to an IPv4 address of a RoCE device. The id, a PD and a CQ bear the module's name.
func KernelQP(t testing.TB, module, address string) {
	t.Helper()
	loadSimulator(t)
	connection, err := os.OpenFile(simulator+"connect", os.O_WRONLY, 0)
	require.NoError(t, err)
	t.Cleanup(func() { connection.Close() })
	_, err = connection.WriteString(module + " " + address)
	require.NoError(t, err)
}
