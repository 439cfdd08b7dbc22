package influxdb

import (
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/rdmastat/rdmastat/internal/option"
	"github.com/rdmastat/rdmastat/plugins/outputs/internal/credentials"
)

// httpConfig holds the keys that all versions share.
type httpConfig struct {
	URLs               []string          `toml:"urls"`
	Timeout            option.Duration   `toml:"timeout"`
	ContentEncoding    string            `toml:"content_encoding"`
	HTTPProxy          string            `toml:"http_proxy"`
	HTTPHeaders        map[string]string `toml:"http_headers"`
	TLSCA              string            `toml:"tls_ca"`
	TLSCert            string            `toml:"tls_cert"`
	TLSKey             string            `toml:"tls_key"`
	TLSServerName      string            `toml:"tls_server_name"`
	InsecureSkipVerify bool              `toml:"insecure_skip_verify"`
}

// v1Config is the [[outputs.influxdb]] table, for InfluxDB 1.x.
type v1Config struct {
	httpConfig
	Database             string `toml:"database"`
	RetentionPolicy      string `toml:"retention_policy"`
	SkipDatabaseCreation bool   `toml:"skip_database_creation"`
	Username             string `toml:"username"`
	Password             string `toml:"password"`
	PasswordFile         string `toml:"password_file"`
}

// v2Config is the [[outputs.influxdb_v2]] table, for InfluxDB 2.x, Cloud and 3.
type v2Config struct {
	httpConfig
	Organization string `toml:"organization"`
	Bucket       string `toml:"bucket"`
	Token        string `toml:"token"`
	TokenFile    string `toml:"token_file"`
}

// v3Config is the [[outputs.influxdb_v3]] table, for InfluxDB 3 Core and Enterprise.
type v3Config struct {
	httpConfig
	Database  string `toml:"database"`
	Token     string `toml:"token"`
	TokenFile string `toml:"token_file"`
	Sync      bool   `toml:"sync"`
}

// SetDefaults sets Telegraf's defaults.
func (c *v1Config) SetDefaults() { *c = v1Config{httpConfig: httpDefaults(), Database: "telegraf"} }

// SetDefaults sets Telegraf's defaults.
func (c *v2Config) SetDefaults() { *c = v2Config{httpConfig: httpDefaults()} }

// SetDefaults sets Telegraf's defaults.
func (c *v3Config) SetDefaults() {
	*c = v3Config{httpConfig: httpDefaults(), Sync: true}
	c.URLs = []string{"http://localhost:8181"}
}

// Target names the destination, so that a buffer follows it through a reload.
func (c *v1Config) Target() string {
	return fmt.Sprintf("%q %q %q", c.URLs, c.Database, c.RetentionPolicy)
}

// Target names the destination, so that a buffer follows it through a reload.
func (c *v2Config) Target() string { return fmt.Sprintf("%q %q %q", c.URLs, c.Organization, c.Bucket) }

// Target names the destination, so that a buffer follows it through a reload.
func (c *v3Config) Target() string { return fmt.Sprintf("%q %q", c.URLs, c.Database) }

func httpDefaults() httpConfig {
	return httpConfig{
		URLs:            []string{"http://localhost:8086"},
		Timeout:         option.Duration(5 * time.Second),
		ContentEncoding: "gzip",
	}
}

func (c httpConfig) servers() ([]*url.URL, error) {
	if len(c.URLs) == 0 {
		return nil, errors.New(`urls: the list is empty; write one such as ["http://HOST:8086"]`)
	}
	servers := make([]*url.URL, len(c.URLs))
	for i, text := range c.URLs {
		servers[i] = parseURL(text, "http", "https")
		if servers[i] == nil {
			return nil, fmt.Errorf(`urls: number %d is not of the form "http://HOST:8086" or "https://HOST:8086"`, i+1)
		}
	}
	return servers, nil
}

// parseURL gives no reason for a failure, since the reason would quote any password.
func parseURL(text string, schemes ...string) *url.URL {
	u, err := url.Parse(strings.TrimSpace(text))
	if err != nil || u.Hostname() == "" || !slices.Contains(schemes, u.Scheme) {
		return nil
	}
	// An @ beyond the host is the end of a password with a bare /, ? or # in it.
	if strings.Contains(u.EscapedPath()+u.RawQuery+u.EscapedFragment(), "@") {
		return nil
	}
	return u
}

func (c httpConfig) compress() (bool, error) {
	switch strings.ToLower(c.ContentEncoding) {
	case "gzip", "":
		return true, nil
	case "identity", "none":
		return false, nil
	default:
		return false, fmt.Errorf(`content_encoding: unknown encoding %q; write "gzip" or "identity"`, c.ContentEncoding)
	}
}

func (c httpConfig) header() (http.Header, error) {
	header := http.Header{"User-Agent": {"rdmastat"}}
	for name, value := range c.HTTPHeaders {
		if !httpguts.ValidHeaderFieldName(name) {
			return nil, errors.New(`http_headers: a name is not valid in HTTP; write each as "Name" = "value"`)
		}
		if !httpguts.ValidHeaderFieldValue(value) {
			return nil, fmt.Errorf("http_headers.%s: the value contains a line break or control character; remove it",
				name)
		}
		header.Set(name, value)
	}
	return header, nil
}

func (c httpConfig) client(log *slog.Logger) (*http.Client, error) {
	if c.Timeout <= 0 {
		return nil, errors.New(`timeout: must be positive; write one such as "5s"`)
	}
	tlsConfig, err := c.tls(log)
	if err != nil {
		return nil, err
	}
	transport := &http.Transport{
		Proxy:                  http.ProxyFromEnvironment,
		TLSClientConfig:        tlsConfig,
		IdleConnTimeout:        90 * time.Second,
		MaxResponseHeaderBytes: maxReplySize,
		// A dial goes on after its request has timed out, so it needs limits of its own.
		DialContext:         (&net.Dialer{Timeout: time.Duration(c.Timeout)}).DialContext,
		TLSHandshakeTimeout: time.Duration(c.Timeout),
	}
	if c.HTTPProxy != "" {
		proxy := parseURL(c.HTTPProxy, "http", "https", "socks5", "socks5h")
		if proxy == nil {
			return nil, errors.New(`http_proxy: not of the form "http://HOST:PORT"; ` +
				`the scheme may also be https or socks5`)
		}
		transport.Proxy = http.ProxyURL(proxy)
	}
	return &http.Client{Transport: transport, Timeout: time.Duration(c.Timeout), CheckRedirect: checkRedirect}, nil
}

// checkRedirect keeps credentials on their server. It also refuses the redirects that turn a
// POST into a GET, whose success would pass for that of the write.
func checkRedirect(next *http.Request, via []*http.Request) error {
	first := via[0]
	sameServer := next.URL.Scheme == first.URL.Scheme && next.URL.Host == first.URL.Host
	if next.Method != first.Method || !sameServer || len(via) > 5 {
		return http.ErrUseLastResponse
	}
	return nil
}

func (c httpConfig) tls(log *slog.Logger) (*tls.Config, error) {
	if (c.TLSCert == "") != (c.TLSKey == "") {
		return nil, errors.New("tls_cert: a client certificate needs both tls_cert and tls_key; set both or neither")
	}
	config, err := credentials.LoadTLS(c.TLSCA, c.TLSCert, c.TLSKey, log)
	if err != nil {
		return nil, err
	}
	config.ServerName, config.InsecureSkipVerify = c.TLSServerName, c.InsecureSkipVerify
	return config, nil
}
