package store

import (
	"io"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"syscall"
)

// LockedFile is an open file that no other process may write meanwhile. A nil one is no file.
type LockedFile struct {
	*os.File
	// Path is where the file belongs. Someone may have moved or deleted it.
	Path string
}

// OpenLocked opens a file to read and write it, or fails with [ErrLocked].
func OpenLocked(path string, flags int) (*LockedFile, error) { return openLocked(path, flags, 0) }

func openLocked(path string, flags int, mode fs.FileMode) (*LockedFile, error) {
	f, err := os.OpenFile(path, os.O_RDWR|flags, mode)
	if err != nil {
		return nil, err
	}
	if err := tryFlock(f, syscall.LOCK_EX); err != nil {
		f.Close()
		return nil, err
	}
	return &LockedFile{f, path}, nil
}

// createLocked makes a new file and any directory that it lacks, so that they outlast a power cut.
func createLocked(path string, content io.Reader, mode fs.FileMode) (*LockedFile, error) {
	dir := filepath.Dir(path)
	// The one above may be the state directory, whose health state every user may read.
	if err := MakeDirectory(filepath.Dir(dir)); err != nil {
		return nil, err
	}
	searchable := mode | mode&0o444>>2
	if err := os.MkdirAll(dir, searchable); err != nil {
		return nil, err
	}
	f, err := openLocked(path, os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return nil, err
	}
	_, err = io.Copy(f.File, content)
	if err == nil {
		err = f.Sync()
	}
	if err != nil {
		f.Remove()
		return nil, err
	}
	syncDirectory(dir)
	syncDirectory(filepath.Dir(dir))
	return f, nil
}

// syncDirectory has no error, since not every file system can sync a directory.
func syncDirectory(path string) {
	if dir, err := os.Open(path); err == nil {
		_ = dir.Sync()
		dir.Close()
	}
}

// InPlace reports whether Path still leads to the file.
func (f *LockedFile) InPlace() bool { return f != nil && isAt(f.File, f.Path) }

// Restore makes the file again if it has been deleted, and reports whether it did.
func (f *LockedFile) Restore(mode fs.FileMode) (bool, error) {
	if f.InPlace() {
		return false, nil
	}
	restored, err := createLocked(f.Path, io.NewSectionReader(ZeroBadPages(f), 0, math.MaxInt64), mode)
	if err != nil {
		return false, err
	}
	f.Close()
	f.File = restored.File
	return true, nil
}

// Remove deletes and closes the file. It leaves alone any other that has taken its place.
func (f *LockedFile) Remove() {
	if f.InPlace() {
		os.Remove(f.Path)
	}
	f.Close()
}

// Close releases the lock. It has no error, since whatever matters has been synced.
func (f *LockedFile) Close() {
	if f != nil {
		f.File.Close()
	}
}
