package recording

import (
	"context"
	"fmt"
	"time"

	"github.com/rdmastat/rdmastat/pkg/kernel"
)

type lldpFrame struct {
	Time time.Time `json:"time"`
	Data []byte    `json:"data"`
}

// partKey spells a part of a file as "PATH 256+4".
func partKey(path string, offset int64, length int) string {
	return fmt.Sprintf("%s %d+%d", path, offset, length)
}

// ReadAt implements [kernel.Host].
func (r *Recorder) ReadAt(path string, offset int64, length int) ([]byte, error) {
	note := r.note()
	content, err := r.host.ReadAt(path, offset, length)
	note(func(f *frame) { f.Files.put(partKey(path, offset, length), escape(string(content)), err) })
	return content, err
}

// ReadAt implements [kernel.Host].
func (p *Player) ReadAt(path string, offset int64, length int) ([]byte, error) {
	content, err := p.ReadFile(partKey(path, offset, length))
	return content[:min(len(content), length)], err
}

// ListenLLDP implements [kernel.Host].
func (r *Recorder) ListenLLDP(ctx context.Context, netdev string) error {
	note := r.note()
	err := r.host.ListenLLDP(ctx, netdev)
	note(func(f *frame) { f.Listening.put(netdev, false, err) })
	return err
}

// ListenLLDP implements [kernel.Host].
func (p *Player) ListenLLDP(_ context.Context, netdev string) error {
	_, err := p.current.Load().Listening.get(netdev)
	return err
}

// LLDPFrames implements [kernel.Host].
func (r *Recorder) LLDPFrames(netdev string) []kernel.LLDPFrame {
	note := r.note()
	frames := r.host.LLDPFrames(netdev)
	var saved []lldpFrame
	for _, heard := range frames {
		saved = append(saved, lldpFrame{heard.Time.UTC(), heard.Data})
	}
	if saved != nil {
		note(func(f *frame) { f.LLDP.put(netdev, saved, nil) })
	}
	return frames
}

// LLDPFrames implements [kernel.Host].
func (p *Player) LLDPFrames(netdev string) (frames []kernel.LLDPFrame) {
	saved, _ := p.current.Load().LLDP.get(netdev)
	for _, heard := range saved {
		frames = append(frames, kernel.LLDPFrame(heard))
	}
	return frames
}
