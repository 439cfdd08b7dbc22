package buffer

import (
	"os"

	"go.etcd.io/bbolt"
	"golang.org/x/sys/unix"
)

// releasePages hands the mapped pages back to the page cache. Otherwise the process would
// seem to grow with the spool, all through an outage.
func releasePages(db *bbolt.DB, size int64) {
	// The size comes from the file, and must not reach past the mapping into other memory.
	info, err := os.Stat(db.Path())
	if err == nil && size <= info.Size() {
		_, _, _ = unix.Syscall(unix.SYS_MADVISE, db.Info().Data, uintptr(size), unix.MADV_DONTNEED)
	}
}
