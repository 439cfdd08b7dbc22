package credentials

import (
	"bytes"
	"cmp"
	"crypto/tls"
	"fmt"
	"log/slog"
	"os"
	"sync"
	"sync/atomic"

	"github.com/rdmastat/rdmastat/internal/guard"
)

// keyPair is a certificate with its key, as their files last had them together.
type keyPair struct {
	certFile, keyFile string
	log               *slog.Logger
	current           atomic.Pointer[tls.Certificate]

	loading         sync.Mutex // guards the rest
	certPEM, keyPEM []byte
	failureLog      guard.Throttle
}

func (p *keyPair) load() error {
	certPEM, certErr := ReadFile("tls_cert", p.certFile)
	keyPEM, keyErr := ReadFile("tls_key", p.keyFile)
	if err := cmp.Or(certErr, keyErr); err != nil {
		return err
	}
	if p.current.Load() != nil && bytes.Equal(certPEM, p.certPEM) && bytes.Equal(keyPEM, p.keyPEM) {
		return nil
	}
	pair, err := tls.X509KeyPair(certPEM, keyPEM)
	if err != nil {
		return fmt.Errorf("tls_cert: %w; give a certificate and its unencrypted tls_key in PEM form", err)
	}
	p.certPEM, p.keyPEM = certPEM, keyPEM
	p.current.Store(&pair)
	return nil
}

// renewed keeps the old pair while the files do not make one, as between the writing of the two.
// A disk that hangs holds up one handshake at most.
func (p *keyPair) renewed() *tls.Certificate {
	if !p.loading.TryLock() {
		return p.current.Load()
	}
	defer p.loading.Unlock()
	if isSpecial(p.certFile) || isSpecial(p.keyFile) {
		return p.current.Load()
	}
	switch err := p.load(); {
	case err == nil:
		p.failureLog.Reset()
	case p.failureLog.Allow(err.Error()):
		p.log.Warn("the old certificate stays in use: " + err.Error())
	}
	return p.current.Load()
}

// isSpecial recognizes what can be read only once, such as a pipe.
func isSpecial(path string) bool {
	info, err := os.Stat(path)
	return err == nil && !info.Mode().IsRegular()
}
