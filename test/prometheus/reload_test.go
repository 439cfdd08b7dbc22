//go:build linux

package prometheus

import (
	"crypto/tls"
	"fmt"
	"io"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rdmastat/rdmastat/internal/testing/testenv/servers"
	"github.com/rdmastat/rdmastat/test/internal/rig"
)

// status returns 0 if there was no whole answer.
func status(transport *http.Transport, url string) int {
	response, err := (&http.Client{Transport: transport}).Get(url)
	if err != nil {
		return 0
	}
	defer response.Body.Close()
	if _, err := io.Copy(io.Discard, response.Body); err != nil {
		return 0
	}
	return response.StatusCode
}

func serving(t *testing.T) (p *rig.Process, config, address string) {
	address = servers.FreeAddress(t)
	config = rig.NewTree(t, 1).Input() + fmt.Sprintf("[[outputs.prometheus]]\nlisten = %q\n", address)
	p = rig.Command(t, config).Start()
	fetch(t, "http://"+address+"/metrics")
	return p, config, address
}

func TestNoScrapeFailsAcrossReloads(t *testing.T) {
	p, config, address := serving(t)
	var (
		scrapers        sync.WaitGroup
		done            atomic.Bool
		scrapes, failed atomic.Int64
	)
	defer done.Store(true)
	for _, transport := range []*http.Transport{{}, {DisableKeepAlives: true}} {
		scrapers.Go(func() {
			for ; !done.Load(); scrapes.Add(1) {
				if status(transport, "http://"+address+"/metrics") != http.StatusOK {
					failed.Add(1)
				}
			}
		})
	}
	for i := range 60 {
		if i%3 == 0 {
			require.False(t, p.Reload(config+"[[outputs.prometheus]]\nlisten = '"+address+"'\n"))
		} else {
			require.True(t, p.Reload(config+fmt.Sprintf("alias = 'a%d'\n", i)))
		}
	}
	done.Store(true)
	scrapers.Wait()
	assert.Positive(t, scrapes.Load())
	assert.Zero(t, failed.Load(), "of %d", scrapes.Load())
}

func TestReloadAppliesToConnectionsThatAreOpen(t *testing.T) {
	p, config, address := serving(t)
	kept := &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}}
	require.Equal(t, http.StatusOK, status(kept, "http://"+address+"/metrics"))

	require.True(t, p.Reload(config+"basic_username = 'me'\nbasic_password = 'secret'\n"))
	assert.Equal(t, http.StatusUnauthorized, status(kept, "http://"+address+"/metrics"))
	assert.Equal(t, http.StatusOK, status(kept, "http://me:secret@"+address+"/metrics"))

	cert, key := certificate(t)
	require.True(t, p.Reload(config+fmt.Sprintf("tls_cert = %q\ntls_key = %q\n", cert, key)))
	assert.NotEqual(t, http.StatusOK, status(kept, "http://"+address+"/metrics"))
	assert.Equal(t, http.StatusOK, status(kept, "https://"+address+"/metrics"))

	require.True(t, p.Reload(rig.NewTree(t, 1).Input()))
	assert.Zero(t, status(kept, "https://"+address+"/metrics"))
}
