package prometheus

import (
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"strconv"
	"strings"

	"github.com/rdmastat/rdmastat/plugins/outputs/internal/credentials"
)

// config is the [[outputs.prometheus]] table.
type config struct {
	Listen        string `toml:"listen"`
	Path          string `toml:"path"`
	TLSCert       string `toml:"tls_cert"`
	TLSKey        string `toml:"tls_key"`
	BasicUsername string `toml:"basic_username"`
	BasicPassword string `toml:"basic_password"`
}

// SetDefaults sets the defaults. Listen has none: nothing is served unless asked for.
func (c *config) SetDefaults() { c.Path = "/metrics" }

func (c *config) check() error { return errors.Join(c.checkListen(), c.checkPath(), c.checkLogin()) }

func (c *config) checkListen() error {
	const example = `such as "127.0.0.1:19879", or ":19879" for every interface`
	if c.Listen == "" {
		return errors.New("listen: missing; write the address to serve on, " + example)
	}
	_, port, err := net.SplitHostPort(c.Listen)
	if err == nil {
		_, err = strconv.ParseUint(port, 10, 16)
	}
	if err != nil {
		// The value stays out of the message, as a URL pasted here may hold a password.
		return errors.New("listen: not a host and a port; write an address " + example)
	}
	return nil
}

func (c *config) checkPath() error {
	if !strings.HasPrefix(c.Path, "/") || strings.ContainsAny(c.Path, "?#%") {
		return fmt.Errorf(`path: %.64q must begin with a slash and have no ?, # or %%, like "/metrics"`, c.Path)
	}
	return nil
}

func (c *config) checkLogin() error {
	switch {
	case c.BasicUsername != "" && c.BasicPassword == "":
		return errors.New("basic_password: empty, though basic_username is set; " +
			"if it names a variable, check that the variable is set")
	case c.BasicUsername == "" && c.BasicPassword != "":
		return errors.New("basic_username: empty, though basic_password is set")
	case strings.Contains(c.BasicUsername, ":"):
		return errors.New("basic_username: basic authentication allows no colon in the name")
	}
	return nil
}

// loadTLS returns nil for plain HTTP.
func (c *config) loadTLS(log *slog.Logger) (*tls.Config, error) {
	switch {
	case c.TLSCert == "" && c.TLSKey == "":
		return nil, nil
	case c.TLSKey == "":
		return nil, errors.New("tls_key: missing, though tls_cert is set")
	case c.TLSCert == "":
		return nil, errors.New("tls_cert: missing, though tls_key is set")
	}
	return credentials.LoadTLS("", c.TLSCert, c.TLSKey, log)
}
