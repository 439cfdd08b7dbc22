package influxdb

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/rdmastat/rdmastat/plugins/outputs"
)

// classify decides what becomes of the lines. In doubt they are kept.
func (s *sender) classify(server *url.URL, r reply, lines []byte) error {
	if r.stored() {
		return nil
	}
	reason := s.describe(server, r)
	var fix string
	switch {
	case r.status == http.StatusRequestEntityTooLarge:
		return &outputs.RefusedError{Reason: reason, TooLarge: true}
	case r.refused() && strings.Contains(r.message, "new database would exceed limit"):
		fix = "name a database that exists, or delete one on the server"
	case r.refused() && r.ownFault():
		return &outputs.UnavailableError{Err: errors.New(reason), RetryAfter: r.retryAfter}
	case r.refused():
		if r.pastColumnLimit() {
			reason += "; " + columnRemedy(r.measurementsAtFault(lines))
		}
		return &outputs.RefusedError{Reason: reason, Lost: r.lost(countLines(lines)), Schema: r.againstSchema()}
	case r.denied():
		fix = s.withVersion(r, s.fixLogin)
	case r.status == http.StatusNotFound || strings.Contains(r.message, "retention policy not found"): // a 500 on 1.x
		fix = s.withVersion(r, s.fixTarget)
	case r.timedOut():
		return &outputs.UnavailableError{Err: timeoutError{errors.New(reason)}, RetryAfter: r.retryAfter}
	case r.transient():
		return &outputs.UnavailableError{Err: errors.New(reason), RetryAfter: r.retryAfter}
	case r.status == http.StatusProxyAuthRequired:
		fix = "check the user and password in http_proxy"
	case r.status/100 == 3 && r.location != nil:
		location := s.redactor.redact(display(r.location))
		fix = fmt.Sprintf("the redirect to %s is not followed; put the final address in urls", location)
	default:
		fix = s.withVersion(r, "check that urls names an InfluxDB server")
	}
	return &outputs.UnavailableError{
		Err:           &outputs.RemedyError{Err: errors.New(reason), Remedy: fix},
		RetryAfter:    r.retryAfter,
		Misconfigured: true,
	}
}

// describe gives an answer as one short line without credentials.
func (s *sender) describe(server *url.URL, r reply) string {
	text := fmt.Sprintf("%s answered %d %s", display(server), r.status, http.StatusText(r.status))
	message := strings.Join(strings.Fields(s.redactor.redact(r.message)), " ")
	if len(message) > maxReasonSize {
		message = message[:maxReasonSize] + "..."
	}
	if message == "" {
		return text
	}
	return text + ": " + message
}
