package influxdb

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/rdmastat/rdmastat/plugins/outputs"
)

const (
	maxReplySize  = 64 << 10 // what is read of an answer
	maxReasonSize = 1 << 10  // what is logged of it
	maxRetryAfter = 10 * time.Minute
)

// reply is a server's answer.
type reply struct {
	status     int
	message    string
	explained  bool // the message comes from one of InfluxDB's error objects
	webPage    bool
	location   *url.URL
	retryAfter time.Duration
}

func readReply(resp *http.Response, now time.Time) reply {
	// The status decides, even if the body breaks off.
	body, _ := io.ReadAll(io.LimitReader(resp.Body, maxReplySize))
	r := reply{
		status:     resp.StatusCode,
		webPage:    len(body) > 0 && strings.HasPrefix(resp.Header.Get("Content-Type"), "text/html"),
		retryAfter: parseRetryAfter(resp.Header.Get("Retry-After"), now),
	}
	r.location, _ = resp.Location()
	r.message, r.explained = parseMessage(body)
	return r
}

func parseMessage(body []byte) (message string, explained bool) {
	var object struct {
		Error   string          // 1.x and 3
		Message string          // 2.x
		Data    json.RawMessage // 3: the lines at fault
		Results []struct{ Error string }
	}
	if json.Unmarshal(body, &object) == nil {
		message = cmp.Or(object.Message, object.Error)
		for _, result := range object.Results {
			message = cmp.Or(message, result.Error)
		}
	}
	if message == "" {
		return string(body), false
	}
	if len(object.Data) > 0 && string(object.Data) != "null" {
		message += " " + string(object.Data)
	}
	return message, true
}

func parseRetryAfter(value string, now time.Time) time.Duration {
	seconds, err := strconv.ParseUint(value, 10, 32)
	if err == nil || errors.Is(err, strconv.ErrRange) {
		return min(time.Duration(seconds)*time.Second, maxRetryAfter)
	}
	at, err := http.ParseTime(value)
	if err == nil {
		return min(max(at.Sub(now), 0), maxRetryAfter)
	}
	return 0
}

func (r reply) denied() bool {
	return r.status == http.StatusUnauthorized || r.status == http.StatusForbidden
}

func (r reply) transient() bool {
	return r.status >= 500 || r.status == http.StatusTooManyRequests || r.status == http.StatusRequestTimeout
}

func (r reply) lacksDatabase() bool {
	return r.status == http.StatusNotFound && strings.Contains(r.message, "database not found")
}

// refusedAsEmpty reports whether all that the server holds against a write is that it is empty.
func (r reply) refusedAsEmpty() bool {
	return r.status == http.StatusBadRequest &&
		(strings.Contains(r.message, "requires points") || strings.Contains(r.message, "write was empty"))
}

// lost returns N from "partial write: ... dropped=N", with which 1.x and 2.x say that they
// stored the other lines. Between the two the message can quote our own text.
func (r reply) lost() int {
	const marker = " dropped="
	at := strings.LastIndex(r.message, marker)
	before, _, partial := strings.Cut(r.message, "partial write")
	if !r.explained || at < 0 || !partial || strings.ContainsAny(before, `'"`) {
		return 0
	}
	digits, _, _ := strings.Cut(r.message[at+len(marker):], " ")
	n, _ := strconv.Atoi(digits)
	return n
}

// classify decides what becomes of the lines. In doubt they are kept.
func (s *sender) classify(server *url.URL, r reply) error {
	// InfluxDB says nothing when it stores, so a success with a body is some other server's.
	if r.status/100 == 2 && strings.TrimSpace(r.message) == "" {
		return nil
	}
	reason := s.describe(server, r)
	var fix string
	switch {
	case r.status == http.StatusRequestEntityTooLarge:
		return &outputs.RefusedError{Reason: reason, TooLarge: true}
	case (r.status == http.StatusBadRequest || r.status == http.StatusUnprocessableEntity) && !r.webPage:
		return &outputs.RefusedError{Reason: reason, Lost: r.lost()}
	case r.denied():
		fix = s.fixLogin
	case r.status == http.StatusNotFound || strings.Contains(r.message, "retention policy not found"): // a 500 on 1.x
		fix = s.fixTarget
	case r.transient():
		return &outputs.UnavailableError{Err: errors.New(reason), RetryAfter: r.retryAfter}
	case r.status == http.StatusProxyAuthRequired:
		fix = "check the user and password in http_proxy"
	case r.status/100 == 3 && r.location != nil:
		location := s.redactor.redact(display(r.location))
		fix = fmt.Sprintf("the redirect to %s is not followed; put the final address in urls", location)
	default:
		fix = "check that urls names an InfluxDB server"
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
