package store

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

const segmentSuffix = ".seg"

// segment is one file of a log: records, one after another.
type segment struct {
	file *LockedFile
	// first is the number of its first entry. It ends where the next segment begins.
	first int64
	// size counts the bytes of its records, and trimmed those of the ones before the head.
	size, trimmed int64
	// headers are those from the head on, up to the offset scanned. Only the oldest segment keeps
	// any, so that memory does not grow with the log.
	headers []header
	scanned int64
}

func segmentPath(dir string, first int64) string {
	return filepath.Join(dir, fmt.Sprintf("%019d%s", first, segmentSuffix))
}

// listSegments returns the first number of each segment, in order.
func listSegments(dir string) (firsts []int64, err error) {
	entries, err := os.ReadDir(dir)
	if err != nil && !IsMissing(err) {
		return nil, err
	}
	for _, entry := range entries {
		first, err := strconv.ParseInt(strings.TrimSuffix(entry.Name(), segmentSuffix), 10, 64)
		if err == nil && first >= 0 && entry.Name() == segmentPath("", first) {
			firsts = append(firsts, first)
		}
	}
	return firsts, nil
}

// scan adds the headers that are not yet known, and skips whatever is no whole record.
func (g *segment) scan(file io.ReaderAt) error {
	for g.scanned < g.size {
		h, ok, err := readHeader(file, g.scanned)
		if err != nil {
			return err
		}
		if ok && h.offset+h.length <= g.size {
			g.headers, g.scanned = append(g.headers, h), h.offset+h.length
			continue
		}
		ahead, err := ReadAt(file, g.scanned+1, int64(pageSize+len(recordMark)))
		if err != nil {
			return err
		}
		skip := bytes.Index(ahead, []byte(recordMark))
		if skip < 0 {
			skip = pageSize
		}
		g.scanned = min(g.scanned+1+int64(skip), g.size)
	}
	return nil
}

// trim drops the headers of the records that end at or before head.
func (g *segment) trim(head int64) {
	for len(g.headers) > 0 && g.headers[0].end() <= head {
		g.trimmed += headerSize + g.headers[0].length
		g.headers = g.headers[1:]
	}
}

// append adds whole records durably unless lazy, or with an error nothing.
func (g *segment) append(data []byte, lazy bool) error {
	_, err := g.file.WriteAt(data, g.size)
	if err == nil && !lazy {
		err = g.file.Sync()
	}
	if err != nil {
		_ = g.file.Truncate(g.size) // or else the next records overwrite it
		return err
	}
	g.size += int64(len(data))
	return nil
}
