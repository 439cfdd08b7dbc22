package buffer

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// damages returns a file with each page zeroed, filled with noise, with one bit flipped and cut
// short, by what was done to it.
func damages(r *rand.Rand, good []byte) map[string][]byte {
	all := map[string][]byte{}
	for from := 0; from < len(good); from += pageSize {
		to := min(from+pageSize, len(good))
		change := func(what string, do func(page []byte)) {
			data := bytes.Clone(good)
			do(data[from:to])
			all[fmt.Sprint(what, " in the page at ", from)] = data
		}
		change("zeros", func(page []byte) { clear(page) })
		change("noise", func(page []byte) {
			for i := range page {
				page[i] = byte(r.Uint32())
			}
		})
		change("a bit", func(page []byte) { page[r.IntN(len(page))] ^= 1 << r.IntN(8) })
		change("an early bit", func(page []byte) { page[r.IntN(min(len(page), 48))] ^= 1 << r.IntN(8) })
		cut := from + r.IntN(to-from)
		all[fmt.Sprint("a cut at ", from)], all[fmt.Sprint("a cut at ", cut)] = good[:from], good[:cut]
	}
	return all
}

// storedPoll is a record as the standard library finds it in a file.
type storedPoll struct {
	lines    string
	from, to int
}

// storedPolls finds each gzip in a file, and takes so many bytes before it for its header.
func storedPolls(t *testing.T, file []byte, header int) (polls []storedPoll) {
	for at := range file {
		if !bytes.HasPrefix(file[at:], []byte{0x1f, 0x8b, 8, 0}) {
			continue
		}
		rest := bytes.NewReader(file[at:])
		z, err := gzip.NewReader(rest)
		require.NoError(t, err)
		z.Multistream(false)
		if lines, err := io.ReadAll(z); err == nil { // a freed page can hold a part of one
			polls = append(polls, storedPoll{string(lines), at - header, len(file) - rest.Len()})
		}
	}
	return polls
}

func (p storedPoll) intact(good, damaged []byte) bool {
	return p.to <= len(damaged) && bytes.Equal(good[p.from:p.to], damaged[p.from:p.to])
}

func TestDamageCostsOnlyTheRecordsThatItHitsAndTheyAreCounted(t *testing.T) {
	pristine := filled(t)
	good := files(t, pristine.Spool.Path)
	require.Greater(t, len(good), 3)
	r, all := rand.New(rand.NewPCG(5, 6)), string(points(0, filledPoints+5))
	for _, name := range slices.Sorted(maps.Keys(good)) {
		polls := storedPolls(t, good[name], headerSize)
		cases := damages(r, good[name])
		for _, p := range polls {
			cases[fmt.Sprint("a cut between records at ", p.from)] = good[name][:p.from]
		}
		for what, data := range cases {
			for _, running := range []bool{false, true} {
				where := fmt.Sprintf("%s of %s, while running: %v", what, name, running)
				limits := afterKill(t, pristine)
				path := filepath.Join(limits.Spool.Path, name)
				damage := func() { require.NoError(t, os.WriteFile(path, data, 0o600)) }
				if !running {
					damage()
				}
				b, log := open(t, limits)
				if running {
					damage()
				}
				b.Push(points(filledPoints, filledPoints+5), time.Time{})
				got, want := drain(b), all
				for _, p := range polls {
					// Some bits of a gzip mean nothing.
					if !p.intact(good[name], data) && !strings.Contains(got, p.lines) {
						want = strings.Replace(want, p.lines, "", 1)
					}
				}
				require.Equal(t, want, got, where)
				lost, stats := int64(filledPoints+5-strings.Count(got, "\n")), b.Stats()
				require.Equal(t, Stats{Dropped: lost, Damaged: lost}, stats, where)
				if lost > 0 {
					require.Contains(t, log.String(), "is damaged", where)
				}
				b.Close()
			}
		}
	}
}

func TestMissingSegmentIsCounted(t *testing.T) {
	pristine := filled(t)
	for name, data := range files(t, pristine.Spool.Path) {
		limits := afterKill(t, pristine)
		require.NoError(t, os.Remove(filepath.Join(limits.Spool.Path, name)))
		want := string(points(0, filledPoints))
		for _, p := range storedPolls(t, data, headerSize) {
			want = strings.Replace(want, p.lines, "", 1)
		}
		b, log := open(t, limits)
		assert.Equal(t, want, drain(b), name)
		assert.EqualValues(t, filledPoints-strings.Count(want, "\n"), b.Stats().Dropped, name)
		assert.Contains(t, log.String(), "is damaged")
	}
}

func TestUnreadableFileIsRetriedAndThenSkipped(t *testing.T) {
	for _, recovers := range []bool{true, false} {
		b, log := open(t, withContent(t, format1(t, "v1-outage")))
		b.Push(points(outageEnd, outageEnd+10), time.Time{})
		file, first := b.disk.spool.old.file, outageEnd
		readable := file.File
		defer readable.Close()
		var err error
		file.File, err = os.OpenFile(file.Path, os.O_WRONLY, 0)
		require.NoError(t, err)
		for range readAttempts {
			require.Empty(t, drain(b))
		}
		assert.Contains(t, log.String(), "cannot read the spool")
		if recovers {
			file.Close()
			file.File, first = readable, outageHead
		}
		assert.Equal(t, string(points(first, outageEnd+10)), drain(b))
		assert.EqualValues(t, first-outageHead, b.Stats().Dropped)
	}
}
