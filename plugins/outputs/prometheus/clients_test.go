package prometheus

import (
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/net/netutil"

	"github.com/rdmastat/rdmastat/pkg/metric"
)

const request = "GET /metrics HTTP/1.1\r\nHost: x\r\n\r\n"

func dial(t testing.TB, server net.Addr, send string) net.Conn {
	conn, err := net.Dial("tcp", server.String())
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
			o, _ := open(t, config{})
			require.NoError(t, o.Write(metric.Batch{}))
			for range connectionLimit() + 6 {
				dial(t, o.server.Addr(), send)
			}
			status, _ := get(t, impatient, o, "/metrics", nil)
			assert.Equal(t, http.StatusOK, status)
		})
	}
}

// largePoll makes a page that is larger than the kernel's buffers for a socket.
func largePoll() metric.Batch {
	var batch metric.Batch
	for i := range 60 {
		tags := []metric.Tag{{Key: "t", Value: strconv.Itoa(i) + strings.Repeat("x", 100<<10)}}
		batch.Points = append(batch.Points, metric.Point{Name: "m", Tags: tags, Fields: []metric.Field{metric.Int("n", 1)}})
	}
	return batch
}

func TestScrapersThatDoNotReadHoldUpNoOther(t *testing.T) {
	t.Parallel()
	o, _ := open(t, config{})
	require.NoError(t, o.Write(largePoll()))
	for range 8 {
		_, err := io.ReadFull(dial(t, o.server.Addr(), request), make([]byte, 1))
		require.NoError(t, err)
	}
	status, page := get(t, http.DefaultClient, o, "/metrics", nil)
	assert.Equal(t, http.StatusOK, status)
	assert.Equal(t, 60, strings.Count(page, "m_n{"))
}

// BenchmarkStalledClients times a scrape while stalled clients hold every connection. It is the
// reason for [clients]: a server that has only timeouts makes the scraper wait for one of them.
func BenchmarkStalledClients(b *testing.B) {
	for _, stalled := range []struct{ name, send string }{{"silent", ""}, {"not reading", request}} {
		for _, server := range []struct {
			name  string
			start func(*testing.B, *output) net.Addr
		}{{"eviction", startWithEviction}, {"timeouts", startWithTimeouts}} {
			b.Run(stalled.name+"/"+server.name, func(b *testing.B) {
				for b.Loop() {
					b.StopTimer()
					o, _ := create(b, config{})
					require.NoError(b, o.Write(largePoll()))
					address := server.start(b, o)
					for range connectionLimit() + 6 {
						dial(b, address, stalled.send)
					}
					b.StartTimer()
					response, err := http.Get("http://" + address.String() + "/metrics")
					require.NoError(b, err)
					_, err = io.Copy(io.Discard, response.Body)
					require.NoError(b, errors.Join(err, response.Body.Close()))
					require.Equal(b, http.StatusOK, response.StatusCode)
				}
			})
		}
	}
}

func startWithEviction(b *testing.B, o *output) net.Addr {
	require.NoError(b, o.Open())
	b.Cleanup(func() { assert.NoError(b, o.Close(b.Context())) })
	return o.server.Addr()
}

// startWithTimeouts starts the best plain server that we could ship. It keeps no idle connection,
// and gives a page only Prometheus's default scrape_timeout. Its limit on requests is that on
// connections, since fewer stalled clients would fill a lower one.
func startWithTimeouts(b *testing.B, o *output) net.Addr {
	neverFull := newClients(math.MaxInt)
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		o.serve(w, r, neverFull)
	}))
	server.Listener = netutil.LimitListener(server.Listener, connectionLimit())
	server.Config.ReadTimeout, server.Config.WriteTimeout = 2*time.Second, 10*time.Second
	server.Config.SetKeepAlivesEnabled(false)
	server.Start()
	b.Cleanup(server.Close)
	return server.Listener.Addr()
}
