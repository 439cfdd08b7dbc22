package recording

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"
	"net/netip"
	"strconv"
	"sync"
	"time"

	"github.com/rdmastat/rdmastat/internal/host/nlwire"
	"github.com/rdmastat/rdmastat/internal/polling"
	"github.com/rdmastat/rdmastat/pkg/kernel"
)

// Recorder is a [kernel.Host] that saves the answers of another.
type Recorder struct {
	// Synthetic labels the recording as made up. Set it before the first poll.
	Synthetic bool

	host    kernel.Host
	framer  polling.Framer // of host
	timing  timing         // of the poll under way
	out     *gzip.Writer
	written int

	mu        sync.Mutex
	frame     *frame // nil between polls
	dialError errorName
}

// NewRecorder returns a recorder that writes to w.
func NewRecorder(host kernel.Host, w io.Writer) *Recorder {
	return &Recorder{host: host, framer: polling.FramerOf(host), out: gzip.NewWriter(w)}
}

// Needs implements [polling.Framer].
func (r *Recorder) Needs() polling.Needs {
	needs := r.framer.Needs()
	needs.Everything, needs.WholeSurveys = true, true
	return needs
}

// BeginPoll implements [polling.Framer]. It starts a frame.
func (r *Recorder) BeginPoll() (time.Time, time.Duration, error) {
	now, uptime, err := r.framer.BeginPoll()
	if err != nil {
		return now, uptime, err
	}
	r.timing = timing{Devices: map[string]deviceTiming{}, Backends: map[string]backendTiming{}}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.frame = &frame{Time: now.UTC(), Uptime: uptime}
	return now, uptime, nil
}

// EndPoll implements [polling.Framer]. It writes the frame, except at the size limit, so that the
// file stays valid.
func (r *Recorder) EndPoll() error {
	r.mu.Lock()
	f := r.frame
	r.frame = nil
	f.Timing, f.DialError = r.timing, r.dialError
	r.mu.Unlock()

	if err := r.writeFrame(f); err != nil {
		return fmt.Errorf("recording: %w", err)
	}
	return r.framer.EndPoll()
}

func (r *Recorder) writeFrame(f *frame) error {
	if r.written == 0 {
		// A host without a name still makes a useful recording.
		name, _ := r.host.Hostname()
		h := header{
			Format: formatName, Version: formatVersion, Host: escape(name), BigEndian: bigEndian(), Synthetic: r.Synthetic,
		}
		if err := r.writeLine(h); err != nil {
			return err
		}
	}
	return r.writeLine(f)
}

func (r *Recorder) writeLine(v any) error {
	line, err := json.Marshal(v)
	if err != nil {
		return err
	}
	if r.written+len(line) >= maxSize {
		return fmt.Errorf("the recording has reached its limit of %d MiB unpacked; record fewer polls or devices",
			maxSize>>20)
	}
	r.written += len(line) + 1
	if _, err := r.out.Write(append(line, '\n')); err != nil {
		return err
	}
	return r.out.Flush()
}

// Close ends the recording. It does not close the writer.
func (r *Recorder) Close() error { return r.out.Close() }

// note returns a function that stores an answer in the frame that is open now. If that frame
// has ended by then, the answer came too late for its poll, and belongs in no other.
func (r *Recorder) note() func(store func(*frame)) {
	r.mu.Lock()
	asked := r.frame
	r.mu.Unlock()
	return func(store func(*frame)) {
		r.mu.Lock()
		defer r.mu.Unlock()
		if asked != nil && asked == r.frame {
			store(asked)
		}
	}
}

// ReadFile implements [kernel.Host].
func (r *Recorder) ReadFile(path string) ([]byte, error) {
	note := r.note()
	content, err := r.host.ReadFile(path)
	note(func(f *frame) { f.Files.put(path, escape(string(content)), err) })
	return content, err
}

// ReadDir implements [kernel.Host].
func (r *Recorder) ReadDir(path string) ([]kernel.Entry, error) {
	note := r.note()
	entries, err := r.host.ReadDir(path)
	var saved []entry
	for _, e := range entries {
		saved = append(saved, entry{escape(e.Name), e.Inode})
	}
	note(func(f *frame) { f.Folders.put(path, saved, err) })
	return entries, err
}

// Readlink implements [kernel.Host].
func (r *Recorder) Readlink(path string) (string, error) {
	note := r.note()
	target, err := r.host.Readlink(path)
	note(func(f *frame) { f.Links.put(path, escape(target), err) })
	return target, err
}

// Keep implements [kernel.Host].
func (r *Recorder) Keep(path string) kernel.File { return recordedFile{r.host.Keep(path), r, path} }

type recordedFile struct {
	kernel.File
	recorder *Recorder
	path     string
}

func (k recordedFile) Read(buf []byte) ([]byte, error) {
	note := k.recorder.note()
	content, err := k.File.Read(buf)
	note(func(f *frame) { f.Files.put(k.path, escape(string(content)), err) })
	return content, err
}

func (k recordedFile) Stamp() (kernel.Stamp, error) {
	note := k.recorder.note()
	s, err := k.File.Stamp()
	note(func(f *frame) { f.Stamps.put(k.path, stamp(s), err) })
	return s, err
}

// DialRDMA implements [kernel.Host].
func (r *Recorder) DialRDMA() (kernel.RDMAConn, error) {
	conn, err := r.host.DialRDMA()
	r.mu.Lock()
	r.dialError = nameError(err)
	r.mu.Unlock()
	if err != nil {
		return nil, err
	}
	return recordedConn{conn, r}, nil
}

type recordedConn struct {
	kernel.RDMAConn
	recorder *Recorder
}

func (c recordedConn) Exchange(req kernel.RDMARequest, each func([]byte) error) error {
	note := c.recorder.note()
	var replies [][]byte
	err := c.RDMAConn.Exchange(req, func(reply []byte) error {
		nlwire.Scrub(req.Command, reply)
		replies = append(replies, bytes.Clone(reply))
		return each(reply)
	})
	note(func(f *frame) { f.Netlink.put(requestKey(req), replies, err) })
	return err
}

// EthtoolStats implements [kernel.Host].
func (r *Recorder) EthtoolStats(netdev string) (map[string]uint64, error) {
	note := r.note()
	stats, err := r.host.EthtoolStats(netdev)
	saved := make(map[text]uint64, len(stats))
	for name, value := range stats {
		saved[escape(name)] = value
	}
	note(func(f *frame) { f.Ethtool.put(netdev, saved, err) })
	return stats, err
}

// Addresses implements [kernel.Host].
func (r *Recorder) Addresses(netdev string) ([]netip.Addr, error) {
	note := r.note()
	addrs, err := r.host.Addresses(netdev)
	note(func(f *frame) { f.Addresses.put(netdev, addrs, err) })
	return addrs, err
}

// UserName implements [kernel.Host].
func (r *Recorder) UserName(uid uint32) (string, error) {
	note := r.note()
	name, err := r.host.UserName(uid)
	note(func(f *frame) { f.Users.put(userKey(uid), escape(name), err) })
	return name, err
}

func userKey(uid uint32) string { return strconv.FormatUint(uint64(uid), 10) }

// Hostname implements [kernel.Host].
func (r *Recorder) Hostname() (string, error) { return r.host.Hostname() }

// Now implements [kernel.Host].
func (r *Recorder) Now() time.Time { return r.host.Now() }

// Uptime implements [kernel.Host].
func (r *Recorder) Uptime() time.Duration { return r.host.Uptime() }
