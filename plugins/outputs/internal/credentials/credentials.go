// Package credentials reads the certificates, keys and secrets that an output's table names.
// Its errors begin with the key at fault.
package credentials

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"strings"
	"syscall"
	"time"
	"unicode"

	textunicode "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	// maxFileSize keeps a wrong name, such as /dev/zero, from taking all memory.
	maxFileSize = 4 << 20
	// pipeTimeout keeps a pipe from holding up the start, or the polls during a reload.
	pipeTimeout = 2 * time.Second
)

// LoadTLS reads the files of tls_ca, tls_cert and tls_key, for a client or a server. Without a ca
// the system's authorities are trusted, and without a cert there is no certificate. One that
// is renewed is used from the next handshake on.
func LoadTLS(ca, cert, key string, log *slog.Logger) (*tls.Config, error) {
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if ca != "" {
		pem, err := ReadFile("tls_ca", ca)
		if err != nil {
			return nil, err
		}
		config.RootCAs = x509.NewCertPool()
		found := config.RootCAs.AppendCertsFromPEM(pem)
		if !found {
			return nil, fmt.Errorf("tls_ca: %s contains no certificate; give one in PEM form", ca)
		}
	}
	if cert == "" {
		return config, nil
	}
	pair := &keyPair{certFile: cert, keyFile: key, log: log}
	if err := pair.load(); err != nil {
		return nil, err
	}
	config.GetCertificate = func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return pair.renewed(), nil }
	config.GetClientCertificate = func(request *tls.CertificateRequestInfo) (*tls.Certificate, error) {
		if own := pair.renewed(); request.SupportsCertificate(own) == nil {
			return own, nil
		}
		return &tls.Certificate{}, nil // the server may do without
	}
	return config, nil
}

// ReadSecret reads a password or token from the file that the key NAME_file names.
func ReadSecret(name, path string) (string, error) {
	data, err := ReadFile(name+"_file", path)
	// The secret itself may stand where its file's name should.
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		return "", fmt.Errorf("%s_file: %w; give the name of a file that has the %[1]s", name, failure.Err)
	} else if err != nil {
		return "", err
	}
	data, _, err = transform.Bytes(textunicode.BOMOverride(transform.Nop), data)
	value := strings.TrimSpace(string(data))
	if err != nil || value == "" || strings.ContainsFunc(value, unicode.IsControl) {
		return "", fmt.Errorf("%s_file: %s must have the %[1]s alone, on one line, in UTF-8", name, path)
	}
	return value, nil
}

// ReadFile reads the file or pipe that a key names.
func ReadFile(key, path string) ([]byte, error) {
	// The error of opening it would quote a private key.
	if strings.Contains(path, "-----BEGIN") {
		return nil, fmt.Errorf("%s: give the name of a file, not its contents", key)
	}
	// Without O_NONBLOCK, opening a FIFO that nobody writes would never return.
	f, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK|syscall.O_NOCTTY, 0)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", key, err)
	}
	defer f.Close()
	_ = f.SetReadDeadline(time.Now().Add(pipeTimeout)) // a plain file takes none
	data, err := io.ReadAll(io.LimitReader(f, maxFileSize+1))
	switch {
	case errors.Is(err, os.ErrDeadlineExceeded):
		return nil, fmt.Errorf("%s: %s did not end within %v; give the name of a plain file", key, path, pipeTimeout)
	case err != nil:
		return nil, fmt.Errorf("%s: %w", key, err)
	case len(data) == 0 && isPipe(f):
		return nil, fmt.Errorf("%s: %s is a pipe with nothing to read; give the name of a plain file", key, path)
	case len(data) > maxFileSize:
		return nil, fmt.Errorf("%s: %s is larger than %d MiB; is it the right file?", key, path, maxFileSize>>20)
	}
	return data, nil
}

func isPipe(f *os.File) bool {
	info, err := f.Stat()
	return err == nil && info.Mode().Type() == fs.ModeNamedPipe
}
