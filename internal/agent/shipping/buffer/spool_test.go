package buffer

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.etcd.io/bbolt"
)

func TestSpoolOutlivesItsProcess(t *testing.T) {
	limits, at := onDisk(t, 1<<20), time.Unix(1700000000, 5)
	b, _ := open(t, limits)
	b.Push(points(0, 10), at.Add(-time.Second))
	b.Push(points(10, 20), at)
	b.Lease(nil, 10)
	b.Settle(10)
	b.Lease(nil, 10) // never answered
	spooled, lost := b.Close()
	assert.Equal(t, []int{10, 0}, []int{spooled, lost})

	b, _ = open(t, limits)
	assert.True(t, at.Equal(b.Stats().Latest))
	assert.Equal(t, string(points(10, 20)), drain(b))

	info, err := os.Stat(limits.SpoolPath)
	require.NoError(t, err)
	assert.Equal(t, os.FileMode(0o600), info.Mode())
}

// testdata/v1.spool.gz stands for the spools on users' disks, so it must never be made anew.
func TestFormatVersion1IsStillRead(t *testing.T) {
	packed, err := os.Open("testdata/v1.spool.gz")
	require.NoError(t, err)
	defer packed.Close()
	r, err := gzip.NewReader(packed)
	require.NoError(t, err)
	data, err := io.ReadAll(r)
	require.NoError(t, err)

	b, log := open(t, withContent(t, data))
	assert.Equal(t, int64(1700000020e9), b.Stats().Latest.UnixNano())
	assert.Equal(t, `rdma_traffic,device=mlx5_0,host=a\ b,port=1 rx_bytes=2000i 1700000010000000000
rdma_port,device=mlx5_0,host=a\ b,port=1 state="ACTIVE" 1700000010000000000
rdma_traffic,device=mlx5_0,host=a\ b,port=1 rx_bytes=3000i 1700000020000000000
`, drain(b))
	assert.NotContains(t, log.String(), "damaged")
}

func withContent(t *testing.T, data []byte) Limits {
	limits := Limits{Points: 1000, SpoolPath: filepath.Join(t.TempDir(), "test.spool"), SpoolBytes: 1 << 20}
	require.NoError(t, os.WriteFile(limits.SpoolPath, data, 0o600))
	return limits
}

func TestNewerFormatIsRefusedAndLeftAlone(t *testing.T) {
	limits := onDisk(t, 1<<20)
	b, _ := open(t, limits)
	require.NoError(t, b.spool.db.Update(func(tx *bbolt.Tx) error {
		return tx.Bucket([]byte("meta")).Put([]byte("version"), []byte("2"))
	}))
	b.Close()
	before, _ := os.ReadFile(limits.SpoolPath)

	assert.ErrorContains(t, new(Buffer).Configure(limits, slog.New(slog.DiscardHandler)), "format version 2")
	after, err := os.ReadFile(limits.SpoolPath)
	require.NoError(t, err)
	assert.True(t, bytes.Equal(before, after))
}

func TestSecondUserIsRefused(t *testing.T) {
	limits := onDisk(t, 1<<20)
	open(t, limits)
	assert.ErrorContains(t, new(Buffer).Configure(limits, slog.New(slog.DiscardHandler)), "another process is using it")
}

func TestFileStaysWithinItsCapAndKeepsTheNewest(t *testing.T) {
	for _, c := range []struct {
		maxBytes       int64
		polls, maxPoll int
	}{
		{MinSpoolBytes, 100, 40}, {MinSpoolBytes, 5, 3000}, {256 << 10, 120, 200}, {256 << 10, 12, 6000},
	} {
		t.Run(fmt.Sprint(c), func(t *testing.T) {
			limits := onDisk(t, c.maxBytes)
			b, log := open(t, limits)
			b.spool.db.NoSync = true
			r, total := rand.New(rand.NewPCG(3, 4)), 0
			for range c.polls {
				n := 1 + r.IntN(c.maxPoll)
				b.Push(points(total, total+n), time.Time{})
				total += n
			}
			info, err := os.Stat(limits.SpoolPath)
			require.NoError(t, err)
			assert.LessOrEqual(t, info.Size(), c.maxBytes)

			stats := b.Stats()
			assert.Positive(t, stats.Dropped)
			assert.Greater(t, stats.Bytes, c.maxBytes/10)
			assert.Equal(t, string(points(int(stats.Dropped), total)), drain(b))
			assert.Empty(t, log.String())
		})
	}
}

func filledSpool(t *testing.T) []byte {
	limits := onDisk(t, 1<<20)
	b, _ := open(t, limits)
	for i := range 12 {
		b.Push(points(i*100, i*100+100), time.Time{})
	}
	b.Close()
	data, err := os.ReadFile(limits.SpoolPath)
	require.NoError(t, err)
	return data
}

func setAside(t *testing.T, limits Limits) []string {
	names, err := filepath.Glob(limits.SpoolPath + ".damaged-*")
	require.NoError(t, err)
	return names
}

func TestDamagedSpoolIsSetAside(t *testing.T) {
	good := filledSpool(t)
	for name, data := range map[string][]byte{
		"text":      []byte("not a spool\n"),
		"zeros":     make([]byte, 64<<10),
		"cut short": good[:len(good)/2],
		"meta only": good[:2*pageSize],
	} {
		t.Run(name, func(t *testing.T) {
			limits := withContent(t, data)
			b, log := open(t, limits)
			assert.Contains(t, log.String(), "is damaged")
			require.Len(t, setAside(t, limits), 1)
			kept, err := os.ReadFile(setAside(t, limits)[0])
			require.NoError(t, err)
			assert.True(t, bytes.Equal(data, kept))

			drain(b)
			b.Push(points(0, 5), time.Time{})
			assert.Zero(t, b.Stats().InMemory)
			assert.Equal(t, string(points(0, 5)), drain(b))
		})
	}
}

func TestOneBadRecordCostsNoOther(t *testing.T) {
	records, err := new(codec).pack(points(700, 800), maxRecordSize)
	require.NoError(t, err)
	bad := bytes.Clone(records[0])
	bad[len(bad)/2] ^= 1

	b, log := open(t, withContent(t, bytes.ReplaceAll(filledSpool(t), records[0], bad)))
	assert.Contains(t, log.String(), "1100 points that could be read")
	assert.Equal(t, string(points(0, 700))+string(points(800, 1200)), drain(b))
}

func TestDamageWhileRunning(t *testing.T) {
	for _, size := range []int64{0, 3 * pageSize} {
		limits := withContent(t, filledSpool(t))
		b, log := open(t, limits)
		require.NoError(t, os.Truncate(limits.SpoolPath, size))

		b.Push(points(5000, 5010), time.Time{})
		assert.Contains(t, log.String(), "is damaged")
		assert.EqualValues(t, 1200, b.Stats().Dropped)
		assert.Equal(t, string(points(5000, 5010)), drain(b))
	}
}

// Whichever page is hit, no wrong line comes out, no loss goes unreported and the buffer works on.
func TestDamageToAnyPage(t *testing.T) {
	good, want := filledSpool(t), string(points(0, 1200))
	r := rand.New(rand.NewPCG(5, 6))
	for page := 2; page < len(good)/pageSize; page++ {
		for kind, damage := range []func([]byte){
			func(p []byte) { clear(p) },
			func(p []byte) {
				for i := range p {
					p[i] = byte(r.Uint32())
				}
			},
			func(p []byte) { p[8+r.IntN(56)] ^= 1 << r.IntN(8) }, // among the page's own fields
			func(p []byte) { p[15] ^= 0x40 },                     // its length
		} {
			data := bytes.Clone(good)
			damage(data[page*pageSize:][:pageSize])
			b, log := open(t, withContent(t, data))
			got := drain(b)
			if got != want {
				require.Contains(t, log.String(), "is damaged", "page %d, damage %d", page, kind)
				for line := range strings.Lines(got) {
					var n int
					fmt.Sscanf(line, "m n=%d", &n) //nolint:errcheck // a wrong n fails the next check
					require.Equal(t, string(points(n, n+1)), line)
				}
			}
			b.Push(points(0, 5), time.Time{})
			require.Equal(t, string(points(0, 5)), drain(b), "page %d, damage %d", page, kind)
			b.Close()
		}
	}
}

func TestOnlyTheLatestDamagedFilesAreKept(t *testing.T) {
	limits := withContent(t, []byte("not a spool"))
	for year := 2001; year < 2006; year++ {
		require.NoError(t, os.WriteFile(fmt.Sprintf("%s.damaged-%d", limits.SpoolPath, year), nil, 0o600))
	}
	open(t, limits)
	kept := setAside(t, limits)
	require.Len(t, kept, 3)
	assert.Equal(t, limits.SpoolPath+".damaged-2004", kept[0])
}
