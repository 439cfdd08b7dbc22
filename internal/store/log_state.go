package store

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
)

// StateName is the file in a log's directory that holds its format and bears its writer's lock.
const StateName = "state"

// Format says what a [Log] holds. A log of a higher Version is refused and left alone.
type Format struct {
	Name    string
	Version uint16
	// Mode is that of its files, less the umask.
	Mode fs.FileMode
	// Shared sets the umask aside, and has root give what it makes to the owner of the directory above,
	// so that a run by hand does not lock the service out.
	Shared bool
}

// logState is rewritten in place and seldom synced, since an old one only brings back some trimmed
// entries. In every version it begins with the format and ends with a checksum.
type logState struct {
	// head is the number of the oldest entry, and next that of the next to come.
	head, next int64
	latest     int64 // in Unix nanoseconds
}

func (f Format) stateSize() int64 { return int64(len(f.Name) + 2 + 3*8 + crc32.Size) }

func (f Format) marshal(s logState) []byte {
	data := binary.BigEndian.AppendUint16([]byte(f.Name), f.Version)
	for _, n := range []int64{s.head, s.next, s.latest} {
		data = binary.BigEndian.AppendUint64(data, uint64(n))
	}
	return appendChecksum(data)
}

// readState reports false for a damaged state, and fails only for a newer version.
func (f Format) readState(file io.ReaderAt) (s logState, intact bool, err error) {
	data, _ := ReadAt(ZeroBadPages(file), 0, pageSize)
	rest, named := bytes.CutPrefix(data, []byte(f.Name))
	if !named || len(rest) < 2 || !endsInChecksum(data) {
		return s, false, nil
	}
	if version := binary.BigEndian.Uint16(rest); version > f.Version {
		return s, false, fmt.Errorf("it has format version %d and this release reads up to %d; "+
			"run the newer release, or move it away", version, f.Version)
	}
	if int64(len(data)) != f.stateSize() {
		return s, false, nil
	}
	number := func(i int) int64 { return int64(binary.BigEndian.Uint64(rest[2+8*i:])) }
	return logState{head: number(0), next: number(1), latest: number(2)}, true, nil
}
