// Package influxdb writes line protocol to InfluxDB, over its 1.x, 2.x or 3 API.
package influxdb

import (
	"bytes"
	"compress/gzip"
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"math/rand/v2"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/rdmastat/rdmastat/plugins/outputs"
)

type sender struct {
	api
	servers []*url.URL
	client  *http.Client
	header  http.Header
	log     *slog.Logger

	compress bool
	gzip     *gzip.Writer // made on first use, as it is large
	redactor redactor
	current  int // the server that answered last
}

// newSender reports the errors of the shared keys together with apiErr, those of the version's own.
func newSender(a api, cfg httpConfig, apiErr error, log *slog.Logger) (outputs.Sender, error) {
	s := &sender{api: a, log: log}
	var urlsErr, encodingErr, headersErr, clientErr error
	s.servers, urlsErr = cfg.servers()
	s.compress, encodingErr = cfg.compress()
	s.header, headersErr = cfg.header()
	s.client, clientErr = cfg.client(log)
	if err := errors.Join(apiErr, urlsErr, encodingErr, headersErr, clientErr); err != nil {
		return nil, err
	}
	for _, server := range s.servers {
		s.redactor.addURL(server)
	}
	for _, value := range cfg.HTTPHeaders {
		s.redactor.addPossibleSecret(value)
	}
	if s.header.Get("Authorization") == "" {
		s.authorize()
	}
	// Hosts spread themselves over the servers.
	s.current = rand.IntN(len(s.servers))
	return s, nil
}

func (s *sender) authorize() {
	switch {
	case s.tokenScheme != "" && s.secret.value != "":
		s.header.Set("Authorization", s.tokenScheme+" "+s.secret.value)
		s.redactor.add(s.secret.value)
	case s.username != "" || s.secret.value != "":
		s.header.Set("Authorization", "Basic "+basicAuth(s.username, s.secret.value))
		s.redactor.addLogin(s.username, s.secret.value)
	}
}

// Send writes to one server, and turns to the next only when that one fails.
func (s *sender) Send(ctx context.Context, lines []byte) error {
	body, err := s.encode(lines)
	if err != nil {
		return err
	}
	all := outputs.UnavailableError{Misconfigured: true}
	errs := make([]error, len(s.servers))
	for range s.servers {
		err := s.write(ctx, s.servers[s.current], body)
		refusal, refused := errors.AsType[*outputs.RefusedError](err)
		if refused && refusal.Lost == 0 {
			// The fault may be this server's own, so the next one gets the next write.
			s.current = (s.current + 1) % len(s.servers)
		}
		failure, ok := errors.AsType[*outputs.UnavailableError](err)
		if !ok {
			return err
		}
		errs[s.current] = failure.Err
		all.RetryAfter = max(all.RetryAfter, failure.RetryAfter)
		all.Misconfigured = all.Misconfigured && failure.Misconfigured
		s.current = (s.current + 1) % len(s.servers)
	}
	all.Err = errors.Join(errs...)
	return &all
}

// payload is line protocol, and the body that carries it.
type payload struct{ lines, body []byte }

// encode makes a copy, since the transport may read a body after the server has answered.
func (s *sender) encode(lines []byte) (payload, error) {
	if !s.compress {
		return payload{lines, bytes.Clone(lines)}, nil
	}
	if s.gzip == nil {
		s.gzip = gzip.NewWriter(nil)
	}
	var body bytes.Buffer
	s.gzip.Reset(&body)
	if _, err := s.gzip.Write(lines); err != nil {
		return payload{}, err
	}
	err := s.gzip.Close()
	return payload{lines, body.Bytes()}, err
}

func (s *sender) write(ctx context.Context, server *url.URL, body payload) error {
	r, err := s.postLines(ctx, server, body)
	if err == nil && r.denied() && s.secret.refresh() {
		s.authorize()
		r, err = s.postLines(ctx, server, body)
	}
	if err == nil && r.lacksDatabase() && s.create != "" {
		if err := s.createDatabase(ctx, server); err != nil {
			return err
		}
		r, err = s.postLines(ctx, server, body)
	}
	if err != nil {
		return err
	}
	return s.classify(server, r, body.lines)
}

func (s *sender) createDatabase(ctx context.Context, server *url.URL) error {
	name := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`).Replace(s.create)
	form := url.Values{"q": {`CREATE DATABASE "` + name + `"`}}
	body := payload{body: []byte(form.Encode())}
	r, err := s.post(ctx, server.JoinPath("query"), body, "application/x-www-form-urlencoded", false)
	if err != nil {
		return err
	}
	if r.status != http.StatusOK || r.explained {
		return &outputs.UnavailableError{
			Err: fmt.Errorf("database %q is missing and could not be created: %s; create it on the server",
				s.create, s.describe(server, r)),
			RetryAfter:    r.retryAfter,
			Misconfigured: !r.transient(),
		}
	}
	s.log.Info(fmt.Sprintf("created database %q on %s", s.create, display(server)))
	return nil
}

// trialWrite has no point. It is not empty, since InfluxDB 3 creates a missing database even for an
// empty write. That server refuses what is not UTF-8 before it looks for the database, and to the
// others this is a comment.
const trialWrite = "#\xff\n"

// Check sends every server a trial write, which tries the login and, but on InfluxDB 3, the destination.
func (s *sender) Check(ctx context.Context) error {
	body, err := s.encode([]byte(trialWrite))
	if err != nil {
		return err
	}
	var errs []error
	for _, server := range s.servers {
		r, err := s.postLines(ctx, server, body)
		if err == nil && !r.refusedAsEmpty() && !r.refusedAsNotText() && (!r.lacksDatabase() || s.create == "") {
			err = s.classify(server, r, nil)
		}
		// The log goes without this remedy, since there the cause is mostly an outage.
		if _, ok := errors.AsType[dialError](err); ok {
			err = &outputs.RemedyError{
				Err:    err,
				Remedy: "check the address, that the server runs, and any firewall or proxy on the way",
			}
		}
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}

func (s *sender) Close() { s.client.CloseIdleConnections() }

func (s *sender) postLines(ctx context.Context, server *url.URL, body payload) (reply, error) {
	target := server.JoinPath(s.writePath)
	query := target.Query()
	maps.Copy(query, s.query)
	target.RawQuery = query.Encode()
	return s.post(ctx, target, body, "text/plain; charset=utf-8", s.compress)
}

func (s *sender) post(
	ctx context.Context, target *url.URL, p payload, contentType string, gzipped bool,
) (reply, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, target.String(), bytes.NewReader(p.body))
	if err != nil {
		return reply{}, s.unreachable(target, err)
	}
	req.Header = s.header.Clone()
	req.Host = s.header.Get("Host")
	req.Header.Set("Content-Type", contentType)
	if gzipped {
		req.Header.Set("Content-Encoding", "gzip")
	}
	// A key without a value is not sent. It lets the transport repeat the request at once
	// when the server has just closed the idle connection.
	req.Header["Idempotency-Key"] = nil

	proxy, _ := s.client.Transport.(*http.Transport).Proxy(req)
	if proxy != nil {
		s.redactor.addURL(proxy)
	}
	resp, err := s.client.Do(req)
	if err != nil {
		return reply{}, s.unreachable(target, err)
	}
	defer resp.Body.Close()
	return readReply(resp, p.lines, time.Now()), nil
}

// unreachable does not wrap err, which quotes the whole URL.
func (s *sender) unreachable(target *url.URL, err error) error {
	if outer, ok := errors.AsType[*url.Error](err); ok {
		err = outer.Err
	}
	failure := fmt.Errorf("%s: %s", display(target), s.redactor.redact(err.Error()))
	_, unknownAuthority := errors.AsType[x509.UnknownAuthorityError](err)
	_, wrongName := errors.AsType[x509.HostnameError](err)
	switch {
	case unknownAuthority:
		failure = &outputs.RemedyError{
			Err:    failure,
			Remedy: "set tls_ca to the certificate of the authority that signed the server's",
		}
	case wrongName:
		failure = &outputs.RemedyError{
			Err:    failure,
			Remedy: "put a name from the server's certificate in urls or in tls_server_name",
		}
	case dialFailed(err):
		failure = dialError{failure}
	case os.IsTimeout(err):
		failure = timeoutError{failure}
	}
	return &outputs.UnavailableError{Err: failure}
}

// timeoutError says that the server was reached but took too long, so a smaller write may do.
type timeoutError struct{ error }

func (timeoutError) Timeout() bool { return true }

// dialError says that no connection was made, to the server or to its proxy.
type dialError struct{ error }

func dialFailed(err error) bool {
	op, ok := errors.AsType[*net.OpError](err)
	return ok && (op.Op == "dial" || dialFailed(op.Err))
}
