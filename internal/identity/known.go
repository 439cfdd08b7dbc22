package identity

import (
	"reflect"
	"slices"
	"time"

	"github.com/rdmastat/rdmastat/internal/node"
	"github.com/rdmastat/rdmastat/pkg/kernel"
)

// lifetime is how long a change that nothing signals, such as a new node_desc, can go unseen.
const lifetime = time.Minute

// Known is a device's identity, with what tells whether it still holds.
type Known struct {
	// Device never changes. The rest is for one goroutine at a time.
	Device *node.Identity
	// Problems are those of reading it.
	Problems []node.Problem

	directory  kernel.File
	stamp      kernel.Stamp
	watched    []*watchedFile
	incomplete kernel.Backoff
	readAt     time.Duration
	vpdTries   int
	eswitch    eswitch
}

// Inode is that of the device's directory.
func (k *Known) Inode() uint64 { return k.stamp.Inode }

// Close releases its descriptors.
func (k *Known) Close() {
	k.directory.Close()
	for _, w := range k.watched {
		w.file.Close()
	}
}

// Unchanged reports whether the device's directory and netdevs are still those that were identified.
func (k *Known) Unchanged() bool {
	if stamp, err := k.directory.Stamp(); err != nil || stamp != k.stamp {
		return false
	}
	return !slices.ContainsFunc(k.watched, (*watchedFile).changed)
}

// Due reports whether it is time to read the identity again. An incomplete one is tried sooner,
// since the kernel shows a new device before its ports.
func (k *Known) Due(now time.Duration) bool {
	return now-k.readAt >= lifetime || k.incomplete.Failing() && k.incomplete.Pending(now) == nil
}

// Adopt takes over a fresh reading of the identity if nothing has changed, so that the backends
// keep their descriptors and what they know of failing files. The caller still closes fresh.
func (k *Known) Adopt(fresh *Known) bool {
	if !reflect.DeepEqual(k.Device, fresh.Device) {
		return false
	}
	k.watched, fresh.watched = fresh.watched, k.watched
	k.Problems, k.incomplete, k.readAt = fresh.Problems, fresh.incomplete, fresh.readAt
	k.vpdTries, k.eswitch = fresh.vpdTries, fresh.eswitch
	return true
}

// watchedFile is a file whose content changes when a port's netdev is renamed or replaced.
type watchedFile struct {
	file    kernel.File
	content string
	buf     [256]byte
}

func (w *watchedFile) changed() bool {
	content, err := w.file.Read(w.buf[:])
	return err != nil || string(content) != w.content
}
