//go:build linux

package vm

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/rdmastat/rdmastat/internal/testing/testenv"
	"github.com/rdmastat/rdmastat/internal/testing/testenv/vm/boot"
)

// buildSimulator returns the folder with the modules of test/vm/sim for this machine's kernel.
func (m *Machine) buildSimulator() (string, error) {
	root, err := testenv.FindRoot()
	if err != nil {
		return "", err
	}
	var log strings.Builder
	cmd := exec.Command(filepath.Join(root, "test", "vm", "sim", "build.sh"), m.kernelDir)
	cmd.Stderr = &log
	dir, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("building the simulated cards for Linux %s: %w\n%s", m.series, err, &log)
	}
	return strings.TrimSpace(string(dir)), nil
}

// spareCards returns QEMU's arguments for the PCI cards that simulated drivers bind to. NVMe is its
// only device with SR-IOV, and the guest has no driver for it. usnic_verbs wants an IOMMU that snoops.
func spareCards() []string {
	args := []string{"-machine", "q35,sata=off,smbus=off", "-device", "intel-iommu,snoop-control=on,intremap=off"}
	for i := 1; i <= boot.Slots; i++ {
		args = append(args,
			"-device", fmt.Sprintf("pcie-root-port,id=slot%d,chassis=%[1]d", i),
			"-device", fmt.Sprintf("nvme-subsys,id=card%d", i),
			"-device", fmt.Sprintf("nvme,bus=slot%d,serial=%[1]d,subsys=card%[1]d,"+
				"sriov_max_vfs=%d,sriov_vq_flexible=%d,sriov_vi_flexible=%[2]d", i, boot.VFs, 2*boot.VFs))
	}
	return args
}
