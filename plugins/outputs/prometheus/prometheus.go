// Package prometheus serves the latest poll for Prometheus to scrape. A scrape reads only
// memory, so no number of scrapers adds to the load on the hardware.
package prometheus

import (
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"net/url"
	"sync/atomic"

	"github.com/rdmastat/rdmastat/pkg/metric"
	"github.com/rdmastat/rdmastat/plugins/outputs"
)

type output struct {
	cfg config
	tls *tls.Config // nil for plain HTTP
	log *slog.Logger

	latest atomic.Pointer[poll] // nil before the first poll

	pages *renderer

	server *server // nil unless open
}

// newOutput checks the configuration and reads the certificate. It does not listen yet.
func newOutput(cfg config, log *slog.Logger) (outputs.Output, error) {
	tlsConfig, tlsErr := cfg.loadTLS(log)
	if err := errors.Join(cfg.check(), tlsErr); err != nil {
		return nil, err
	}
	return &output{cfg: cfg, tls: tlsConfig, log: log, pages: newRenderer(log)}, nil
}

func (o *output) Open() (err error) {
	o.server, err = listen(o)
	if err == nil {
		o.announce()
	}
	return err
}

// Address and TakeOver keep the port and its connections open through a reload.
func (o *output) Address() string { return o.cfg.Listen }

func (o *output) TakeOver(old outputs.Output) {
	from := old.(*output)
	o.server, from.server = from.server, nil
	o.server.output.Store(o)
	o.announce()
}

func (o *output) announce() {
	o.log.Info("serving metrics on " + o.url(o.server.Addr().String(), o.cfg.Path))
}

func (o *output) Write(batch metric.Batch) error {
	o.latest.Store(&poll{batch: batch})
	return nil
}

// Close cuts off the scrapes that outlast ctx, which loses nothing: the next one gets it all.
func (o *output) Close(ctx context.Context) error {
	if o.server != nil {
		o.server.stop(ctx)
		o.server = nil
	}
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
