// Package nldev is the backend for RDMA netlink: hardware counters, port state and resource
// counts at every poll, and who owns the resources less often.
package nldev

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"syscall"

	"github.com/rdmastat/rdmastat/internal/host/nldev"
	"github.com/rdmastat/rdmastat/internal/option"
	"github.com/rdmastat/rdmastat/pkg/collector"
)

// netnsModePath follows "rdma system set netns", and is N in exclusive mode.
const netnsModePath = "/sys/module/ib_core/parameters/netns_mode"

var (
	errNotLoaded = &collector.Gap{
		Code:   collector.CodeNotLoaded,
		What:   "the kernel has no RDMA netlink; ib_core is not loaded",
		Remedy: "modprobe ib_core; rdmastat never loads a module itself",
		Err:    collector.ErrAbsent,
	}
	errExclusive = &collector.Gap{
		Code:   collector.CodeOtherNetns,
		What:   "the mode is exclusive, so devices in other network namespaces are out of sight",
		Remedy: "run rdmastat in each",
	}
)

type backend struct {
	env       *collector.Env
	settings  settings
	pool      pool
	directory directory
	announcer announcer
}

func newBackend(env *collector.Env) (collector.Backend, error) {
	s, err := newSettings(env)
	return &backend{env: env, settings: s, pool: pool{host: env.Host}}, err
}

func (b *backend) Open(dev *collector.Device) collector.Reader {
	b.pool.retrySoon()
	d := newReader(b, dev)
	if b.settings.owners != option.Off || len(b.settings.details) > 0 {
		return surveyor{d}
	}
	return d
}

// ReadHost comes after the devices, and so ends the poll's use of its sockets.
func (b *backend) ReadHost(_ context.Context, r *collector.Report) error {
	defer b.pool.closeSockets()
	b.directory.expire()
	sharedNetns := b.askNetnsMode
	if len(b.env.DevicePaths()) == 0 {
		sharedNetns = b.readNetnsMode
	}
	switch shared, err := sharedNetns(); {
	case lacks(err): // before Linux 5.2
	case err != nil:
		return err
	case shared:
		r.Fact(netnsMode.Of("shared"))
	default:
		r.Fact(netnsMode.Of("exclusive"))
		r.Notice("netns", errExclusive)
	}
	return nil
}

// askNetnsMode also finds out whether the host has netlink for us.
func (b *backend) askNetnsMode() (shared bool, err error) {
	client, err := b.pool.get()
	if err != nil {
		return false, err
	}
	defer b.pool.put(client)
	switch shared, err = client.SharedNetns(); {
	case noNetlink(err): // the last device has just gone
		return b.readNetnsMode()
	case err != nil:
		return false, fmt.Errorf("SYS_GET: %w", err)
	}
	return shared, nil
}

// readNetnsMode needs no socket, which a host without devices does not get.
func (b *backend) readNetnsMode() (shared bool, err error) {
	if _, err := b.env.Host.ReadDir("/sys/class/infiniband"); err != nil {
		return false, errNotLoaded
	}
	mode, err := b.env.Host.ReadFile(netnsModePath)
	if err != nil {
		return false, fmt.Errorf("%s: %w", netnsModePath, err)
	}
	return !bytes.HasPrefix(mode, []byte("N")), nil
}

func (b *backend) Close() { b.pool.closeSockets() }

// lacks reports whether an error can mean that the kernel, the driver or a recording has no such data.
func lacks(err error) bool {
	return errors.Is(err, syscall.EINVAL) || errors.Is(err, errors.ErrUnsupported) || errors.Is(err, fs.ErrNotExist)
}

// isRefusal tells the failure of one query from a failure of netlink itself.
func isRefusal(err error) bool {
	_, isErrno := errors.AsType[syscall.Errno](err)
	return isErrno && !errors.Is(err, fs.ErrPermission) || errors.Is(err, nldev.ErrRenamed)
}
