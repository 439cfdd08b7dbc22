package nldev

import (
	"errors"
	"fmt"
	"io/fs"
	"sync"
	"syscall"

	"github.com/rdmastat/rdmastat/internal/guard"
	"github.com/rdmastat/rdmastat/pkg/collector"
	"github.com/rdmastat/rdmastat/pkg/kernel"
	"github.com/rdmastat/rdmastat/pkg/nldev"
)

// maxIdle bounds the sockets that stay open between polls.
const maxIdle = 16

// pool lends out sockets. A driver call runs inside the socket's system call, so each reading
// needs one to itself, and one that hangs keeps only its own.
type pool struct {
	host kernel.Host

	mu      sync.Mutex
	idle    []*nldev.Client
	backoff guard.Backoff
	closed  bool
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
	case errors.Is(err, syscall.EPROTONOSUPPORT) || errors.Is(err, syscall.EAFNOSUPPORT):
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

func (p *pool) put(client *nldev.Client) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed || len(p.idle) == maxIdle {
		_ = client.Close() // nothing is lost with a socket that only reads
		return
	}
	p.idle = append(p.idle, client)
}

// retrySoon forgets failures to dial. A new device means that ib_core may have come.
func (p *pool) retrySoon() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.backoff.Clear()
}

func (p *pool) closeIdle() {
	p.mu.Lock()
	idle := p.idle
	p.idle = nil
	p.mu.Unlock()
	for _, client := range idle {
		_ = client.Close() // nothing is lost with a socket that only reads
	}
}

func (p *pool) close() {
	p.mu.Lock()
	p.closed = true
	p.mu.Unlock()
	p.closeIdle()
}
