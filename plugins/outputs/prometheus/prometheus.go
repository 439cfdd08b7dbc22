// Package prometheus serves the latest poll for Prometheus to scrape. A scrape reads only
// memory, so no number of scrapers adds to the load on the hardware.
package prometheus

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"sync/atomic"
	"time"

	"golang.org/x/net/netutil"

	"github.com/rdmastat/rdmastat/pkg/metric"
	"github.com/rdmastat/rdmastat/plugins/outputs"
)

// Limits that keep clients from taking the descriptors and memory that polls need.
const (
	maxConnections = 64
	maxHeaderBytes = 16 << 10
	readTimeout    = 10 * time.Second
	writeTimeout   = time.Minute
	idleTimeout    = 2 * time.Minute
)

type output struct {
	cfg Config
	tls *tls.Config // nil for plain HTTP
	log *slog.Logger

	latest atomic.Pointer[poll] // nil before the first poll

	server  *http.Server // nil unless open
	address net.Addr
	stopped chan struct{}
}

// New checks the configuration and reads the certificate. It does not listen yet.
func New(cfg Config, log *slog.Logger) (outputs.Output, error) {
	tlsConfig, tlsErr := cfg.loadTLS(log)
	if err := errors.Join(cfg.check(), tlsErr); err != nil {
		return nil, err
	}
	return &output{cfg: cfg, tls: tlsConfig, log: log}, nil
}

func (o *output) Open() error {
	listener, err := net.Listen("tcp", o.cfg.Listen)
	if err != nil {
		return err
	}
	clients := newClients(connectionLimit())
	listener = netutil.LimitListener(listener, clients.limit)
	if o.tls != nil {
		listener = tls.NewListener(listener, o.tls)
	}
	server := &http.Server{
		Handler:        o.handler(clients),
		ConnState:      clients.track,
		ConnContext:    withConn,
		ReadTimeout:    readTimeout,
		WriteTimeout:   writeTimeout,
		IdleTimeout:    idleTimeout,
		MaxHeaderBytes: maxHeaderBytes,
		// Every port scan is a failed handshake.
		ErrorLog: slog.NewLogLogger(o.log.Handler(), slog.LevelDebug),
	}
	server.RegisterOnShutdown(clients.closeSilent)
	stopped := make(chan struct{})
	o.server, o.address, o.stopped = server, listener.Addr(), stopped
	go func() {
		defer close(stopped)
		err := server.Serve(listener)
		if !errors.Is(err, http.ErrServerClosed) {
			o.log.Error(fmt.Sprintf("no longer serving metrics: %v", err))
		}
	}()
	o.log.Info("serving metrics on " + o.url(o.address.String(), o.cfg.Path))
	return nil
}

func (o *output) Write(batch metric.Batch) error {
	o.latest.Store(&poll{batch: batch})
	return nil
}

// Close cuts off the scrapes that outlast ctx, which loses nothing: the next one gets it all.
func (o *output) Close(ctx context.Context) error {
	if o.server == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	if o.server.Shutdown(ctx) != nil {
		o.server.Close()
	}
	<-o.stopped
	o.server = nil
	return nil
}

// url respells the address, since listen takes brackets round any host, and a URL only round IPv6.
func (o *output) url(address, path string) string {
	host, port, _ := net.SplitHostPort(address) // it has been checked
	u := url.URL{Scheme: "http", Host: net.JoinHostPort(host, port), Path: path}
	if o.tls != nil {
		u.Scheme = "https"
	}
	return u.String()
}
