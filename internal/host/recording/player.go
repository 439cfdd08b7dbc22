package recording

import (
	"bytes"
	"fmt"
	"io"
	"io/fs"
	"net/netip"
	"os"
	"sync/atomic"
	"time"

	"github.com/rdmastat/rdmastat/internal/host/limit"
	"github.com/rdmastat/rdmastat/internal/polling"
	"github.com/rdmastat/rdmastat/pkg/kernel"
)

// Player is a [kernel.Host] that answers from a recording.
type Player struct {
	header header
	file   *os.File // nil if the recording is in memory
	frames frames
	polls  int
	cut    bool
	played int
	// current is the only poll in memory. Before any is played, it is the first.
	current atomic.Pointer[frame]
}

// Polls returns how many whole polls the recording holds.
func (p *Player) Polls() int { return p.polls }

// Warning returns what the user should know of a recording that plays all the same, or "".
func (p *Player) Warning() string {
	if !p.cut {
		return ""
	}
	return fmt.Sprintf("the recording is cut short, as by a crash or a full disk, and so lacks its checksum; "+
		"whole polls in it: %d", p.polls)
}

// Reads reports whether the player depends on a file, which then must not be overwritten.
func (p *Player) Reads(file fs.FileInfo) bool {
	own, err := p.file.Stat()
	return err == nil && os.SameFile(own, file)
}

// Close releases the recording's file.
func (p *Player) Close() { p.file.Close() }

// Synthetic reports whether the recording is of a made-up host.
func (p *Player) Synthetic() bool { return p.header.Synthetic }

// Needs implements [polling.Framer].
func (*Player) Needs() polling.Needs { return polling.Needs{WholeSurveys: true, NoDeadlines: true} }

// BeginPoll implements [polling.Framer]. It moves to the next poll.
func (p *Player) BeginPoll() (time.Time, time.Duration, error) {
	if p.played == p.polls {
		return time.Time{}, 0, io.EOF
	}
	if p.played > 0 {
		// Two large polls need not be in memory at once.
		p.current.Store(&frame{Time: p.Now(), Uptime: p.Uptime()})
		next, err := p.frames.next()
		if err != nil {
			p.played = p.polls
			return time.Time{}, 0, err
		}
		p.current.Store(next)
	}
	p.played++
	f := p.current.Load()
	return f.Time, f.Uptime, nil
}

// EndPoll implements [polling.Framer].
func (*Player) EndPoll() error { return nil }

// ReadFile implements [kernel.Host].
func (p *Player) ReadFile(path string) ([]byte, error) {
	content, err := p.current.Load().Files.get(path)
	if len(content.String()) > limit.FileSize {
		return nil, kernel.ErrTooLarge
	}
	return []byte(content.String()), err
}

// ReadDir implements [kernel.Host].
func (p *Player) ReadDir(path string) ([]kernel.Entry, error) {
	saved, err := p.current.Load().Folders.get(path)
	var entries []kernel.Entry
	for _, e := range saved {
		entries = append(entries, kernel.Entry{Name: e.Name.String(), Inode: e.Inode})
	}
	return entries, err
}

// Readlink implements [kernel.Host].
func (p *Player) Readlink(path string) (string, error) {
	target, err := p.current.Load().Links.get(path)
	return target.String(), err
}

// Keep implements [kernel.Host].
func (p *Player) Keep(path string) kernel.File { return playedFile{p, path} }

type playedFile struct {
	player *Player
	path   string
}

func (f playedFile) Read(buf []byte) ([]byte, error) {
	content, err := f.player.ReadFile(f.path)
	if len(content) >= len(buf) {
		return nil, kernel.ErrTooLarge
	}
	return content, err
}

func (f playedFile) Stamp() (kernel.Stamp, error) {
	s, err := f.player.current.Load().Stamps.get(f.path)
	return kernel.Stamp(s), err
}

func (playedFile) Close() {}

// DialRDMA implements [kernel.Host].
func (p *Player) DialRDMA() (kernel.RDMAConn, error) {
	if err := p.current.Load().DialError.err(); err != nil {
		return nil, err
	}
	return playedConn{p}, nil
}

type playedConn struct{ player *Player }

func (c playedConn) Exchange(req kernel.RDMARequest, each func([]byte) error) error {
	replies, ending := c.player.current.Load().Netlink.get(requestKey(req))
	for _, reply := range replies {
		if err := each(bytes.Clone(reply)); err != nil {
			return err
		}
	}
	return ending
}

func (playedConn) Close() error { return nil }

// EthtoolStats implements [kernel.Host].
func (p *Player) EthtoolStats(netdev string) (map[string]uint64, error) {
	saved, err := p.current.Load().Ethtool.get(netdev)
	stats := make(map[string]uint64, len(saved))
	for name, value := range saved {
		stats[name.String()] = value
	}
	return stats, err
}

// Addresses implements [kernel.Host].
func (p *Player) Addresses(netdev string) ([]netip.Addr, error) {
	return p.current.Load().Addresses.get(netdev)
}

// UserName implements [kernel.Host].
func (p *Player) UserName(uid uint32) (string, error) {
	name, err := p.current.Load().Users.get(userKey(uid))
	return name.String(), err
}

// Hostname implements [kernel.Host].
func (p *Player) Hostname() (string, error) { return p.header.Host.String(), nil }

// Now implements [kernel.Host]. The clocks stand still during a poll.
func (p *Player) Now() time.Time { return p.current.Load().Time }

// Uptime implements [kernel.Host].
func (p *Player) Uptime() time.Duration { return p.current.Load().Uptime }
