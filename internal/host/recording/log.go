package recording

import (
	"context"
	"time"

	"github.com/rdmastat/rdmastat/pkg/kernel"
)

const (
	logKey = "/dev/kmsg"
	// maxLogRecords keeps a flood within maxValues. The rest of it goes into the next poll.
	maxLogRecords = 20_000
)

// logPart is one poll's part of the kernel's log.
type logPart struct {
	Records []logRecord `json:"records,omitempty"`
	Next    uint64      `json:"next"`
	Lost    int64       `json:"lost,omitempty"`
	More    bool        `json:"more,omitempty"`
}

type logRecord struct {
	Sequence uint64    `json:"sequence"`
	Time     time.Time `json:"time"`
	Device   text      `json:"device,omitempty"`
	Text     text      `json:"text"`
}

// KernelLog implements [kernel.Host].
func (r *Recorder) KernelLog() kernel.Log { return recordedLog{r.host.KernelLog(), r} }

type recordedLog struct {
	kernel.Log
	recorder *Recorder
}

func (l recordedLog) Read(ctx context.Context, from uint64, each func(kernel.LogRecord) bool) (kernel.LogSpan, error) {
	note := l.recorder.note()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	var part logPart
	span, err := l.Log.Read(ctx, from, func(r kernel.LogRecord) bool {
		if !each(r) {
			return false
		}
		part.Records = append(part.Records, logRecord{r.Sequence, r.Time.UTC(), escape(r.Device), escape(r.Text)})
		if len(part.Records) == maxLogRecords {
			stop()
		}
		return true
	})
	part.Next, part.Lost, part.More = span.Next, span.Lost, span.More
	note(func(f *frame) { f.Logs.put(logKey, part, err) })
	return span, err
}

// KernelLog implements [kernel.Host].
func (p *Player) KernelLog() kernel.Log { return playedLog{p} }

type playedLog struct{ player *Player }

func (l playedLog) Read(_ context.Context, from uint64, each func(kernel.LogRecord) bool) (kernel.LogSpan, error) {
	part, err := l.player.current.Load().Logs.get(logKey)
	if err != nil {
		return kernel.LogSpan{}, err
	}
	for _, r := range part.Records {
		if r.Sequence >= from {
			each(kernel.LogRecord{Sequence: r.Sequence, Time: r.Time, Device: r.Device.String(), Text: r.Text.String()})
		}
	}
	return kernel.LogSpan{Next: max(part.Next, from), Lost: part.Lost, More: part.More}, nil
}

func (playedLog) Close() {}
