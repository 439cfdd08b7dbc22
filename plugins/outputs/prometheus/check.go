package prometheus

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"syscall"

	"github.com/rdmastat/rdmastat/plugins/outputs"
)

// Check passes if the address is free, or if it is rdmastat that listens there.
func (o *output) Check(ctx context.Context) error {
	listener, err := net.Listen("tcp", o.cfg.Listen)
	switch {
	case err == nil:
		return listener.Close()
	case !errors.Is(err, syscall.EADDRINUSE):
		return err
	case o.servedByUs(ctx):
		return nil
	default:
		return &outputs.RemedyError{
			Err:    fmt.Errorf("%w, and what listens there does not answer as rdmastat would", err),
			Remedy: "stop it or change listen",
		}
	}
}

// servedByUs sends no credentials, since it does not know yet who will get the request.
func (o *output) servedByUs(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodHead, o.url(o.cfg.Listen, "/"), nil)
	if err != nil {
		return false
	}
	transport := &http.Transport{
		// The certificate names the host as scrapers know it, not the address that it listens on.
		TLSClientConfig:   &tls.Config{InsecureSkipVerify: true},
		DisableKeepAlives: true,
	}
	response, err := transport.RoundTrip(request)
	if err != nil {
		return false
	}
	defer response.Body.Close()
	return response.Header.Get("Server") == serverName
}
