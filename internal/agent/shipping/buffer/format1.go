package buffer

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/rdmastat/rdmastat/internal/store"
)

// A spool of format 1 is one file, where the directory now belongs. It is renamed and then sent
// from where it lies, before the log. Nothing is copied or rewritten, so that takes no
// room and has no middle at which a crash could stop it.
const (
	format1Suffix = ".format1"
	damagedSuffix = ".damaged"
)

// format1File is such a file, with the records that wait in it. Their numbers end at 0, where those
// of format 2 begin. Should damage cost it a record between two starts, the head then falls early and not late.
type format1File struct {
	file    *store.LockedFile
	records []boltRecord
	waiting int64 // bytes
}

// trim drops the records that end at or before head.
func (f *format1File) trim(head int64) {
	for len(f.records) > 0 && f.records[0].end() <= head {
		f.waiting -= f.records[0].length
		f.records = f.records[1:]
	}
}

func (s *spool) openFormat1() error {
	path := s.Path + format1Suffix
	if isRegular(s.Path) && isRegular(path) {
		return fmt.Errorf("both it and %s have format 1; move one away until the other is sent", path)
	}
	if isRegular(s.Path) {
		path = s.Path
	}
	if !isRegular(path) {
		return nil
	}
	if s.queue.HasState() && s.queue.Head() >= 0 {
		s.log.Warn(fmt.Sprintf("%s is no part of the spool any more; delete it, "+
			"or send it by putting it in the place of %s", path, s.Path))
		return nil
	}
	file, err := store.OpenLocked(path, 0)
	if err != nil {
		return err
	}
	found, err := scanBolt(file, s.step)
	if err != nil {
		file.Close()
		return err
	}
	s.queue.NoteTime(time.Unix(0, found.latest))
	if found.damaged {
		s.log.Error(fmt.Sprintf("the spool %s is damaged: its intact records are kept, "+
			"and its format does not tell how many points are lost", path))
	}
	if len(found.records) == 0 {
		defer file.Close()
		if found.damaged { // it may be no spool at all
			s.log.Error(fmt.Sprintf("nothing in %s can be read; it is kept as %s", path, s.Path+damagedSuffix))
			return os.Rename(path, s.Path+damagedSuffix)
		}
		return os.Remove(path)
	}

	s.old = &format1File{file: file, records: found.records}
	var first int64
	for i := len(found.records) - 1; i >= 0; i-- {
		first -= found.records[i].points
		found.records[i].first = first
		s.old.waiting += found.records[i].length
	}
	if !s.queue.HasState() {
		s.queue.Rewind(first)
	}
	return nil
}

// moveFormat1 makes way for the directory.
func (s *spool) moveFormat1() error {
	if s.old == nil || s.old.file.Path != s.Path {
		return nil
	}
	if err := os.Rename(s.Path, s.Path+format1Suffix); err != nil && !store.IsMissing(err) {
		return err
	}
	s.old.file.Path = s.Path + format1Suffix
	return nil
}

// eachOfFormat1 is like [store.Log.Each], but also visits the damaged records, without Data.
func (s *spool) eachOfFormat1(skipBadPages bool, visit func(store.Record) bool) error {
	var file io.ReaderAt = s.old.file
	if skipBadPages {
		file = store.ZeroBadPages(file)
	}
	for _, r := range s.old.records {
		s.step()
		packed, err := store.ReadAt(file, r.offset, r.length)
		if err != nil {
			return err
		}
		lines := s.codec.Unpack(bytes.NewReader(packed))
		if !visit(store.Record{First: r.first, Data: lines, Packed: store.Packed{Entries: r.points}}) {
			break
		}
	}
	return nil
}

func isRegular(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}
