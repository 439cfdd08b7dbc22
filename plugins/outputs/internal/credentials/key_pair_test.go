//go:build linux

package credentials

import (
	"crypto/ed25519"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"log/slog"
	"math/big"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func issue(t *testing.T, serial int64) (certPEM, keyPEM []byte) {
	public, private, err := ed25519.GenerateKey(nil)
	require.NoError(t, err)
	template := &x509.Certificate{SerialNumber: big.NewInt(serial)}
	cert, err := x509.CreateCertificate(nil, template, template, public, private)
	require.NoError(t, err)
	key, err := x509.MarshalPKCS8PrivateKey(private)
	require.NoError(t, err)
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert}),
		pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})
}

// shake has the configuration talk to itself, and returns the serial numbers that server and client showed.
func shake(t *testing.T, config *tls.Config) []int64 {
	near, far := net.Pipe()
	defer near.Close()
	defer far.Close()
	server, client := tls.Server(near, config), tls.Client(far, config)
	done := make(chan error, 1)
	go func() { done <- client.HandshakeContext(t.Context()) }()
	require.NoError(t, server.HandshakeContext(t.Context()))
	require.NoError(t, <-done)
	peer := func(c *tls.Conn) int64 { return c.ConnectionState().PeerCertificates[0].SerialNumber.Int64() }
	return []int64{peer(client), peer(server)}
}

func TestARenewedCertificateIsUsedOnceItsKeyIsThere(t *testing.T) {
	certFile, keyFile := filepath.Join(t.TempDir(), "cert"), filepath.Join(t.TempDir(), "key")
	write := func(path string, content []byte) { require.NoError(t, os.WriteFile(path, content, 0o600)) }
	cert, key := issue(t, 1)
	write(certFile, cert)
	write(keyFile, key)
	var log strings.Builder
	config, err := LoadTLS("", certFile, keyFile, slog.New(slog.NewTextHandler(&log, nil)))
	require.NoError(t, err)
	config.InsecureSkipVerify, config.ClientAuth, config.SessionTicketsDisabled = true, tls.RequireAnyClientCert, true
	assert.Equal(t, []int64{1, 1}, shake(t, config))

	cert, key = issue(t, 2)
	write(certFile, cert)
	assert.Equal(t, []int64{1, 1}, shake(t, config))
	assert.Equal(t, 1, strings.Count(log.String(), "the old certificate stays in use"))

	write(keyFile, key)
	assert.Equal(t, []int64{2, 2}, shake(t, config))
}
