package prometheus

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rdmastat/rdmastat/pkg/metric"
)

const request = "GET /metrics HTTP/1.1\r\nHost: x\r\n\r\n"

func dial(t *testing.T, o *output, send string) net.Conn {
	conn, err := net.Dial("tcp", o.server.Addr().String())
	require.NoError(t, err)
	t.Cleanup(func() { conn.Close() })
	fmt.Fprint(conn, send)
	return conn
}

// impatient gives up before any of the server's timeouts would free a place.
var impatient = &http.Client{Timeout: readTimeout * 9 / 10, Transport: &http.Transport{DisableKeepAlives: true}}

func TestIdleConnectionsGiveWayToAScraper(t *testing.T) {
	for name, send := range map[string]string{"silent": "", "half a request": "GET /", "kept alive": request} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			o, _ := open(t, Config{})
			require.NoError(t, o.Write(metric.Batch{}))
			for range connectionLimit() + 6 {
				dial(t, o, send)
			}
			status, _ := get(t, impatient, o, "/metrics", nil)
			assert.Equal(t, http.StatusOK, status)
		})
	}
}

func TestScrapersThatDoNotReadHoldUpNoOther(t *testing.T) {
	t.Parallel()
	o, _ := open(t, Config{})
	// The page is larger than the kernel's buffers for a socket.
	var batch metric.Batch
	for i := range 60 {
		tags := []metric.Tag{{Key: "t", Value: strconv.Itoa(i) + strings.Repeat("x", 100<<10)}}
		batch.Points = append(batch.Points, metric.Point{Name: "m", Tags: tags, Fields: []metric.Field{metric.Int("n", 1)}})
	}
	require.NoError(t, o.Write(batch))
	for range 8 {
		_, err := io.ReadFull(dial(t, o, request), make([]byte, 1))
		require.NoError(t, err)
	}
	status, page := get(t, http.DefaultClient, o, "/metrics", nil)
	assert.Equal(t, http.StatusOK, status)
	assert.Equal(t, 60, strings.Count(page, "m_n{"))
}
