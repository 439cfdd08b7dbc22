//go:build linux

package vm

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/rdmastat/rdmastat/internal/testing/testenv/vm/boot"
)

// relayBusErrors lets the guest of a QEMU that has yet to start ask for PCIe errors. The guest does
// not get QEMU's monitor itself, which can write this machine's files.
func relayBusErrors(cmd *exec.Cmd) (stop func(), err error) {
	requests, err := attachSocket(cmd, "requests")
	if err != nil {
		return nil, err
	}
	monitor, err := attachSocket(cmd, "monitor")
	if err != nil {
		requests.close()
		return nil, err
	}
	cmd.Args = append(cmd.Args, "-mon", "monitor", "-device", "virtserialport,chardev=requests,name="+boot.BusErrorPort)
	go func() { _, _ = io.Copy(io.Discard, monitor.ours) }()
	go func() {
		for lines := bufio.NewScanner(requests.ours); lines.Scan(); {
			// A completion timeout is non-fatal. QEMU 7.2 never signals a correctable error, and a fatal
			// one would leave the slot's card offline for later tests.
			if slot, err := strconv.Atoi(lines.Text()); err == nil {
				fmt.Fprintf(monitor.ours, "pcie_aer_inject_error slot%d COMP_TIME\n", slot)
			}
		}
	}()
	return func() {
		requests.close()
		monitor.close()
	}, nil
}

type socketPair struct{ ours, qemus *os.File }

// attachSocket gives QEMU a character device.
func attachSocket(cmd *exec.Cmd, id string) (socketPair, error) {
	fds, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return socketPair{}, err
	}
	pair := socketPair{os.NewFile(uintptr(fds[0]), id), os.NewFile(uintptr(fds[1]), id)}
	const standardStreams = 3
	cmd.Args = append(cmd.Args, "-chardev", fmt.Sprintf("socket,id=%s,fd=%d", id, standardStreams+len(cmd.ExtraFiles)))
	cmd.ExtraFiles = append(cmd.ExtraFiles, pair.qemus)
	return pair, nil
}

func (p socketPair) close() {
	p.qemus.Close()
	p.ours.Close()
}
