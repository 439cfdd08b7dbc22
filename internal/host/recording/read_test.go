package recording_test

import (
	"bytes"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rdmastat/rdmastat/internal/host/recording"
	"github.com/rdmastat/rdmastat/internal/monitor"
	"github.com/rdmastat/rdmastat/internal/testing/polltest"
)

const (
	bareHeader = `{"format":"rdmastat-recording","version":1,"host":"h"}` + "\n"
	openPoll   = `{"time":"2026-01-01T00:00:00Z"`
)

// asPipe hides that a reader can be read again.
func asPipe(file []byte) io.Reader { return struct{ io.Reader }{bytes.NewReader(file)} }

func saved(t *testing.T, file []byte) string {
	path := filepath.Join(t.TempDir(), "test.rec")
	require.NoError(t, os.WriteFile(path, file, 0o600))
	return path
}

func TestCutRecordingPlaysItsWholePolls(t *testing.T) {
	h, move := stage(t)
	r := record(t, h, `device_include = ["usnic_0"]`)
	var ends []int // of each poll in the file
	for poll := range 4 {
		move(poll)
		r.Next()
		ends = append(ends, r.out.Len())
	}
	file := r.file(t)
	whole, err := recording.Read(asPipe(file))
	require.NoError(t, err)
	defer whole.Close()
	assert.Empty(t, whole.Warning())
	original := polltest.New(t, whole, "")
	want := []polltest.Poll{original.Next(), original.Next(), original.Next(), original.Next()}

	cuts := append(slices.Clone(ends), len(file)-5)
	for cut := ends[0]; cut < ends[3]; cut += 37 {
		cuts = append(cuts, cut)
	}
	for _, cut := range cuts {
		written, _ := slices.BinarySearch(ends, cut+1)
		for _, zeros := range []int{0, 100 << 10} {
			player, err := recording.Read(bytes.NewReader(append(file[:cut:cut], make([]byte, zeros)...)))
			require.NoError(t, err, "cut at %d, with %d zeros", cut, zeros)
			assert.Contains(t, player.Warning(), "cut short")
			// A poll's text ends a few bytes before its flush does.
			require.Contains(t, []int{written, written + 1}, player.Polls())
			played := polltest.New(t, player, "")
			for i := range player.Polls() {
				require.Equal(t, want[i].Points, played.Next().Points)
			}
			_, err = played.Poll(t.Context(), 0)
			require.ErrorIs(t, err, io.EOF)
		}
	}
}

func TestReplayKeyWarnsOfACutRecording(t *testing.T) {
	file := onePoll(t, "")
	cfg := monitor.DefaultConfig()
	cfg.Replay = saved(t, file[:len(file)-8])
	var log bytes.Buffer
	c, err := monitor.New(cfg, monitor.Options{Log: slog.New(slog.NewTextHandler(&log, nil))})
	require.NoError(t, err)
	defer c.Close()
	assert.Regexp(t, "WARN.*cut short.*whole polls in it: 1", log.String())
}

func TestRecordingsBeyondTheLimitsAreRefusedWithLittleMemory(t *testing.T) {
	// Members of a gzip follow one another, so a large one is cheap to make.
	repeated := func(before, text string, thousands int, after string) []byte {
		middle := bytes.Repeat(pack(t, []byte(strings.Repeat(text, 1000))), thousands)
		return slices.Concat(pack(t, []byte(bareHeader+before)), middle, pack(t, []byte(after)))
	}
	for want, file := range map[string][]byte{
		"more than 1000000 polls":  repeated("", openPoll+"}\n", 1001, ""),
		"more than 1000000 values": repeated(openPoll+`,"folders":{"/x":{"value":[`, "{},", 8000, "{}]}}}\n"),
		"exceeded max depth":       repeated(openPoll+`,"x":`, "[", 100, ""),
		"its year, 9999":           repeated(`{"time":"9999-01-01T00:00:00Z"}`, "", 0, "\n"),
		"not a recording":          make([]byte, 1<<20),
	} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err := recording.Read(asPipe(file))
		runtime.ReadMemStats(&after)
		assert.ErrorContains(t, err, want)
		assert.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(16<<20), want)
	}
}

func TestMemoryDoesNotGrowWithThePolls(t *testing.T) {
	_, poll, _ := bytes.Cut(unpack(t, onePoll(t, "")), []byte("\n"))
	file := append(pack(t, []byte(bareHeader)), bytes.Repeat(pack(t, poll), 400)...)
	path := saved(t, file)
	held := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	for name, open := range map[string]func() (*recording.Player, error){
		"file": func() (*recording.Player, error) { return recording.Open(path) },
		"pipe": func() (*recording.Player, error) { return recording.Read(asPipe(file)) },
	} {
		before := held()
		player, err := open()
		require.NoError(t, err)
		for range 200 {
			_, _, err := player.BeginPoll()
			require.NoError(t, err)
		}
		assert.Less(t, held()-before, int64(len(file)/2), name)
		player.Close()
	}
}

func TestFileThatShrinksWhileItPlaysIsAnError(t *testing.T) {
	_, poll, _ := bytes.Cut(unpack(t, onePoll(t, "")), []byte("\n"))
	path := saved(t, append(pack(t, []byte(bareHeader)), bytes.Repeat(pack(t, poll), 20)...))
	player, err := recording.Open(path)
	require.NoError(t, err)
	defer player.Close()
	require.NoError(t, os.Truncate(path, 0))
	for err == nil {
		_, _, err = player.BeginPoll()
	}
	assert.ErrorContains(t, err, "the recording is damaged")
	assert.NotErrorIs(t, err, io.EOF)
}
