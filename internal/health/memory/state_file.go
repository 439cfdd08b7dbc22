package memory

import (
	"bytes"
	"cmp"
	"errors"
	"io/fs"
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/rdmastat/rdmastat/internal/store"
)

const (
	// Any user's check reads the files.
	fileMode        = 0o644
	maxRequestsSize = 1 << 20
)

// stateFile is the file with the two beside it: FILE.lock, and FILE.forget, in which requests wait.
// Daemons share the lock, and a check writes only if it has that alone. Any call can hang with the disk.
//
// Nobody writes over a file that they have not read, so no run loses what another has seen.
type stateFile struct {
	path     string
	source   string // of the memory that is to be kept in it
	readOnly bool
	alone    bool
	read     func(path string, limit int64) ([]byte, error)

	lock *store.Lock
	// known is the file as it was last read or written.
	known fs.FileInfo
}

// outcome is what a call of sync has found and done.
type outcome struct {
	// saved is the file's memory, if another run has written it. Then nothing was written.
	saved    *file
	requests []Request
	// damaged says that the file was set aside.
	tookLock, written, damaged bool
	// unread says why a memory that exists was not read, and unsaved why none can be written.
	unread, unsaved error
}

// sync reads the file if it has changed. Unless it has, sync writes mine, which may be nil.
func (f *stateFile) sync(mine *encoded) (o outcome) {
	o.tookLock, o.unsaved = f.own()
	// The requests come first, since their file goes once the state file has their effect.
	requests := f.readRequests()
	o.requests = parseRequests(requests)
	f.load(&o)
	if o.unread != nil || o.saved != nil || o.damaged || f.lock == nil || mine == nil {
		return o
	}
	if o.unsaved = mine.err; o.unsaved == nil {
		o.unsaved = store.WriteFile(f.path, store.PlainGzip(mine.json), fileMode)
	}
	if o.written = o.unsaved == nil; !o.written {
		return o
	}
	f.known, _ = os.Lstat(f.path) // or else it is read again
	waits := func(r Request) bool { return !slices.Contains(mine.obeyed, r.ID) }
	if len(o.requests) > 0 && !slices.ContainsFunc(o.requests, waits) && bytes.Equal(requests, f.readRequests()) {
		_ = os.Remove(f.path + ".forget") // another daemon may have, and none is obeyed twice
	}
	return o
}

// own takes the lock, unless it is held already.
func (f *stateFile) own() (taken bool, err error) {
	if f.readOnly || f.lock.Held() {
		return false, nil
	}
	f.release()
	take := store.TryShare
	if f.alone {
		take = store.TryLock
	}
	if f.lock, err = take(f.path + ".lock"); err != nil {
		return false, err
	}
	store.RemoveTemporaryFiles(f.path)
	return true, nil
}

func (f *stateFile) release() {
	f.lock.Release()
	f.lock = nil
}

// load reads a memory of this host that it does not know yet. It sets a damaged file aside.
func (f *stateFile) load(o *outcome) {
	info, err := os.Lstat(f.path)
	if err == nil && f.known != nil && os.SameFile(info, f.known) && info.ModTime().Equal(f.known.ModTime()) {
		return
	}
	content, err := f.read(f.path, maxStateSize)
	if store.IsMissing(err) {
		return
	}
	var saved *file
	if err == nil {
		saved, err = unpack(content)
	}
	switch {
	case errors.Is(err, errDamaged) && f.lock != nil && os.Rename(f.path, f.path+".damaged") == nil:
		o.damaged = f.known == nil
	case err != nil && f.known != nil && !errors.Is(err, errNewerFormat):
		// We have what it held, so it is for the next write to say what is wrong.
	case err != nil:
		f.release() // another user or a later release may be able to read it
		o.unread = err
	case saved.Source == "" || saved.Source == f.source:
		o.saved, f.known = saved, info
	case saved.Source == fromKernel:
		// A trial on a copied tree must not make the service miss cards that the host never had.
		f.release()
		f.readOnly, f.known = true, info
	default:
		f.known = info
	}
}

// What a memory was made from.
const (
	fromKernel = "kernel"
	fromCopy   = "copy"
)

func sourceOf(sysfs string) string {
	const sysfsMagic = 0x62656572
	var fs unix.Statfs_t
	if unix.Statfs(cmp.Or(sysfs, "/sys"), &fs) == nil && fs.Type == sysfsMagic {
		return fromKernel
	}
	return fromCopy
}

func (f *stateFile) readRequests() []byte {
	content, _ := f.read(f.path+".forget", maxRequestsSize) // there seldom is one
	return content
}
