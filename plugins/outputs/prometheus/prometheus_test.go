package prometheus

import (
	"cmp"
	"crypto/x509"
	"encoding/pem"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rdmastat/rdmastat/pkg/metric"
)

type logBuffer struct {
	mu   sync.Mutex
	text strings.Builder
}

func (l *logBuffer) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(p)
}

func (l *logBuffer) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.String()
}

func create(t testing.TB, cfg config) (*output, *logBuffer) {
	t.Helper()
	cfg.Listen = cmp.Or(cfg.Listen, "127.0.0.1:0")
	if cfg.Path == "" {
		cfg.SetDefaults()
	}
	log := new(logBuffer)
	o, err := newOutput(cfg, slog.New(slog.NewTextHandler(log, nil)))
	require.NoError(t, err)
	return o.(*output), log
}

func open(t *testing.T, cfg config) (*output, *logBuffer) {
	t.Helper()
	o, log := create(t, cfg)
	require.NoError(t, o.Open())
	t.Cleanup(func() { assert.NoError(t, o.Close(t.Context())) })
	return o, log
}

func get(t *testing.T, client *http.Client, o *output, path string, user *url.Userinfo) (status int, body string) {
	t.Helper()
	address, err := url.Parse(o.url(o.server.Addr().String(), path))
	require.NoError(t, err)
	address.User = user
	response, err := client.Get(address.String())
	require.NoError(t, err)
	defer response.Body.Close()
	page, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	return response.StatusCode, string(page)
}

// withTLS borrows httptest's certificate, and returns a client that trusts it.
func withTLS(t *testing.T, cfg config) (config, *http.Client) {
	t.Helper()
	server := httptest.NewTLSServer(nil)
	defer server.Close()
	key, err := x509.MarshalPKCS8PrivateKey(server.TLS.Certificates[0].PrivateKey)
	require.NoError(t, err)
	save := func(kind string, der []byte) string {
		path := filepath.Join(t.TempDir(), "file.pem")
		require.NoError(t, os.WriteFile(path, pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}), 0o600))
		return path
	}
	cfg.TLSCert, cfg.TLSKey = save("CERTIFICATE", server.Certificate().Raw), save("PRIVATE KEY", key)
	return cfg, server.Client()
}

func TestNewRefuses(t *testing.T) {
	const listen, path = "127.0.0.1:0", "/metrics"
	for _, tt := range []struct {
		cfg  config
		want string
	}{
		{config{Path: path}, "listen: missing"},
		{config{Listen: "9879", Path: path}, "listen: not a host and a port"},
		{config{Listen: "127.0.0.1:", Path: path}, "listen: not a host and a port"},
		{config{Listen: "127.0.0.1:65536", Path: path}, "listen: not a host and a port"},
		{config{Listen: "http://me:secret@127.0.0.1:9879", Path: path}, "listen: not a host and a port"},
		{config{Listen: listen, Path: "metrics"}, `path: "metrics" must begin with a slash`},
		{config{Listen: listen, Path: "/metrics?x"}, `path: "/metrics?x"`},
		{config{Listen: listen, Path: path, BasicUsername: "me"}, "basic_password: empty"},
		{config{Listen: listen, Path: path, BasicPassword: "secret"}, "basic_username: empty"},
		{config{Listen: listen, Path: path, BasicUsername: "me:secret", BasicPassword: "x"}, "basic_username: basic authentication allows no colon"},
		{config{Listen: listen, Path: path, TLSCert: "a.pem"}, "tls_key: missing"},
		{config{Listen: listen, Path: path, TLSKey: "a.key"}, "tls_cert: missing"},
		{config{Listen: listen, Path: path, TLSCert: "a.pem", TLSKey: "a.key"}, "tls_cert: open a.pem"},
		{config{Listen: listen, Path: path, TLSCert: "/dev/zero", TLSKey: "a.key"}, "tls_cert: /dev/zero is larger than 4 MiB"},
		{config{Listen: listen, Path: path, TLSCert: os.DevNull, TLSKey: "-----BEGIN PRIVATE KEY-----\nsecret"}, "tls_key: give the name of a file"},
	} {
		t.Run(tt.want, func(t *testing.T) {
			_, err := newOutput(tt.cfg, slog.New(slog.DiscardHandler))
			require.Error(t, err)
			assert.True(t, strings.HasPrefix(err.Error(), tt.want), err.Error())
			assert.NotContains(t, err.Error(), "secret")
		})
	}
}

func TestPathAndFirstPoll(t *testing.T) {
	o, _ := open(t, config{Path: "/rdma"})
	status, _ := get(t, http.DefaultClient, o, "/rdma", nil)
	assert.Equal(t, http.StatusServiceUnavailable, status)

	require.NoError(t, o.Write(metric.Batch{}))
	status, _ = get(t, http.DefaultClient, o, "/rdma", nil)
	assert.Equal(t, http.StatusOK, status)
	status, page := get(t, http.DefaultClient, o, "/metrics", nil)
	assert.Equal(t, http.StatusNotFound, status)
	assert.Contains(t, page, "/rdma")
}

func TestTLSAndBasicAuth(t *testing.T) {
	cfg, client := withTLS(t, config{BasicUsername: "me", BasicPassword: "se:cret"})
	o, log := open(t, cfg)
	require.NoError(t, o.Write(metric.Batch{}))

	for _, user := range []*url.Userinfo{nil, url.User("me"), url.UserPassword("me", "se"), url.UserPassword("you", "se:cret")} {
		status, page := get(t, client, o, "/metrics", user)
		assert.Equal(t, http.StatusUnauthorized, status, user)
		assert.NotContains(t, page, "rdma_")
	}
	status, page := get(t, client, o, "/metrics", url.UserPassword("me", "se:cret"))
	assert.Equal(t, http.StatusOK, status)
	assert.Contains(t, page, "rdma_poll_timestamp_seconds")

	plain, err := http.Get("http://" + o.server.Addr().String() + "/metrics")
	require.NoError(t, err)
	defer plain.Body.Close()
	assert.Equal(t, http.StatusBadRequest, plain.StatusCode)
	assert.NotContains(t, log.String(), "cret")
}

func TestTheHealthPathNeedsNoLogin(t *testing.T) {
	o, _ := open(t, config{BasicUsername: "me", BasicPassword: "secret"})
	status, _ := get(t, http.DefaultClient, o, "/healthz", nil)
	assert.Equal(t, http.StatusServiceUnavailable, status)

	require.NoError(t, o.Write(metric.Batch{}))
	status, body := get(t, http.DefaultClient, o, "/healthz", nil)
	assert.Equal(t, []any{http.StatusOK, "ok\n"}, []any{status, body})

	o, _ = open(t, config{Path: "/healthz", BasicUsername: "me", BasicPassword: "secret"})
	require.NoError(t, o.Write(metric.Batch{}))
	status, _ = get(t, http.DefaultClient, o, "/healthz", nil)
	assert.Equal(t, http.StatusUnauthorized, status, "metrics at that path keep their login")
}

func TestReopen(t *testing.T) {
	o, _ := open(t, config{})
	o.cfg.Listen = o.server.Addr().String()
	require.NoError(t, o.Write(metric.Batch{}))
	rival, _ := create(t, o.cfg)
	require.ErrorContains(t, rival.Open(), "address already in use")
	require.NoError(t, rival.Close(t.Context()))

	require.NoError(t, o.Close(t.Context()))
	require.NoError(t, o.Open())
	status, _ := get(t, http.DefaultClient, o, "/metrics", nil)
	assert.Equal(t, http.StatusOK, status)
}

func TestCheck(t *testing.T) {
	secure, _ := withTLS(t, config{BasicUsername: "me", BasicPassword: "secret"})

	t.Run("free address", func(t *testing.T) {
		o, _ := create(t, config{})
		assert.NoError(t, o.Check(t.Context()))
	})
	for name, cfg := range map[string]config{"running agent": {}, "running agent with TLS and a password": secure} {
		t.Run(name, func(t *testing.T) {
			running, _ := open(t, cfg)
			cfg.Listen = running.server.Addr().String()
			o, _ := create(t, cfg)
			assert.NoError(t, o.Check(t.Context()))

			// A manifest puts brackets round the node's address, whatever its kind.
			cfg.Listen = strings.Replace(cfg.Listen, "127.0.0.1", "[127.0.0.1]", 1)
			o, _ = create(t, cfg)
			assert.NoError(t, o.Check(t.Context()))
		})
	}
	t.Run("another program", func(t *testing.T) {
		var header atomic.Pointer[http.Header]
		other := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { header.Store(&r.Header) }))
		defer other.Close()
		o, _ := create(t, config{Listen: other.Listener.Addr().String(), BasicUsername: "me", BasicPassword: "secret"})
		require.ErrorContains(t, o.Check(t.Context()), "does not answer as rdmastat would")
		assert.Empty(t, header.Load().Get("Authorization"))
	})
}
