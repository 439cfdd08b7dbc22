package buffer

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
)

const segmentSuffix = ".seg"

// segment is one file of a spool: records, one after another.
type segment struct {
	file *os.File
	path string
	// first is the number of its first point. It ends where the next segment begins.
	first int64
	// size counts the bytes of its records, and spent those of the ones that are done with.
	size, spent int64
	// records wait to be sent, and are those before the offset scanned. Only the oldest
	// segment has any, so that memory does not grow with the spool.
	records []record
	scanned int64
}

func segmentName(first int64) string { return fmt.Sprintf("%019d%s", first, segmentSuffix) }

func parseSegmentName(name string) (first int64, ok bool) {
	first, err := strconv.ParseInt(strings.TrimSuffix(name, segmentSuffix), 10, 64)
	return first, err == nil && first >= 0 && name == segmentName(first)
}

// cost is what the segment counts towards the cap. A file of format 1 cannot shrink and would
// have to go whole, so only what waits in it counts.
func (g *segment) cost() int64 {
	if g.isFormat1() {
		return g.size - g.spent
	}
	return g.size
}

// scan adds the records that are not yet known, and passes over all else. It reads only headers.
func (g *segment) scan(file io.ReaderAt) error {
	for g.scanned < g.size {
		header, err := readAt(file, g.scanned, headerSize)
		if err != nil {
			return err
		}
		r, ok := parseHeader(header, g.scanned)
		if ok && r.offset+r.length <= g.size {
			g.records, g.scanned = append(g.records, r), r.offset+r.length
			continue
		}
		ahead, err := readAt(file, g.scanned+1, int64(pageSize+len(recordMark)))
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

// forget drops the records that end at or before a point.
func (g *segment) forget(head int64) {
	for len(g.records) > 0 && g.records[0].end() <= head {
		g.spent += headerSize + g.records[0].length
		g.records = g.records[1:]
	}
}

// append adds whole records durably, or with an error nothing.
func (g *segment) append(data []byte) error {
	_, err := g.file.WriteAt(data, g.size)
	if err == nil {
		err = g.file.Sync()
	}
	if err != nil {
		_ = g.file.Truncate(g.size) // or else the next records overwrite it
		return err
	}
	g.size += int64(len(data))
	return nil
}

func (g *segment) remove() {
	if isAt(g.file, g.path) {
		os.Remove(g.path) // if it stays, the next start removes it
	}
	g.file.Close()
}
