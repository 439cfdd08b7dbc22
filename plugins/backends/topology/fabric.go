package topology

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"sync"
	"syscall"

	"github.com/rdmastat/rdmastat/internal/guard"
	"github.com/rdmastat/rdmastat/internal/host/fabric"
)

// fabricFile is the operator's file, and no part of the kernel: a replay reads it too. It is often
// on a shared file system, which hangs when the fabric is sick.
type fabricFile struct {
	path string

	mu      sync.Mutex
	wanted  map[fabric.GUID]bool
	loading *guard.Call
	// ends keeps a port that a later file lacks, as one does whose link was down.
	ends map[fabric.GUID]end
	// read is the file as it was last read for all that is wanted, with its error. It may be nil.
	read fs.FileInfo
	err  error
}

func newFabricFile(path string) *fabricFile {
	if path == "" {
		return nil
	}
	return &fabricFile{path: path, wanted: map[fabric.GUID]bool{}, ends: map[fabric.GUID]end{}}
}

func (f *fabricFile) want(port fabric.GUID) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if !f.wanted[port] {
		f.wanted[port], f.read = true, nil
	}
}

// find returns what it last knew also with an error.
func (f *fabricFile) find(ctx context.Context, port fabric.GUID) (end, error) {
	f.mu.Lock()
	if !f.loading.Running() {
		f.loading = guard.Go(f.load)
	}
	loading := f.loading
	f.mu.Unlock()

	err := await(ctx, loading)
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.ends[port], err
}

// load reads the file if it has changed.
func (f *fabricFile) load() error {
	file, err := os.OpenFile(f.path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	if !info.Mode().IsRegular() {
		return errors.New("it is not a regular file")
	}

	f.mu.Lock()
	last, lastErr, wanted := f.read, f.err, maps.Clone(f.wanted)
	f.mu.Unlock()
	if last != nil && os.SameFile(last, info) && last.Size() == info.Size() && last.ModTime().Equal(info.ModTime()) {
		return lastErr
	}
	ends, err := fabric.Find(file, func(port fabric.GUID) bool { return wanted[port] })

	f.mu.Lock()
	defer f.mu.Unlock()
	for port, e := range ends {
		f.ends[port] = end{name: e.Name, id: e.GUID.String(), port: e.Port, seen: info.ModTime()}
	}
	if len(wanted) == len(f.wanted) && (err == nil || errors.Is(err, fabric.ErrFormat)) {
		f.read, f.err = info, err
	}
	return err
}
