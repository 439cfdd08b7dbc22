//go:build linux

package main

import (
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"

	"github.com/rdmastat/rdmastat/internal/testing/testenv/vm/boot"
)

const newRoot = "/host"

type mount struct {
	source, target, fstype string
	flags                  uintptr
	options                string
}

func (m mount) under(root string) error {
	if err := os.MkdirAll(root+m.target, 0o755); err != nil {
		return err
	}
	if err := unix.Mount(m.source, root+m.target, m.fstype, m.flags, m.options); err != nil {
		return fmt.Errorf("mounting %s: %w", m.target, err)
	}
	return nil
}

func setUp(job boot.Job) error {
	if err := errors.Join(boot.LoadModules(boot.BaseModules), boot.LoadModules(boot.RDMAModules)); err != nil {
		return err
	}
	if err := switchRoot(job.Writable); err != nil {
		return err
	}
	return errors.Join(
		// The host's modprobe must not bring in modules behind a test's back.
		os.WriteFile("/proc/sys/kernel/modprobe", []byte("\n"), 0),
		os.Symlink("/proc/self/fd", "/dev/fd"),
		os.Symlink("fd/0", "/dev/stdin"),
		os.Symlink("fd/1", "/dev/stdout"),
		os.Symlink("fd/2", "/dev/stderr"),
		unix.Sethostname([]byte("guest")),
		unix.Setrlimit(unix.RLIMIT_NOFILE, &unix.Rlimit{Cur: 1024, Max: 524288}), // as under systemd
		raiseLoopback(),
	)
}

func switchRoot(writable string) error {
	const ninep = "trans=virtio,version=9p2000.L,msize=262144"
	for _, m := range []mount{
		{boot.RootShare, "/", "9p", unix.MS_RDONLY, ninep + ",cache=loose"},
		{"/run", "/run", "", unix.MS_BIND, ""},
		{"proc", "/proc", "proc", 0, ""},
		{"sysfs", "/sys", "sysfs", 0, ""},
		{"debugfs", "/sys/kernel/debug", "debugfs", 0, ""},
		{"cgroup2", "/sys/fs/cgroup", "cgroup2", 0, ""},
		{"devtmpfs", "/dev", "devtmpfs", 0, ""},
		{"devpts", "/dev/pts", "devpts", 0, ""},
		{"tmpfs", "/var/log", "tmpfs", 0, "mode=755"}, // for the kubelet's /var/log/pods
		{boot.WritableShare, writable, "9p", 0, ninep},
	} {
		if err := m.under(newRoot); err != nil {
			return err
		}
	}
	// A bare chroot would keep tests from making namespaces of their own.
	if err := os.Chdir(newRoot); err != nil {
		return err
	}
	return errors.Join(unix.Mount(".", "/", "", unix.MS_MOVE, ""), unix.Chroot("."))
}

func raiseLoopback() error {
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	request, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	request.SetUint16(unix.IFF_UP)
	return unix.IoctlIfreq(fd, unix.SIOCSIFFLAGS, request)
}
