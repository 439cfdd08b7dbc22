package nldev

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"sync"
	"syscall"

	"github.com/rdmastat/rdmastat/internal/host/nldev"
	"github.com/rdmastat/rdmastat/pkg/collector"
	"github.com/rdmastat/rdmastat/pkg/kernel"
)

// maxIdle bounds the clients that wait for their next use. Each has a buffer of 32 KiB.
const maxIdle = 16

// pool lends out clients. A driver call runs inside the socket's system call, so each reading
// needs one to itself, and one that hangs keeps only its own. An open socket keeps ib_core from
// being unloaded, so only the readings of one poll hand theirs on.
type pool struct {
	host kernel.Host

	mu      sync.Mutex
	idle    []*nldev.Client
	backoff kernel.Backoff
}

func (p *pool) get() (*nldev.Client, error) {
	p.mu.Lock()
	if n := len(p.idle) - 1; n >= 0 {
		defer p.mu.Unlock()
		client := p.idle[n]
		p.idle = p.idle[:n]
		return client, nil
	}
	now := p.host.Uptime()
	err := p.backoff.Pending(now)
	p.mu.Unlock()
	if err != nil {
		return nil, err
	}

	conn, err := p.host.DialRDMA()
	switch {
	case noNetlink(err):
		err = errNotLoaded
	case errors.Is(err, fs.ErrPermission):
		err = &collector.Gap{
			What:   "cannot open an RDMA netlink socket: " + err.Error(),
			Remedy: "allow AF_NETLINK sockets: RestrictAddressFamilies= in a systemd unit, or the seccomp or SELinux policy",
			Err:    err,
		}
	case err != nil:
		err = fmt.Errorf("cannot open an RDMA netlink socket: %w", err)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.backoff.Record(now, err)
	if err != nil {
		return nil, err
	}
	return nldev.NewClient(conn), nil
}

func noNetlink(err error) bool {
	return errors.Is(err, syscall.EPROTONOSUPPORT) || errors.Is(err, syscall.EAFNOSUPPORT)
}

// put takes back a client, and closes its socket.
func (p *pool) put(client *nldev.Client) {
	_ = client.Close() // nothing is lost with a socket that only reads
	p.handOn(context.Background(), client)
}

// handOn takes back the client of a device's reading. Its socket stays open for the next device,
// unless the poll has stopped waiting, and so may be past closeSockets.
func (p *pool) handOn(reading context.Context, client *nldev.Client) {
	p.mu.Lock()
	defer p.mu.Unlock()
	full := len(p.idle) == maxIdle
	if full || reading.Err() != nil {
		_ = client.Close()
	}
	if !full {
		p.idle = append(p.idle, client)
	}
}

// retrySoon forgets failures to dial. A new device means that ib_core may have come.
func (p *pool) retrySoon() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.backoff.Clear()
}

func (p *pool) closeSockets() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, client := range p.idle {
		_ = client.Close()
	}
}
