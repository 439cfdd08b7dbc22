package kernel

import (
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"os"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

// statSet is count statistics, each named after its value.
type statSet struct{ first, count uint32 }

// answer follows net/ethtool/ioctl.c. It writes through a system call, so that a page which may not
// be written gives EFAULT, as it does there. An older kernel does not look at the count in the request.
func (s statSet) answer(t *testing.T, request []byte, older bool) error {
	order := binary.NativeEndian
	command := order.Uint32(request)
	if command == unix.ETHTOOL_GSSET_INFO {
		order.PutUint32(request[16:], s.count)
		return nil
	}
	countAt := map[uint32]int{unix.ETHTOOL_GSTRINGS: 8, unix.ETHTOOL_GSTATS: 4}[command]
	if !older && order.Uint32(request[countAt:]) != s.count {
		s.count = 0
	}
	order.PutUint32(request[countAt:], s.count)
	var data []byte
	for n := s.first; n < s.first+s.count; n++ {
		if command == unix.ETHTOOL_GSTATS {
			data = order.AppendUint64(data, uint64(n))
		} else {
			data = append(data, append(fmt.Append(nil, n), make([]byte, 32)...)[:32]...)
		}
	}
	r, w, err := os.Pipe()
	require.NoError(t, err)
	defer r.Close()
	_, err = w.Write(data)
	require.NoError(t, err)
	require.NoError(t, w.Close())
	n, _, _ := unix.Syscall(unix.SYS_READ, r.Fd(), uintptr(unsafe.Pointer(&request[countAt+4])), uintptr(len(data)))
	if int(n) != len(data) {
		return unix.EFAULT
	}
	return nil
}

func TestStatisticsThatChangeAreNeverMisnamed(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	read, refused := 0, 0
	for round := range 400 {
		set := statSet{count: 3}
		stats, err := ethtoolCall(func(request []byte) error {
			if random.IntN(3) == 0 {
				set = statSet{first: set.first + 1, count: []uint32{3, 3, 2, 1000}[random.IntN(4)]}
			}
			return set.answer(t, request, round%2 == 0)
		}).stats()
		if err != nil {
			require.ErrorIs(t, err, errStatsChanged)
			refused++
			continue
		}
		read++
		require.Len(t, stats, int(set.count))
		for name, value := range stats {
			require.Equal(t, name, fmt.Sprint(value))
		}
	}
	assert.Greater(t, read, 100)
	assert.Greater(t, refused, 10)
}

func TestNoStatisticsAndTooManyAreNotAskedFor(t *testing.T) {
	for count, want := range map[uint32]string{0: "not supported", maxStats + 1: "more than the limit"} {
		_, err := ethtoolCall(func(request []byte) error {
			require.EqualValues(t, unix.ETHTOOL_GSSET_INFO, binary.NativeEndian.Uint32(request))
			return statSet{count: count}.answer(t, request, false)
		}).stats()
		require.ErrorContains(t, err, want)
	}
}
