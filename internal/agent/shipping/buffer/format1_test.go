package buffer

import (
	"compress/gzip"
	"io"
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rdmastat/rdmastat/internal/store"
)

// The files v1*.spool.gz stand for the spools on users' disks, so they must never be made anew.
// v1-outage has had the points up to outageEnd, and has sent those before outageHead.
const outageHead, outageEnd = 360, 1800

func format1(t *testing.T, name string) []byte {
	packed, err := os.Open(filepath.Join("testdata", name+".spool.gz"))
	require.NoError(t, err)
	defer packed.Close()
	r, err := gzip.NewReader(packed)
	require.NoError(t, err)
	data, err := io.ReadAll(r)
	require.NoError(t, err)
	return data
}

func withContent(t *testing.T, data []byte) Limits {
	limits := Limits{Points: 1000, Spool: Place{Path: filepath.Join(t.TempDir(), "test.spool")}, SpoolBytes: 1 << 20}
	require.NoError(t, os.WriteFile(limits.Spool.Path, data, 0o600))
	return limits
}

func TestFormatVersion1IsStillRead(t *testing.T) {
	limits := withContent(t, format1(t, "v1"))
	b, log := open(t, limits)
	assert.Equal(t, int64(1700000020e9), b.Stats().Latest.UnixNano())
	assert.Equal(t, `rdma_traffic,device=mlx5_0,host=a\ b,port=1 rx_bytes=2000i 1700000010000000000
rdma_port,device=mlx5_0,host=a\ b,port=1 state="ACTIVE" 1700000010000000000
rdma_traffic,device=mlx5_0,host=a\ b,port=1 rx_bytes=3000i 1700000020000000000
`, drain(b))
	assert.NotContains(t, log.String(), "damaged")
	assert.NoFileExists(t, limits.Spool.Path+format1Suffix)
}

func TestFormat1IsSentWholeAndOnceWhereverItIsKilled(t *testing.T) {
	limits := withContent(t, format1(t, "v1-outage"))
	b, _ := open(t, limits)
	requireRest := func(killed Limits, from, to int) {
		b, log := open(t, killed)
		require.Equal(t, string(points(from, to)), drain(b))
		require.NotContains(t, log.String(), "damaged")
		require.NoFileExists(t, killed.Spool.Path+format1Suffix)
	}
	for _, undo := range []func(directory string) error{
		os.RemoveAll,
		func(directory string) error { return os.Remove(filepath.Join(directory, store.StateName)) },
		func(directory string) error { return os.Truncate(filepath.Join(directory, store.StateName), 0) },
	} {
		killed := afterKill(t, limits)
		require.NoError(t, undo(killed.Spool.Path))
		requireRest(killed, outageHead, outageEnd)
	}
	for head, end := outageHead, outageEnd; head < end; {
		b.Push(points(end, end+10), time.Time{})
		end += 10
		requireRest(afterKill(t, limits), head, end)
		sent := Count(b.Lease(nil, 250))
		b.Settle(sent)
		head += sent
	}
}

func TestFormat1InUseIsRefusedAndLeftAlone(t *testing.T) {
	limits := withContent(t, format1(t, "v1"))
	held, err := store.OpenLocked(limits.Spool.Path, 0) // as bbolt does
	require.NoError(t, err)
	defer held.Close()
	_, log := open(t, limits)
	assert.Contains(t, log.String(), store.ErrLocked.Error())
	assert.FileExists(t, limits.Spool.Path)
}

func TestFullFormat1DropsOnlyItsOldest(t *testing.T) {
	limits := withContent(t, format1(t, "v1-outage"))
	limits.SpoolBytes = MinSpoolBytes
	b, _ := open(t, limits)
	b.Push(points(outageEnd, outageEnd+1500), time.Time{})
	dropped := int(b.Stats().Dropped)
	assert.Positive(t, dropped)
	assert.Less(t, dropped, (outageEnd-outageHead)/2)
	assert.Equal(t, string(points(outageHead+dropped, outageEnd+1500)), drain(b))
}

func TestFormat1MovesWithItsSpool(t *testing.T) {
	limits := withContent(t, format1(t, "v1-outage"))
	b, _ := open(t, limits)
	b.Push(points(outageEnd, outageEnd+10), time.Time{})
	b.Settle(Count(b.Lease(nil, 7)))
	require.NoError(t, b.Configure(onDisk(t, 1<<20), slog.New(slog.DiscardHandler)))
	assert.Equal(t, string(points(outageHead+7, outageEnd+10)), drain(b))
	assert.Empty(t, files(t, filepath.Dir(limits.Spool.Path)))
}

func TestDeletedFormat1IsMadeAgain(t *testing.T) {
	limits := withContent(t, format1(t, "v1-outage"))
	b, log := open(t, limits)
	require.NoError(t, os.Remove(limits.Spool.Path+format1Suffix))
	b.Close()
	assert.Contains(t, log.String(), "was deleted")
	b, _ = open(t, limits)
	assert.Equal(t, string(points(outageHead, outageEnd)), drain(b))
}

func TestFileThatIsNoSpoolIsKept(t *testing.T) {
	limits := withContent(t, []byte("not a spool\n"))
	b, log := open(t, limits)
	assert.Contains(t, log.String(), "is damaged")
	kept, err := os.ReadFile(limits.Spool.Path + damagedSuffix)
	require.NoError(t, err)
	assert.Equal(t, "not a spool\n", string(kept))
	b.Push(points(0, 5), time.Time{})
	assert.Zero(t, b.Stats().InMemory)
}

func TestFormat1BesideAnotherSpoolIsLeftAlone(t *testing.T) {
	limits := filled(t)
	require.NoError(t, os.WriteFile(limits.Spool.Path+format1Suffix, format1(t, "v1"), 0o600))
	b, log := open(t, limits)
	assert.Equal(t, string(points(0, filledPoints)), drain(b))
	assert.Contains(t, log.String(), "is no part of the spool")
	assert.FileExists(t, limits.Spool.Path+format1Suffix)
}

func TestDamageToFormat1CostsOnlyTheRecordsThatItHits(t *testing.T) {
	good := format1(t, "v1-outage")
	stored := storedPolls(t, good, valueHeader)
	var polls []string
	for i := 0; i < outageEnd; i += pollPoints {
		polls = append(polls, string(points(i, i+pollPoints)))
	}
	for what, data := range damages(rand.New(rand.NewPCG(7, 8)), good) {
		if len(data) == 0 { // to bbolt, that was a new spool
			continue
		}
		b, log := open(t, withContent(t, data))
		rest := drain(b)
		b.Close()
		for i, lines := range polls {
			before, after, sent := strings.Cut(rest, lines)
			rest = before + after
			if sent || i*pollPoints < outageHead {
				continue
			}
			require.Contains(t, log.String(), "does not tell how many points are lost", what)
			// A freed page can hold a second copy.
			hit := func(p storedPoll) bool { return p.lines == lines && !p.intact(good, data) }
			require.True(t, slices.ContainsFunc(stored, hit), "%s cost poll %d", what, i)
		}
		require.Empty(t, rest, what)
	}
}

func TestFlippedBitInTheFreeListOfFormat1CostsNothing(t *testing.T) {
	good, lists, want := format1(t, "v1-outage"), 0, string(points(outageHead, outageEnd))
	for page := 2 * pageSize; page < len(good); page += pageSize {
		if native.Uint16(good[page+8:]) != listPage {
			continue
		}
		lists++
		for id := range int(native.Uint16(good[page+10:])) {
			for bit := range 3 {
				data := slices.Clone(good)
				data[page+boltHeader+8*id] ^= 1 << bit
				b, _ := open(t, withContent(t, data))
				require.Contains(t, drain(b), want)
				b.Close()
			}
		}
	}
	require.Positive(t, lists)
}
