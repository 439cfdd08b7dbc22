package kernel

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

// ring answers as /dev/kmsg does.
type ring struct {
	records          []string
	oldest, position int
}

func (r *ring) add(priority int, text string) {
	r.records = append(r.records, fmt.Sprintf("%d,%d,1000,-;%s\n", priority, len(r.records), text))
}

func (r *ring) Read(buf []byte) (int, error) {
	switch {
	case r.position < r.oldest:
		r.position = r.oldest
		return 0, unix.EPIPE
	case r.position == len(r.records):
		return 0, unix.EAGAIN
	}
	r.position++
	return copy(buf, r.records[r.position-1]), nil
}

func (r *ring) rewind() error {
	r.position = r.oldest
	return nil
}

func (*ring) Close() error { return nil }

func TestLogGoesOnAndCountsWhatWasOverwritten(t *testing.T) {
	r := &ring{}
	log := &liveLog{open: func() (logFile, error) { return r, nil }}
	read := func(ctx context.Context, from uint64, want LogSpan, texts ...string) {
		t.Helper()
		var got []string
		span, err := log.Read(ctx, from, func(r LogRecord) bool {
			got = append(got, r.Text)
			return true
		})
		require.NoError(t, err)
		assert.Equal(t, want, span)
		assert.Equal(t, texts, got)
	}
	r.add(3, "a")
	r.add(3, "b")
	r.add(11, "a program's")
	r.oldest, r.position = 1, 3 // as an earlier reader of the same descriptor left it
	read(t.Context(), 0, LogSpan{Next: 3, Lost: 1}, "b")
	read(t.Context(), 3, LogSpan{Next: 3})

	for _, text := range []string{"c", "d", "e", "f"} {
		r.add(6, text)
	}
	r.oldest = 5
	read(t.Context(), 3, LogSpan{Next: 7, Lost: 2}, "e", "f")
	read(t.Context(), 6, LogSpan{Next: 7}, "f")

	r.add(6, "g")
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	read(ended, 7, LogSpan{Next: 7, More: true})
	read(t.Context(), 7, LogSpan{Next: 8}, "g")
}

func TestACopiedTreeHasNoLog(t *testing.T) {
	_, err := Live(t.TempDir(), "").KernelLog().Read(t.Context(), 0, nil)
	assert.ErrorIs(t, err, unix.ENODEV)
}

func TestLogClockFollowsADrift(t *testing.T) {
	boot := time.Unix(1e9, 0)
	for _, drift := range []time.Duration{-time.Minute, time.Minute} {
		c := logClock{origin: boot, drained: boot.Add(time.Hour)}
		read := c.drained.Add(10 * time.Second)
		first := c.wall(time.Hour+2*time.Second+drift, read)
		assert.WithinRange(t, first, c.drained, read)

		c.drained, read = read, read.Add(time.Minute)
		assert.Equal(t, 20*time.Second, c.wall(time.Hour+22*time.Second+drift, read).Sub(first))
	}
}

const mlx5Record = "3,812,5140900,-,caller=T12;mlx5_core 0000:3b:00.0: a; b, c\\x0a DEVICE=+pci:0000:00:00.0\n" +
	" SUBSYSTEM=pci\n DEVICE=+pci:0000:3b:00.0\n"

func TestParseLogRecord(t *testing.T) {
	r, ok := parseLogRecord(mlx5Record)
	require.True(t, ok)
	text := `mlx5_core 0000:3b:00.0: a; b, c\x0a DEVICE=+pci:0000:00:00.0`
	want := LogRecord{Sequence: 812, Device: "+pci:0000:3b:00.0", Text: text}
	assert.Equal(t, parsedRecord{want, 5140900 * time.Microsecond, true}, r)

	for _, bad := range []string{"", "3,1,2,-", "3,1;text", "-3,1,2,-;text", "3,1,99999999999999999,-;text"} {
		_, ok := parseLogRecord(bad)
		assert.False(t, ok, bad)
	}
}

func FuzzParseLogRecord(f *testing.F) {
	f.Add(mlx5Record)
	f.Add("11,5,77,c;NVRM: Xid (PCI:0000:05:00): 79\n")
	f.Fuzz(func(t *testing.T, record string) {
		r, ok := parseLogRecord(record)
		if !ok {
			return
		}
		assert.GreaterOrEqual(t, r.stamp, time.Duration(0))
		assert.NotContains(t, r.Text+r.Device, "\n")
		priority, _, _ := strings.Cut(record, ",")
		priority = strings.TrimLeft(priority, "0")
		assert.Equal(t, len(priority) <= 1 && priority < "8", r.byKernel)
		if r.Device != "" {
			assert.Contains(t, record, "\n DEVICE="+r.Device)
		}
	})
}
