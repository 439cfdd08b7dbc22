package buffer

import (
	"fmt"
	"os"

	"github.com/rdmastat/rdmastat/internal/store"
)

// A spool of format 1 is one file, where the folder now belongs. It is renamed and then sent
// from where it lies, as the oldest segment. Nothing is copied or rewritten, so that takes no
// room and has no middle at which a crash could stop it.
const (
	format1Suffix = ".format1"
	damagedSuffix = ".damaged"
)

// isFormat1 goes by the numbers: those of format 1 end at 0, where those of format 2 begin.
// Should damage cost it a record between two starts, the head then falls early and not late.
func (g *segment) isFormat1() bool { return g.first < 0 }

func (s *spool) openFormat1(hasState bool) error {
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
	if hasState && s.head >= 0 {
		s.log.Warn(fmt.Sprintf("%s is no part of the spool any more; delete it, "+
			"or send it by putting it in the place of %s", path, s.Path))
		return nil
	}
	file, err := openLocked(path, 0)
	if err != nil {
		return err
	}
	found, err := scanBolt(file, &s.steps)
	if err != nil {
		file.Close()
		return err
	}
	s.latest = max(s.latest, found.latest)
	if found.damaged {
		s.log.Error(fmt.Sprintf("the spool %s is damaged: its sound records are kept, "+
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

	g := &segment{file: file, path: path, records: found.records}
	for i := len(g.records) - 1; i >= 0; i-- {
		g.first -= g.records[i].points
		g.records[i].first = g.first
		g.size += headerSize + g.records[i].length
	}
	g.scanned = g.size
	s.segments = append(s.segments, g)
	return nil
}

// moveFormat1 makes way for the folder.
func (s *spool) moveFormat1() error {
	if len(s.segments) == 0 || s.segments[0].path != s.Path {
		return nil
	}
	if err := os.Rename(s.Path, s.Path+format1Suffix); err != nil && !store.IsMissing(err) {
		return err
	}
	s.segments[0].path = s.Path + format1Suffix
	return nil
}

func isRegular(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}
