package servers

import (
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"unicode/utf8"

	"github.com/influxdata/line-protocol/v2/lineprotocol"
)

// InfluxDB3StandIn imitates the three write paths of InfluxDB 3 Core, of which Debian has no
// package. Its statuses and words follow the source of 3.10. Unlike the server, it stores at once.
type InfluxDB3StandIn struct {
	URL string

	mu       sync.Mutex
	stopping bool
	created  bool
	columns  map[string]map[string]bool
	stored   strings.Builder
}

type lineError struct {
	Line    string `json:"original_line"`
	Number  int    `json:"line_number"`
	Message string `json:"error_message"`
}

// StartInfluxDB3StandIn starts one that takes any database and token.
func StartInfluxDB3StandIn(t testing.TB) *InfluxDB3StandIn {
	db := &InfluxDB3StandIn{columns: map[string]map[string]bool{}}
	mux := http.NewServeMux()
	for _, path := range []string{"/write", "/api/v2/write", "/api/v3/write_lp"} {
		mux.HandleFunc("POST "+path, db.write)
	}
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	db.URL = server.URL
	return db
}

// SetStopping has it answer as while it shuts down, when its log takes no more writes.
func (db *InfluxDB3StandIn) SetStopping(stopping bool) {
	db.mu.Lock()
	defer db.mu.Unlock()
	db.stopping = stopping
}

// HasDatabase reports whether a write has created its database, which an empty one does too.
func (db *InfluxDB3StandIn) HasDatabase() bool {
	db.mu.Lock()
	defer db.mu.Unlock()
	return db.created
}

// Lines returns all that it has stored.
func (db *InfluxDB3StandIn) Lines() string {
	db.mu.Lock()
	defer db.mu.Unlock()
	return db.stored.String()
}

func (db *InfluxDB3StandIn) write(w http.ResponseWriter, r *http.Request) {
	body, err := gunzip(r.Body)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	db.mu.Lock()
	defer db.mu.Unlock()
	v2, partial := r.URL.Path == "/api/v2/write", r.URL.Path == "/api/v3/write_lp"
	fail := func(status int, cause string) {
		if v2 {
			message := "write buffer error: " + cause
			answer(w, http.StatusBadRequest, map[string]any{"code": "invalid", "message": message})
		} else {
			http.Error(w, cause, status)
		}
	}
	if !utf8.ValidString(body) {
		fail(http.StatusBadRequest, "body content is not valid utf8: invalid utf-8 sequence")
		return
	}
	db.created = true
	good, bad, columns := db.validate(body)
	switch {
	case body == "":
		fail(http.StatusBadRequest, "incoming write was empty")
	case len(bad) > 0 && v2:
		fail(http.StatusBadRequest, "line protocol parse failed: "+bad[0].Message)
	case len(bad) > 0 && !partial:
		answer(w, http.StatusBadRequest, map[string]any{"error": "line protocol parsing error", "data": bad[0]})
	case db.stopping && good != "":
		fail(http.StatusInternalServerError, "error from wal: wal is shutdown and not accepting writes")
	default:
		db.columns = columns
		db.stored.WriteString(good)
		if len(bad) == 0 {
			w.WriteHeader(http.StatusNoContent)
			return
		}
		const message = "partial write of line protocol occurred"
		answer(w, http.StatusUnprocessableEntity, map[string]any{"error": message, "data": bad})
	}
}

// validate also returns the tables' columns as they would be with the good lines.
func (db *InfluxDB3StandIn) validate(body string) (good string, bad []lineError, columns map[string]map[string]bool) {
	const limit = 500
	message := fmt.Sprintf("Update to schema would exceed number of columns per table limit of %d columns", limit)
	var kept strings.Builder
	columns = maps.Clone(db.columns)
	number := 0
	for line := range strings.Lines(body) {
		number++
		name, table := columnsOf(line)
		maps.Copy(table, columns[name])
		if len(table) > limit {
			bad = append(bad, lineError{strings.TrimSpace(line), number, message})
			continue
		}
		columns[name] = table
		kept.WriteString(line)
	}
	return kept.String(), bad, columns
}

func columnsOf(line string) (table string, columns map[string]bool) {
	decoder := lineprotocol.NewDecoderWithBytes([]byte(line))
	decoder.Next()
	name, _ := decoder.Measurement()
	table, columns = string(name), map[string]bool{"time": true}
	for key, _, _ := decoder.NextTag(); key != nil; key, _, _ = decoder.NextTag() {
		columns[string(key)] = true
	}
	for key, _, _ := decoder.NextField(); key != nil; key, _, _ = decoder.NextField() {
		columns[string(key)] = true
	}
	return table, columns
}

func gunzip(r io.Reader) (string, error) {
	plain, err := gzip.NewReader(r)
	if err != nil {
		return "", err
	}
	data, err := io.ReadAll(plain)
	return string(data), err
}

func answer(w http.ResponseWriter, status int, object map[string]any) {
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(object) // the client may have gone
}
