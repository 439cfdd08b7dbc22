//go:build linux

// Package vm runs tests and commands as root on real kernels that have RDMA, under QEMU.
//
// The guest has no network card. It sees this machine's files read-only, but for the checkout's
// build folder, and starts in the current folder. Package guest stages devices and load in it.
package vm

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"syscall"

	"github.com/rdmastat/rdmastat/internal/testing/testenv"
	"github.com/rdmastat/rdmastat/internal/testing/testenv/vm/boot"
)

// The kernel series that "make setup" fetches.
const (
	Oldest = "6.1"
	Newest = "6.12"
)

const qemu = "qemu-system-x86_64"

// Machine is a guest that can be booted any number of times.
type Machine struct {
	series    string
	kernelDir string
	qemu      string
}

// New returns a machine with a kernel of the given series, or an error that says what this
// host lacks for it.
func New(series string) (*Machine, error) {
	if runtime.GOARCH != "amd64" {
		return nil, errors.New("the guest runs this machine's own programs, so it needs amd64")
	}
	m := &Machine{series: series, kernelDir: filepath.Join(testenv.CacheDir(), "kernels", series)}
	if _, err := os.Stat(filepath.Join(m.kernelDir, "headers")); err != nil {
		return nil, fmt.Errorf(`kernel %s or its headers are missing; on Debian 12, "make setup" gets %s and %s`, series, Oldest, Newest)
	}
	for _, tool := range []string{"ip", "rdma", "rping", "ethtool", "make", "gcc"} {
		if _, err := testenv.FindProgram(tool); err != nil {
			return nil, err
		}
	}
	var err error
	m.qemu, err = testenv.FindProgram(qemu)
	return m, err
}

// Run boots the machine, runs a command in it and returns the command's exit status. Both of its
// streams go to out. An error means that the command did not get to its end.
func (m *Machine) Run(ctx context.Context, out io.Writer, args ...string) (int, error) {
	root, err := testenv.FindRoot()
	if err != nil {
		return 0, err
	}
	dir, err := os.Getwd()
	if err != nil {
		return 0, err
	}
	scratch, err := os.MkdirTemp("", "rdmastat-vm")
	if err != nil {
		return 0, err
	}
	defer os.RemoveAll(scratch)

	job := boot.Job{Args: args, Dir: dir, Env: m.environment(), Writable: filepath.Join(root, "build")}
	if err := m.writeInitramfs(filepath.Join(scratch, "initramfs"), job); err != nil {
		return 0, err
	}

	cmd := exec.CommandContext(ctx, m.qemu, m.qemuArgs(job)...)
	// QEMU opens its standard output anew, which is safe with the pipe that a plain writer gets.
	cmd.Dir, cmd.Stdout, cmd.Stderr = scratch, struct{ io.Writer }{out}, os.Stderr
	// A test binary that is killed for its timeout must not leave a guest running.
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	stopRelay, err := relayBusErrors(cmd)
	if err != nil {
		return 0, err
	}
	defer stopRelay()
	qemuErr := cmd.Run()

	text, _ := os.ReadFile(filepath.Join(scratch, boot.StatusPort))
	if status, err := strconv.Atoi(string(text)); err == nil {
		return status, nil
	}
	console, _ := os.ReadFile(filepath.Join(scratch, "console"))
	stopped := errors.New("the guest stopped early")
	return 0, fmt.Errorf("%w\nits console ends:\n%s", errors.Join(stopped, qemuErr, ctx.Err()), lastLines(string(console), 80))
}

// environment passes on only the project's own variables, so that tests do not depend on the caller's.
func (m *Machine) environment() []string {
	env := []string{
		"PATH=" + boot.BinDir + ":/usr/sbin:/usr/bin:/sbin:/bin",
		"HOME=" + boot.TempDir,
		"TMPDIR=" + boot.TempDir,
		"XDG_CACHE_HOME=" + filepath.Dir(testenv.CacheDir()),
		"CI=true", // the guest was made to have everything, so nothing may skip
		"RDMASTAT_BIN=" + filepath.Join(boot.BinDir, "rdmastat"),
		boot.KernelVariable + "=" + m.series,
	}
	for _, v := range os.Environ() {
		if strings.HasPrefix(v, "RDMASTAT_") && !strings.HasPrefix(v, "RDMASTAT_BIN=") {
			env = append(env, v)
		}
	}
	return env
}

// qemuArgs names the scratch files relative to QEMU's working folder.
func (m *Machine) qemuArgs(job boot.Job) []string {
	share := func(tag, path string) string {
		return "local,security_model=none,multidevs=remap,mount_tag=" + tag + ",path=" + strings.ReplaceAll(path, ",", ",,")
	}
	return append(spareCards(),
		// Emulation works everywhere. KVM inside a cloud machine can be present and still hang.
		"-accel", "tcg", "-cpu", "qemu64,+ssse3,+sse4.1,+sse4.2,+popcnt", "-m", "2G",
		// With two emulated CPUs the kernel now and then dies of an int3 while it patches its own code.
		"-smp", "1",
		"-nodefaults", "-no-user-config", "-display", "none", "-nic", "none", "-no-reboot",
		"-kernel", filepath.Join(m.kernelDir, "vmlinuz"), "-initrd", "initramfs",
		"-append", "console=ttyS0 quiet oops=panic panic=-1 mitigations=off no_timer_check cryptomgr.notests "+
			"intel_iommu=on iommu=pt",
		"-serial", "file:console",
		"-device", "virtio-serial-pci",
		"-chardev", "file,id=out,path=/dev/stdout", "-device", "virtserialport,chardev=out,name="+boot.OutputPort,
		"-chardev", "file,id=status,path="+boot.StatusPort, "-device", "virtserialport,chardev=status,name="+boot.StatusPort,
		"-virtfs", share(boot.RootShare, "/")+",readonly=on",
		"-virtfs", share(boot.WritableShare, job.Writable),
	)
}

func lastLines(text string, n int) string {
	lines := strings.SplitAfter(text, "\n")
	return strings.Join(lines[max(0, len(lines)-n):], "")
}
