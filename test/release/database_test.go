//go:build linux

package release

import (
	"compress/gzip"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
)

const (
	writeV1 = "/write"
	writeV2 = "/api/v2/write"
)

// database stands in for InfluxDB 1.x and 2.x, and keeps the very bytes that it is sent.
type database struct {
	url string

	mu      sync.Mutex
	written map[string]string // by path
}

func startDatabase(t *testing.T) *database {
	db := &database{written: map[string]string{}}
	server := httptest.NewServer(db)
	t.Cleanup(server.Close)
	db.url = server.URL
	return db
}

func (db *database) outputV1() string {
	return fmt.Sprintf("[[outputs.influxdb]]\nurls = [%q]\n", db.url)
}

// outputV2 has an alias that needs escaping in the name of its spool.
func (db *database) outputV2() string {
	return fmt.Sprintf("[[outputs.influxdb_v2]]\nalias = 'site a/b'\nurls = [%q]\nbucket = 'rdma'\n", db.url)
}

// take returns what was written to a path since the last call.
func (db *database) take(path string) string {
	db.mu.Lock()
	defer db.mu.Unlock()
	lines := db.written[path]
	delete(db.written, path)
	return lines
}

func (db *database) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.URL.Path == "/query" {
		fmt.Fprint(w, `{"results":[{}]}`)
		return
	}
	lines, err := readBody(r)
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	db.mu.Lock()
	defer db.mu.Unlock()
	db.written[r.URL.Path] += string(lines)
	w.WriteHeader(http.StatusNoContent)
}

func readBody(r *http.Request) ([]byte, error) {
	if r.Header.Get("Content-Encoding") != "gzip" {
		return io.ReadAll(r.Body)
	}
	body, err := gzip.NewReader(r.Body)
	if err != nil {
		return nil, err
	}
	return io.ReadAll(body)
}
