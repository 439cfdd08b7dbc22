package influxdb

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	maxReplySize   = 64 << 10 // what is read of an answer, besides the lines that it may quote
	maxReasonSize  = 1 << 10  // what is logged of it
	maxLineReasons = 4
	maxRetryAfter  = 10 * time.Minute
)

// reply is a server's answer.
type reply struct {
	status     int
	message    string
	explained  bool // the message comes from one of InfluxDB's error objects
	badLines   []badLine
	webPage    bool
	version    string // the server's, as its header has it
	location   *url.URL
	retryAfter time.Duration
}

// badLine is InfluxDB 3's word on one line.
type badLine struct {
	Number  int    `json:"line_number"` // from 1
	Message string `json:"error_message"`
}

// readReply reads the answer to a write of the given lines.
func readReply(resp *http.Response, lines []byte, now time.Time) reply {
	// InfluxDB 3 may quote every line, each with its reason.
	limit := maxReplySize + 2*len(lines) + 256*countLines(lines)
	// The status decides, even if the body breaks off.
	body, _ := io.ReadAll(io.LimitReader(resp.Body, int64(limit)))
	r := reply{
		status:     resp.StatusCode,
		webPage:    len(body) > 0 && strings.HasPrefix(resp.Header.Get("Content-Type"), "text/html"),
		version:    resp.Header.Get("X-Influxdb-Version"),
		retryAfter: parseRetryAfter(resp.Header.Get("Retry-After"), now),
	}
	r.location, _ = resp.Location()
	r.parseBody(body)
	return r
}

func countLines(lines []byte) int { return bytes.Count(lines, []byte{'\n'}) }

func (r *reply) parseBody(body []byte) {
	var object struct {
		Error   string          // 1.x and 3
		Message string          // 2.x
		Data    json.RawMessage // 3: the line or lines at fault
		Results []struct{ Error string }
	}
	if json.Unmarshal(body, &object) == nil {
		r.message = cmp.Or(object.Message, object.Error)
		for _, result := range object.Results {
			r.message = cmp.Or(r.message, result.Error)
		}
	}
	r.explained = r.message != ""
	if !r.explained {
		r.message = string(body)
		return
	}
	var one badLine
	if json.Unmarshal(object.Data, &one) == nil && one.Message != "" {
		r.badLines = []badLine{one}
	} else if json.Unmarshal(object.Data, &r.badLines) != nil {
		r.badLines = nil
	}
	var reasons []string
	for _, bad := range r.badLines {
		if len(reasons) < maxLineReasons && !slices.Contains(reasons, bad.Message) {
			reasons = append(reasons, bad.Message)
		}
	}
	if len(reasons) > 0 {
		r.message += ": " + strings.Join(reasons, "; ")
	}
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

// timedOut reports whether the server, or a gateway before it, ran out of time.
func (r reply) timedOut() bool {
	return r.status == http.StatusRequestTimeout || r.status == http.StatusGatewayTimeout ||
		r.status == http.StatusInternalServerError && strings.HasSuffix(r.message, "timeout")
}

func (r reply) stored() bool {
	// InfluxDB Enterprise 1.x has the write, and has yet to copy it to another node.
	if r.status == http.StatusInternalServerError && r.explained {
		return strings.Contains(r.message, "hinted handoff queue not empty")
	}
	// InfluxDB says nothing when it stores, so a success with a body is some other server's.
	return r.status/100 == 2 && strings.TrimSpace(r.message) == ""
}

func (r reply) lacksDatabase() bool {
	return r.status == http.StatusNotFound && strings.Contains(r.message, "database not found")
}

// refusedAsEmpty reports whether all that the server holds against a write is that it is empty.
func (r reply) refusedAsEmpty() bool {
	return r.status == http.StatusBadRequest &&
		(strings.Contains(r.message, "requires points") || strings.Contains(r.message, "write was empty"))
}

// refusedAsNotText knows InfluxDB 3's answer to a trial write, whose status differs between releases.
func (r reply) refusedAsNotText() bool {
	return strings.Contains(r.message, "body content is not valid utf8")
}
