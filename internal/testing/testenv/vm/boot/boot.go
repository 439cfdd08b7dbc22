//go:build linux

// Package boot is what the host and the guest's init agree on.
package boot

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// Job is the command that a guest runs.
type Job struct {
	Args []string
	Dir  string
	Env  []string
	// Writable is the one folder of the host's that the guest may change.
	Writable string
}

// Paths in the guest. /run comes from the initramfs, so it is in memory and open to every user.
const (
	JobFile = "/run/job.json"
	BinDir  = "/run/bin"
	TempDir = "/run/tmp"
	// ModuleDir holds the two groups of kernel modules, with their files numbered in loading order.
	ModuleDir   = "/run/modules"
	BaseModules = ModuleDir + "/base"
	RDMAModules = ModuleDir + "/rdma"
	// SimModules holds the modules of test/vm/sim, which are loaded only when a test needs them.
	SimModules = ModuleDir + "/sim"
)

// The names of the guest's 9p shares and virtio ports.
const (
	RootShare     = "root"
	WritableShare = "writable"
	OutputPort    = "output"
	StatusPort    = "status"
	// BusErrorPort takes a line with a slot's number, and has QEMU raise a PCIe error there.
	BusErrorPort = "bus-errors"
)

// Slots is the number of spare PCI cards, which are 0000:01:00.0 and so on. Each can have VFs
// virtual functions.
const (
	Slots = 4
	VFs   = 4
)

// KernelVariable is set, to the kernel's series, only in a guest's environment.
const KernelVariable = "RDMASTAT_GUEST_KERNEL"

// OtherKernel is in the reason of the one skip that a guest allows.
const OtherKernel = "is meant for the other kernel"

// LoadModules loads a group of modules.
func LoadModules(dir string) error {
	files, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	for _, file := range files {
		if err := LoadModule(filepath.Join(dir, file.Name())); err != nil {
			return err
		}
	}
	return nil
}

// LoadModule loads the module in a file.
func LoadModule(file string) error {
	image, err := os.ReadFile(file)
	if err != nil {
		return err
	}
	if err := unix.InitModule(image, ""); err != nil {
		return fmt.Errorf("loading %s: %w", file, err)
	}
	return nil
}

// UnloadModules undoes [LoadModules].
func UnloadModules(dir string) error {
	files, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	for _, file := range slices.Backward(files) {
		_, name, _ := strings.Cut(strings.TrimSuffix(file.Name(), ".ko"), "-")
		if err := unix.DeleteModule(strings.ReplaceAll(name, "-", "_"), unix.O_NONBLOCK); err != nil {
			return fmt.Errorf("unloading %s: %w", name, err)
		}
	}
	return nil
}
