package buffer

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"syscall"

	"github.com/rdmastat/rdmastat/internal/store"
)

const pageSize = 4096

var errInUse = errors.New("another process is using it")

// openLocked opens a file that no other process may use meanwhile.
func openLocked(path string, flag int) (*os.File, error) {
	f, err := os.OpenFile(path, os.O_RDWR|flag, 0o600)
	if err != nil {
		return nil, err
	}
	err = syscall.Flock(int(f.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
	if errors.Is(err, syscall.EWOULDBLOCK) {
		err = errInUse
	}
	if err != nil {
		f.Close()
		return nil, err
	}
	return f, nil
}

// create makes a new file and any folder that it lacks, so that they outlast a power cut.
func create(path string, content io.Reader) (*os.File, error) {
	dir := filepath.Dir(path)
	// Every user may read the health memory, which lies beside the spools.
	if err := store.MakeDirectory(filepath.Dir(dir)); err != nil {
		return nil, err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	f, err := openLocked(path, os.O_CREATE|os.O_EXCL)
	if err != nil {
		return nil, err
	}
	_, err = io.Copy(f, content)
	if err == nil {
		err = f.Sync()
	}
	if err != nil {
		os.Remove(path)
		f.Close()
		return nil, err
	}
	syncFolder(dir)
	syncFolder(filepath.Dir(dir))
	return f, nil
}

// syncFolder has no error, since not every file system can sync a folder.
func syncFolder(path string) {
	if dir, err := os.Open(path); err == nil {
		_ = dir.Sync()
		dir.Close()
	}
}

// isAt reports whether path leads to the open file, which someone may have moved or deleted.
func isAt(f *os.File, path string) bool {
	if f == nil {
		return false
	}
	open, err := f.Stat()
	named, namedErr := os.Stat(path)
	return err == nil && namedErr == nil && os.SameFile(open, named)
}

// forgiving reads zeros in place of the pages that cannot be read, such as bad sectors.
type forgiving struct{ io.ReaderAt }

func (f forgiving) ReadAt(buf []byte, offset int64) (int, error) {
	for done := 0; done < len(buf); {
		n, err := f.ReaderAt.ReadAt(buf[done:], offset+int64(done))
		done += n
		if errors.Is(err, io.EOF) {
			return done, err
		}
		if err != nil {
			end := min(done+pageSize-int((offset+int64(done))%pageSize), len(buf))
			clear(buf[done:end])
			done = end
		}
	}
	return len(buf), nil
}

// readAt returns up to length bytes. The end of the file is no error.
func readAt(file io.ReaderAt, offset, length int64) ([]byte, error) {
	buf := make([]byte, length)
	n, err := file.ReadAt(buf, offset)
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return buf[:n], err
}
