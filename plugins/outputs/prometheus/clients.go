package prometheus

import (
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"sync"
	"syscall"
	"time"
)

// grace is how long a client can keep us waiting before another may have its place.
const grace = time.Second

// connectionLimit leaves most descriptors to the polls, however few there are.
func connectionLimit() int {
	var limit syscall.Rlimit
	if syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit) != nil {
		return maxConnections
	}
	return int(min(max(limit.Cur/16, 1), maxConnections))
}

// clients keeps a place free for the next scraper. At the limit, it closes the connection that
// has kept us waiting longest, whether for a request or for room to send the answer.
// Timeouts alone would make the scraper wait for one of them: see BenchmarkStalledClients.
type clients struct {
	limit int

	mu    sync.Mutex
	conns map[net.Conn]client
	retry *time.Timer
}

type client struct {
	state   http.ConnState
	since   time.Time
	serving bool // it is the client that waits for us
}

func newClients(limit int) *clients { return &clients{limit: limit, conns: map[net.Conn]client{}} }

// track is the server's ConnState.
func (c *clients) track(conn net.Conn, state http.ConnState) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if state == http.StateClosed {
		delete(c.conns, conn)
	} else {
		c.conns[conn] = client{state: state, since: time.Now()}
	}
	// After a close too, since another may have had the place already.
	c.makeRoom()
}

type connKey struct{}

// withConn is the server's ConnContext.
func withConn(ctx context.Context, conn net.Conn) context.Context {
	return context.WithValue(ctx, connKey{}, conn)
}

// whileServing spares a request's connection for as long as work runs.
func (c *clients) whileServing(request context.Context, work func()) {
	conn, _ := request.Value(connKey{}).(net.Conn)
	c.mu.Lock()
	c.conns[conn] = client{state: http.StateActive, serving: true}
	c.mu.Unlock()
	defer c.track(conn, http.StateActive)
	work()
}

// makeRoom is called with the lock held.
func (c *clients) makeRoom() {
	if len(c.conns) < c.limit {
		return
	}
	var oldest net.Conn
	for conn, cl := range c.conns {
		if !cl.serving && (oldest == nil || cl.since.Before(c.conns[oldest].since)) {
			oldest = conn
		}
	}
	if oldest == nil {
		return
	}
	left := grace - time.Since(c.conns[oldest].since)
	switch {
	case left <= 0:
		closeNow(oldest)
	case c.retry == nil:
		c.retry = time.AfterFunc(left, func() {
			c.mu.Lock()
			defer c.mu.Unlock()
			c.retry = nil
			c.makeRoom()
		})
	}
}

// closeSilent closes the connections that have sent no request, which a shutdown would wait for.
func (c *clients) closeSilent() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for conn, cl := range c.conns {
		if cl.state == http.StateNew {
			closeNow(conn)
		}
	}
}

// closeNow goes beneath TLS, whose own Close can block.
func closeNow(conn net.Conn) {
	secure, ok := conn.(*tls.Conn)
	if ok {
		conn = secure.NetConn()
	}
	conn.Close()
}
