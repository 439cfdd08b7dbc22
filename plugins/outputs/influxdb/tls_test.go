package influxdb

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func writePEM(t *testing.T, kind string, der []byte) string {
	return writeFile(t, string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der})))
}

func TestPrivateAuthorityAndClientCertificate(t *testing.T) {
	public, private, err := ed25519.GenerateKey(nil)
	require.NoError(t, err)
	template := &x509.Certificate{Subject: pkix.Name{CommonName: "node17"}, NotAfter: time.Now().Add(time.Hour)}
	certDER, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	require.NoError(t, err)
	cert, err := x509.ParseCertificate(certDER)
	require.NoError(t, err)
	keyDER, err := x509.MarshalPKCS8PrivateKey(private)
	require.NoError(t, err)

	s := unstarted(t, answer(204, ""))
	s.TLS = &tls.Config{ClientAuth: tls.RequireAndVerifyClientCert, ClientCAs: x509.NewCertPool()}
	s.TLS.ClientCAs.AddCert(cert)
	s.StartTLS()

	cfg := v2(s.URL)
	assert.ErrorContains(t, send(t, cfg), "set tls_ca")
	cfg.TLSCA = writePEM(t, "CERTIFICATE", s.Certificate().Raw)
	assert.Error(t, send(t, cfg))
	assert.Empty(t, s.requests())

	cfg.TLSCert, cfg.TLSKey = writePEM(t, "CERTIFICATE", certDER), writePEM(t, "PRIVATE KEY", keyDER)
	require.NoError(t, send(t, cfg))
	assert.Equal(t, "node17", s.requests()[0].TLS.PeerCertificates[0].Subject.CommonName)

	cfg.TLSCA, cfg.InsecureSkipVerify = "", true
	assert.NoError(t, send(t, cfg))
}

func TestServerName(t *testing.T) {
	s := unstarted(t, answer(204, ""))
	s.StartTLS()
	cfg := v3(s.URL)
	cfg.TLSCA, cfg.TLSServerName = writePEM(t, "CERTIFICATE", s.Certificate().Raw), "other.invalid"
	assert.ErrorContains(t, send(t, cfg), "in urls or in tls_server_name")
	assert.Empty(t, s.requests())

	cfg.TLSServerName = s.Certificate().DNSNames[0]
	require.NoError(t, send(t, cfg))
	assert.Equal(t, cfg.TLSServerName, s.requests()[0].TLS.ServerName)
}
