package buffer

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime/debug"
	"strings"
	"time"

	"go.etcd.io/bbolt"
)

// keepDamaged is how many damaged files of one spool are kept for inspection.
const keepDamaged = 3

// damageError says that the spool's contents are wrong, as opposed to its disk or its lock.
type damageError struct{ error }

func isDamage(err error) bool {
	_, ok := errors.AsType[damageError](err)
	return ok
}

// catchDamage turns into errors the panics and memory faults with which bbolt meets a damaged file.
func catchDamage(do func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			err = damageError{fmt.Errorf("%v", cause)}
		}
	}()
	return do()
}

// checkPages makes sure that no page claims to reach past the file's end. bbolt would believe
// it, and run out of memory freeing billions of pages.
func checkPages(tx *bbolt.Tx) error {
	end := int(tx.Size() / pageSize)
	for id := 2; id < end; id++ {
		page, err := tx.Page(id)
		if err != nil {
			return err
		}
		if page.Type == "free" {
			continue
		}
		id += page.OverflowCount
		if id >= end {
			return damageError{fmt.Errorf("page %d has a wrong length", page.ID)}
		}
	}
	return nil
}

// replace sets a damaged spool aside, and returns a new one with the records that are still sound.
func (s *spool) replace() (fresh *spool, aside string, err error) {
	defer s.close()
	aside = s.path + ".damaged-" + time.Now().UTC().Format("20060102T150405.000Z")
	if err := os.Rename(s.path, aside); err != nil {
		return nil, "", err
	}
	pruneDamaged(s.path)
	fresh, err = openSpool(s.path, s.maxBytes)
	if err != nil {
		return nil, aside, err
	}
	if s.usable() {
		_ = fresh.copyFrom(s) // ends where the damage allows no further
	}
	return fresh, aside, nil
}

// copyFrom appends another spool's sound records, a few megabytes at a time.
func (s *spool) copyFrom(from *spool) error {
	var (
		records []record
		size    int64
		last    uint64
	)
	flush := func() error {
		_, err := s.store(records, from.latest)
		records, size = nil, 0
		return err
	}
	err := from.each(func(key uint64, r record) (bool, error) {
		if key <= last || !r.valid() {
			return true, nil
		}
		last = key
		records, size = append(records, bytes.Clone(r)), size+r.cost()
		if size < min(4<<20, s.budget()/4) {
			return true, nil
		}
		return true, flush()
	})
	return errors.Join(err, flush())
}

func pruneDamaged(path string) {
	entries, _ := os.ReadDir(filepath.Dir(path))
	kept := 0
	for i := len(entries) - 1; i >= 0; i-- {
		name := entries[i].Name()
		if strings.HasPrefix(name, filepath.Base(path)+".damaged-") {
			kept++
			if kept > keepDamaged {
				os.Remove(filepath.Join(filepath.Dir(path), name))
			}
		}
	}
}
