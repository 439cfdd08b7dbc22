package influxdb

import (
	"compress/gzip"
	"context"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rdmastat/rdmastat/internal/option"
	"github.com/rdmastat/rdmastat/plugins/outputs"
)

const line = "m v=1i 1\n"

type request struct {
	*http.Request
	body string
}

// server is scripted, and keeps the requests that it gets.
type server struct {
	*httptest.Server
	mu   sync.Mutex
	seen []request
}

func unstarted(t *testing.T, answer http.HandlerFunc) *server {
	s := &server{}
	s.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var body io.Reader = r.Body
		if r.Header.Get("Content-Encoding") == "gzip" {
			var err error
			if body, err = gzip.NewReader(body); !assert.NoError(t, err) {
				return
			}
		}
		data, err := io.ReadAll(body)
		assert.NoError(t, err)
		s.mu.Lock()
		s.seen = append(s.seen, request{r, string(data)})
		s.mu.Unlock()
		answer(w, r)
	}))
	s.Config.ErrorLog = slog.NewLogLogger(slog.DiscardHandler, slog.LevelError)
	t.Cleanup(s.Close)
	return s
}

func serve(t *testing.T, answer http.HandlerFunc) *server {
	s := unstarted(t, answer)
	s.Start()
	return s
}

func (s *server) requests() []request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.seen
}

func answer(status int, body string, header ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		for i := 0; i < len(header); i += 2 {
			w.Header().Set(header[i], header[i+1])
		}
		w.WriteHeader(status)
		fmt.Fprint(w, body)
	}
}

func v1(urls ...string) (cfg v1Config) {
	cfg.SetDefaults()
	cfg.URLs, cfg.Timeout = urls, option.Duration(time.Minute)
	return cfg
}

func v2(urls ...string) v2Config {
	return v2Config{httpConfig: v1(urls...).httpConfig, Organization: "hpc ops", Bucket: "rdma", Token: "s3cret-token"}
}

func v3(urls ...string) (cfg v3Config) {
	cfg.SetDefaults()
	cfg.httpConfig, cfg.Database, cfg.Token = v1(urls...).httpConfig, "rdma", "s3cret-token"
	return cfg
}

type anyConfig interface{ v1Config | v2Config | v3Config }

func build[C anyConfig](cfg C) (outputs.Sender, error) {
	log := slog.New(slog.DiscardHandler)
	switch cfg := any(cfg).(type) {
	case v1Config:
		return newV1(cfg, log)
	case v2Config:
		return newV2(cfg, log)
	default:
		return newV3(cfg.(v3Config), log)
	}
}

func mustBuild[C anyConfig](t *testing.T, cfg C) outputs.Sender {
	t.Helper()
	s, err := build(cfg)
	require.NoError(t, err)
	t.Cleanup(s.Close)
	return s
}

func send[C anyConfig](t *testing.T, cfg C) error {
	t.Helper()
	return mustBuild(t, cfg).Send(t.Context(), []byte(line))
}

func writeFile(t *testing.T, content string) string {
	path := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func TestV1Request(t *testing.T) {
	s := serve(t, answer(204, ""))
	cfg := v1(s.URL + "/influx/")
	cfg.Database, cfg.RetentionPolicy = "a&b", "week"
	cfg.Username, cfg.PasswordFile = "Aladdin", writeFile(t, "\ufeffopen sesame\r\n")
	cfg.HTTPHeaders = map[string]string{"x-tenant": "hpc", "Host": "influx.example"}
	require.NoError(t, send(t, cfg))

	r := s.requests()[0]
	assert.Equal(t, "POST /influx/write?db=a%26b&rp=week", r.Method+" "+r.RequestURI)
	assert.Equal(t, "Basic QWxhZGRpbjpvcGVuIHNlc2FtZQ==", r.Header.Get("Authorization"))
	assert.Equal(t, "gzip", r.Header.Get("Content-Encoding"))
	assert.Equal(t, "hpc", r.Header.Get("X-Tenant"))
	assert.Equal(t, "influx.example", r.Host)
	assert.Equal(t, line, r.body)
}

func TestV2Request(t *testing.T) {
	s := serve(t, answer(204, ""))
	cfg := v2(s.URL)
	cfg.ContentEncoding = "identity"
	require.NoError(t, send(t, cfg))

	r := s.requests()[0]
	assert.Equal(t, "/api/v2/write?bucket=rdma&org=hpc+ops", r.RequestURI)
	assert.Equal(t, "Token s3cret-token", r.Header.Get("Authorization"))
	assert.Empty(t, r.Header.Get("Content-Encoding"))
	assert.Equal(t, line, r.body)
}

func TestV3Request(t *testing.T) {
	s := serve(t, answer(204, ""))
	cfg := v3(s.URL)
	require.NoError(t, send(t, cfg))
	cfg.Sync, cfg.ContentEncoding = false, "none"
	require.NoError(t, send(t, cfg))

	first, second := s.requests()[0], s.requests()[1]
	assert.Equal(t, "/api/v3/write_lp?db=rdma&precision=nanosecond", first.RequestURI)
	assert.Equal(t, "Bearer s3cret-token", first.Header.Get("Authorization"))
	assert.Equal(t, line, first.body)
	assert.Equal(t, "/api/v3/write_lp?db=rdma&no_sync=true&precision=nanosecond", second.RequestURI)
	assert.Empty(t, second.Header.Get("Content-Encoding"))

	cfg.Database = ""
	_, err := build(cfg)
	assert.ErrorContains(t, err, "database: is required")
}

func TestAnswersThatKeepTheLines(t *testing.T) {
	for _, c := range []struct {
		answer        http.HandlerFunc
		text          string
		misconfigured bool
		retryAfter    time.Duration
	}{
		{answer(500, `{"error":"engine: cache maximum memory size exceeded"}`), "500 Internal Server Error: engine: cache", false, 0},
		{answer(503, "", "Retry-After", "7"), "503", false, 7 * time.Second},
		{answer(429, `{"code":"too many requests","message":"over quota"}`, "Retry-After", "99999999999999999999"), "over quota", false, 10 * time.Minute},
		{answer(429, "", "Retry-After", "Fri, 31 Dec 2999 23:59:59 GMT"), "429", false, 10 * time.Minute},
		{answer(429, "", "Retry-After", "-5"), "429", false, 0},
		{answer(401, `{"code":"unauthorized","message":"unauthorized access"}`), "unauthorized access; check the token", true, 0},
		{answer(403, `{"code":"forbidden","message":"insufficient permissions for write"}`), `may write to "rdma"`, true, 0},
		{answer(404, `{"code":"not found","message":"bucket \"rdma\" not found"}`), "create the bucket", true, 0},
		{answer(200, `{"error":"not logged in"}`), "not logged in; check that urls", true, 0},
		{answer(400, `{"code":"invalid","message":"write buffer error: error from wal: wal buffer full with 100000 ops"}`), "wal buffer full", false, 0},
		{answer(400, `{"code":"invalid","message":"write buffer error: error from persister: object_store error"}`), "from persister", false, 0},
		{answer(400, `{"code":"invalid","message":"write buffer error: cannot write to a compactor-only server"}`), "compactor-only", false, 0},
		{answer(422, `{"error":"Adding a new database would exceed limit of 5 databases"}`), "name a database that exists", true, 0},
		{answer(405, ""), "names an InfluxDB server", true, 0},
		{answer(200, "<html>\n<h1>Log in</h1>", "Content-Type", "text/html"), "<html> <h1>Log in</h1>; check that urls", true, 0},
		{answer(400, "Blocked, request 81f3", "Content-Type", "text/html"), "81f3; check that urls", true, 0},
		{answer(302, "", "Location", "/login"), "/login is not followed", true, 0},
		{answer(502, strings.Repeat("x", 1<<20)), "xxx...", false, 0},
	} {
		t.Run(c.text, func(t *testing.T) {
			var failure *outputs.UnavailableError
			require.ErrorAs(t, send(t, v2(serve(t, c.answer).URL)), &failure)
			assert.ErrorContains(t, failure, c.text)
			assert.Less(t, len(failure.Error()), 2000)
			assert.Equal(t, c.misconfigured, failure.Misconfigured)
			assert.Equal(t, c.retryAfter, failure.RetryAfter)
		})
	}
}

func TestAnswersThatRefuseTheLines(t *testing.T) {
	for _, c := range []struct {
		answer http.HandlerFunc
		want   outputs.RefusedError
	}{
		{answer(413, ""), outputs.RefusedError{Reason: "413", TooLarge: true}},
		{
			answer(400, `{"code":"invalid","message":"unable to parse 'partial write dropped=3 x': missing fields"}`),
			outputs.RefusedError{Reason: "unable to parse"},
		},
		{
			answer(422, `{"code":"unprocessable entity","message":"failure writing points to database: partial write: field type conflict: input field \"v\" on measurement \"m\" is type integer, already exists as type float dropped=2"}`),
			outputs.RefusedError{Reason: "field type conflict", Lost: 2},
		},
		{
			answer(400, `{"error":"parsing failed for write_lp endpoint","data":{"line_number":2,"error_message":"invalid column type"}}`),
			outputs.RefusedError{Reason: "invalid column type"},
		},
	} {
		t.Run(c.want.Reason, func(t *testing.T) {
			var refusal *outputs.RefusedError
			require.ErrorAs(t, send(t, v2(serve(t, c.answer).URL)), &refusal)
			assert.Contains(t, refusal.Reason, c.want.Reason)
			assert.Equal(t, c.want.Lost, refusal.Lost)
			assert.Equal(t, c.want.TooLarge, refusal.TooLarge)
		})
	}
}

func TestTimeout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, err := newV2(v2("http://127.0.0.1"), slog.New(slog.DiscardHandler))
		require.NoError(t, err)
		// A socket would stop synctest's clock, so the server that never answers is a pipe.
		s.(*sender).client.Transport.(*http.Transport).DialContext = func(context.Context, string, string) (net.Conn, error) {
			client, server := net.Pipe()
			go io.Copy(io.Discard, server) //nolint:errcheck // ends when the client gives up
			return client, nil
		}
		start := time.Now()
		var failure *outputs.UnavailableError
		require.ErrorAs(t, s.Send(t.Context(), []byte("m n=1i\n")), &failure)
		assert.Equal(t, time.Minute, time.Since(start))
		assert.Regexp(t, "(?i)timeout|deadline", failure.Error())
		assert.False(t, failure.Misconfigured)
		assert.ErrorAs(t, failure, new(timeoutError))
	})
}

func TestEachWriteGoesToOneWorkingServer(t *testing.T) {
	bad, good := serve(t, answer(503, "")), serve(t, answer(204, ""))
	s := mustBuild(t, v1(bad.URL, good.URL))
	for range 5 {
		require.NoError(t, s.Send(t.Context(), []byte(line)))
	}
	assert.Len(t, good.requests(), 5)
	assert.LessOrEqual(t, len(bad.requests()), 1)
	assert.ErrorContains(t, s.Check(t.Context()), bad.URL+" answered 503")
}

func TestAServerThatRefusesEverythingIsLeftForTheNext(t *testing.T) {
	sick, good := serve(t, answer(400, `{"error":"engine is closed"}`)), serve(t, answer(204, ""))
	for range 20 { // each begins at either
		s := mustBuild(t, v1(sick.URL, good.URL))
		_ = s.Send(t.Context(), []byte(line))
		require.NoError(t, s.Send(t.Context(), []byte(line)))
	}
	assert.NotEmpty(t, sick.requests())
}

func TestProxy(t *testing.T) {
	proxy, target := serve(t, answer(204, "")), serve(t, answer(500, ""))
	cfg := v1(target.URL)
	cfg.HTTPProxy = strings.Replace(proxy.URL, "//", "//Aladdin:open%20sesame@", 1)
	require.NoError(t, send(t, cfg))
	assert.Equal(t, target.URL+"/write?db=telegraf", proxy.requests()[0].RequestURI)
	assert.Equal(t, "Basic QWxhZGRpbjpvcGVuIHNlc2FtZQ==", proxy.requests()[0].Header.Get("Proxy-Authorization"))
}

func TestRedirects(t *testing.T) {
	other := serve(t, answer(204, ""))
	for _, status := range []int{301, 302, 303, 307, 308} {
		assert.ErrorContains(t, send(t, v2(serve(t, answer(status, "", "Location", other.URL)).URL)), "is not followed")
	}
	assert.Empty(t, other.requests())

	same := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/moved" {
			http.Redirect(w, r, "/moved", http.StatusTemporaryRedirect)
		}
	})
	require.NoError(t, send(t, v2(same.URL)))
	assert.Equal(t, line, same.requests()[1].body)
}

func TestErrorsHoldNoCredential(t *testing.T) {
	echo := serve(t, func(w http.ResponseWriter, r *http.Request) {
		_, password, _ := r.BasicAuth()
		w.WriteHeader(http.StatusUnauthorized)
		fmt.Fprintln(w, r.RequestURI, r.Header, password)
	})
	dropping := serve(t, func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
	for _, s := range []*server{echo, dropping} {
		withLogin := strings.Replace(s.URL, "//", "//u:s3cret-url@", 1)
		cfg := v1(s.URL + "?u=u&p=s3cret%2Fquery")
		cfg.Username, cfg.Password, cfg.HTTPProxy = "u", `s3cret"password`, withLogin
		cfg.HTTPHeaders = map[string]string{"X-Key": "Bearer s3cret-header"}
		for _, err := range []error{send(t, cfg), send(t, v1(withLogin)), send(t, v2(s.URL))} {
			require.Error(t, err)
			assert.NotContains(t, err.Error(), "s3cret")
			assert.NotContains(t, err.Error(), "dTpzM2Ny", "base64 of u:s3cr")
		}
	}
}

func TestRotatedTokenFileIsReadAgain(t *testing.T) {
	s := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Token new" {
			w.WriteHeader(http.StatusUnauthorized)
		}
	})
	cfg := v2(s.URL)
	cfg.Token, cfg.TokenFile = "", writeFile(t, "old\n")
	sender := mustBuild(t, cfg)
	require.Error(t, sender.Send(t.Context(), []byte(line)))
	require.NoError(t, os.WriteFile(cfg.TokenFile, []byte("new\n"), 0o600))
	assert.NoError(t, sender.Send(t.Context(), []byte(line)))
}

func TestCheckWritesNothing(t *testing.T) {
	for _, a := range []http.HandlerFunc{
		answer(204, ""),
		answer(400, `{"code":"invalid","message":"writing requires points"}`),
		answer(400, "body content is not valid utf8: invalid utf-8 sequence of 1 bytes from index 1"),
	} {
		s := serve(t, a)
		assert.NoError(t, mustBuild(t, v2(s.URL)).Check(t.Context()))
		assert.Equal(t, "#\xff\n", s.requests()[0].body)
	}
	assert.ErrorContains(t, mustBuild(t, v2(serve(t, answer(401, "")).URL)).Check(t.Context()), "check the token")
}

func TestConfigErrors(t *testing.T) {
	for want, change := range map[string]func(*v2Config){
		"urls: the list is empty":      func(c *v2Config) { c.URLs = nil },
		"urls: number 1":               func(c *v2Config) { c.URLs = []string{"localhost:8086"} },
		"urls: number 2":               func(c *v2Config) { c.URLs = append(c.URLs, "http://u:123/s3cret@localhost") },
		"http_proxy: not of":           func(c *v2Config) { c.HTTPProxy = "http://u:s3cret%@localhost" },
		"bucket: is required":          func(c *v2Config) { c.Bucket = "" },
		"timeout: must be positive":    func(c *v2Config) { c.Timeout = 0 },
		"content_encoding: unknown":    func(c *v2Config) { c.ContentEncoding = "zstd" },
		"http_headers.X-Key":           func(c *v2Config) { c.HTTPHeaders = map[string]string{"X-Key": "s3cret\n"} },
		"http_headers: a name":         func(c *v2Config) { c.HTTPHeaders = map[string]string{"X-Key: s3cret": ""} },
		"token: contains a line break": func(c *v2Config) { c.Token = "s3cret\nx" },
		"token is set too":             func(c *v2Config) { c.TokenFile = writeFile(t, "s3cret") },
		"token alone":                  func(c *v2Config) { c.Token, c.TokenFile = "", writeFile(t, "s3cret\nmore") },
		"token_file: no such file":     func(c *v2Config) { c.Token, c.TokenFile = "", filepath.Join(t.TempDir(), "s3cret") },
		"urls: number 3":               func(c *v2Config) { c.URLs = append(c.URLs, c.URLs[0], "http://u:a@b/s3cret@localhost") },
		"larger than 4 MiB":            func(c *v2Config) { c.TLSCA = writeFile(t, strings.Repeat("x", 5<<20)) },
		"contains no certificate":      func(c *v2Config) { c.TLSCA = writeFile(t, "s3cret") },
		"set both or neither":          func(c *v2Config) { c.TLSCert = writeFile(t, "") },
		"not its contents":             func(c *v2Config) { c.TLSCert, c.TLSKey = writeFile(t, ""), "-----BEGIN PRIVATE KEY-----s3cret" },
	} {
		cfg := v2("http://127.0.0.1:1")
		change(&cfg)
		_, err := build(cfg)
		require.ErrorContains(t, err, want)
		assert.NotContains(t, err.Error(), "s3cret")
	}
}
