package buffer

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestLargeSpoolIsNotResident(t *testing.T) {
	limits := onDisk(t, 64<<20)
	b, _ := open(t, limits)
	records, err := new(codec).pack(points(0, 1000), maxRecordSize)
	require.NoError(t, err)
	_, err = b.spool.store(slices.Repeat(records, 400), time.Time{})
	require.NoError(t, err)
	b.Close()

	b, _ = open(t, limits) // reads every record
	require.Greater(t, b.Stats().Bytes, int64(8<<20))
	maps, err := os.ReadFile("/proc/self/smaps")
	require.NoError(t, err)
	_, mapping, _ := strings.Cut(string(maps), "/state/test.spool\n")
	_, resident, _ := strings.Cut(mapping, "\nRss:")
	var kB int
	_, err = fmt.Sscan(resident, &kB)
	require.NoError(t, err)
	assert.Less(t, kB, 4096)
}
