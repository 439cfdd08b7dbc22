package prometheus

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"golang.org/x/net/netutil"
)

// Limits that keep clients from taking the descriptors and memory that polls need.
const (
	maxConnections = 64
	maxHeaderBytes = 16 << 10
	readTimeout    = 10 * time.Second
	writeTimeout   = time.Minute
	idleTimeout    = 2 * time.Minute
)

// server is a port with its connections. It outlasts a reload, which only replaces its output.
type server struct {
	net.Listener
	output  atomic.Pointer[output]
	clients *clients
	http    *http.Server
	stopped chan struct{}
}

func listen(o *output) (*server, error) {
	listener, err := net.Listen("tcp", o.cfg.Listen)
	if err != nil {
		return nil, err
	}
	s := &server{clients: newClients(connectionLimit()), stopped: make(chan struct{})}
	s.Listener = netutil.LimitListener(listener, s.clients.limit)
	s.output.Store(o)
	s.http = &http.Server{
		Handler:        s,
		ConnState:      s.clients.track,
		ConnContext:    withConn,
		ReadTimeout:    readTimeout,
		WriteTimeout:   writeTimeout,
		IdleTimeout:    idleTimeout,
		MaxHeaderBytes: maxHeaderBytes,
		// Every port scan is a failed handshake.
		ErrorLog: slog.NewLogLogger(o.log.Handler(), slog.LevelDebug),
	}
	s.http.RegisterOnShutdown(s.clients.closeSilent)
	go func() {
		defer close(s.stopped)
		if err := s.http.Serve(s); !errors.Is(err, http.ErrServerClosed) {
			s.output.Load().log.Error(fmt.Sprintf("no longer serving metrics: %v", err))
		}
	}()
	return s, nil
}

// Accept speaks TLS if the output in force asks for it.
func (s *server) Accept() (net.Conn, error) {
	conn, err := s.Listener.Accept()
	if secure := s.output.Load().tls; err == nil && secure != nil {
		conn = tls.Server(conn, secure)
	}
	return conn, err
}

func (s *server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	o := s.output.Load()
	if o.tls != nil && r.TLS == nil {
		panic(http.ErrAbortHandler) // closes a connection from before a reload turned TLS on
	}
	o.serve(w, r, s.clients)
}

func (s *server) stop(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	if s.http.Shutdown(ctx) != nil {
		s.http.Close()
	}
	<-s.stopped
}
