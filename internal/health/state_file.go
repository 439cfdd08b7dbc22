package health

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/rdmastat/rdmastat/internal/store"
)

const (
	fileName = "health.json.gz"
	// Any user's check reads the files.
	fileMode        = 0o644
	maxRequestsSize = 1 << 20
)

// stateFile is the file with the two beside it: FILE.lock, whose holder alone may write, and
// FILE.forget, in which others ask the holder to forget. Any of its calls can hang with the disk.
//
// Whoever takes the lock reads the file first, and so never writes an older memory over a newer one.
type stateFile struct {
	path     string
	source   string // of the memory that is to be kept in it
	readOnly bool
	// read is store.ReadFile, unless a test makes the disk hang.
	read func(path string, limit int64) ([]byte, error)

	lock *store.Lock
	// loaded says that the file has been read, or found missing, since the lock was last taken.
	loaded bool
	// obeyed is what FILE.forget held when it was last read.
	obeyed string
}

// outcome is what a call of sync has found and done.
type outcome struct {
	// saved is the file's memory, if that is newer than the caller's. Then nothing was written.
	saved             *Memory
	forget            []string
	tookLock, written bool
	// unread says why a memory that exists was not read, and unsaved why none can be written.
	unread, unsaved error
}

// sync reads the file if it may have news for a memory that had its content at basis. Unless it has,
// sync writes mine, which may be nil.
func (f *stateFile) sync(basis moment, mine *encoded) (o outcome) {
	o.tookLock, o.unsaved = f.own()
	// The requests come first, since their file goes once the state file has their effect.
	requests := f.readRequests()
	if !f.loaded {
		var saved *Memory
		if saved, o.unread = f.load(); saved != nil && saved.Now > basis {
			o.saved, f.obeyed = saved, ""
		}
	}
	if o.unread == nil && o.saved == nil && f.lock != nil && mine != nil {
		o.unsaved = store.WriteFile(f.path, pack(mine.json), fileMode)
		o.written = o.unsaved == nil
		if o.written && requests != "" && requests == f.obeyed && requests == f.readRequests() {
			o.unsaved = os.Remove(f.path + ".forget")
			requests = ""
		}
	}
	o.forget = strings.FieldsFunc(strings.TrimPrefix(requests, f.obeyed), func(r rune) bool { return r == '\n' })
	f.obeyed = requests
	return o
}

// own takes the lock, unless it is held already.
func (f *stateFile) own() (taken bool, err error) {
	if f.readOnly || f.lock.Held() {
		return false, nil
	}
	f.release()
	if f.lock, err = store.TryLock(f.path + ".lock"); err != nil {
		return false, err
	}
	f.loaded = false
	store.RemoveTemporaryFiles(f.path)
	return true, nil
}

func (f *stateFile) release() {
	f.lock.Release()
	f.lock = nil
}

// load returns nil if there is no memory of this host. It sets a damaged file aside.
func (f *stateFile) load() (*Memory, error) {
	content, err := f.read(f.path, maxStateSize)
	if store.IsMissing(err) {
		f.loaded = true
		return nil, nil
	}
	var saved *Memory
	if err == nil {
		saved, err = unpack(content)
	}
	aside := f.path + ".damaged"
	switch {
	case errors.Is(err, errDamaged) && f.lock != nil && os.Rename(f.path, aside) == nil:
		f.loaded = true
		return nil, fmt.Errorf("%w, and was set aside as %s; the memory starts anew", err, aside)
	case err != nil:
		f.release() // another user or a later release may be able to read it
		return nil, err
	}
	f.loaded = true
	if saved.Source == "" || saved.Source == f.source {
		return saved, nil
	}
	// A trial on a copied tree must not make the service miss cards that the host never had.
	if saved.Source == fromKernel {
		f.release()
		f.readOnly = true
	}
	return nil, nil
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

func (f *stateFile) readRequests() string {
	content, _ := f.read(f.path+".forget", maxRequestsSize) // there seldom is one
	return string(content)
}

// Forget asks whoever keeps the state file to clear the past of the devices and ports that match.
func Forget(path string, globs []string) error {
	if err := store.MakeDirectory(filepath.Dir(path)); err != nil {
		return err
	}
	file, err := store.Open(path+".forget", os.O_WRONLY|os.O_APPEND|os.O_CREATE, fileMode)
	if err != nil {
		return err
	}
	_ = file.Chmod(fileMode) // only its owner can, and then has done so
	_, err = file.WriteString(strings.Join(globs, "\n") + "\n")
	return cmp.Or(err, file.Close())
}
