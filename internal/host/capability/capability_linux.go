package capability

import (
	"errors"
	"fmt"
	"runtime"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Resource is a file or socket that takes a capability to open, and none to use.
type Resource struct {
	open func() (fd int, err error)
	// held says that [Drop] has opened it, with this outcome.
	held bool
	fd   int
	err  error
}

var resources []*Resource

// Register is for the initializer of a package's variable. The daemon calls open whatever its
// configuration, which a reload can change, so it must have no effect: leave a socket unbound.
// It must set close-on-exec.
func Register(open func() (fd int, err error)) *Resource {
	r := &Resource{open: open}
	resources = append(resources, r)
	return r
}

// Open returns a descriptor for the caller to close. After [Drop] it is a duplicate, which shares its
// offset, binding and queue with those before it. That suits the daemon, where one monitor polls at a time.
func (r *Resource) Open() (fd int, err error) {
	switch {
	case !r.held:
		return r.open()
	case r.err != nil:
		return -1, r.err
	}
	return unix.FcntlInt(uintptr(r.fd), unix.F_DUPFD_CLOEXEC, 0)
}

// Drop opens every resource, and takes [NetRaw] and [Syslog] from all threads. Call it once, before
// anything else runs, and only in a process of our own: Telegraf's other plugins may need them.
func Drop() error {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	header := unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}
	var had [2]unix.CapUserData
	getErr := unix.Capget(&header, &had[0])
	// The image's file capability is only permitted.
	if raised := had; had[0].Permitted&^had[0].Effective&(1<<NetRaw) != 0 {
		raised[0].Effective |= 1 << NetRaw
		_ = unix.Capset(&header, &raised[0]) // opening then says that it is denied
	}
	for _, r := range resources {
		r.fd, r.err = r.open()
		r.held = true
	}
	if getErr != nil {
		return fmt.Errorf("capget: %w", getErr)
	}
	// The kernel lowers the ambient set along with these, so no program that we run inherits them.
	sets := had
	for _, c := range []Capability{NetRaw, Syslog} {
		set, bit := &sets[c/32], uint32(1)<<(c%32)
		set.Effective &^= bit
		set.Permitted &^= bit
		set.Inheritable &^= bit
	}
	if sets == had {
		return nil
	}
	_, _, errno := syscall.AllThreadsSyscall(unix.SYS_CAPSET,
		uintptr(unsafe.Pointer(&header)), uintptr(unsafe.Pointer(&sets[0])), 0)
	switch errno {
	case 0:
		return nil
	case unix.ENOTSUP:
		return errors.New("that takes a program built with CGO_ENABLED=0")
	default:
		return fmt.Errorf("capset: %w", errno)
	}
}
