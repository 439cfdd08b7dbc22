package prometheus

import (
	"bytes"
	"crypto/sha256"
	"crypto/subtle"
	"fmt"
	"log/slog"
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/rdmastat/rdmastat/internal/guard"
)

const serverName = "rdmastat"

func (o *output) handler(clients *clients) http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(latestPoll{&o.latest})
	metrics := promhttp.HandlerFor(registry, promhttp.HandlerOpts{
		// One faulty series must not cost the host all the others.
		ErrorHandling: promhttp.ContinueOnError,
		ErrorLog:      &scrapeLog{log: o.log},
	})
	renders := make(chan struct{}, maxRenders)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Server", serverName)
		switch {
		case !o.authorized(r):
			w.Header().Set("WWW-Authenticate", `Basic realm="rdmastat", charset="UTF-8"`)
			http.Error(w, "wrong or missing name and password", http.StatusUnauthorized)
		case r.URL.Path != o.cfg.Path:
			http.Error(w, "the metrics are at "+o.cfg.Path, http.StatusNotFound)
		case o.latest.Load() == nil:
			// An empty page would say that the host has no devices.
			http.Error(w, "the first poll has not ended yet", http.StatusServiceUnavailable)
		default:
			// The page is made whole first, so a client that does not read holds up no other.
			p := page{ResponseWriter: w}
			clients.whileServing(r.Context(), func() {
				select {
				case renders <- struct{}{}:
					defer func() { <-renders }()
					metrics.ServeHTTP(&p, r)
				case <-r.Context().Done():
					p.WriteHeader(http.StatusServiceUnavailable)
				}
			})
			_, _ = p.body.WriteTo(w) // a client that has gone is no fault of ours
		}
	})
}

// page holds back the body of a response.
type page struct {
	http.ResponseWriter
	body bytes.Buffer
}

func (p *page) Write(data []byte) (int, error) { return p.body.Write(data) }

func (o *output) authorized(r *http.Request) bool {
	if o.cfg.BasicUsername == "" {
		return true
	}
	// Hashes have one length, so the time taken tells nothing about the password.
	name, password, _ := r.BasicAuth()
	got := sha256.Sum256([]byte(name + ":" + password))
	want := sha256.Sum256([]byte(o.cfg.BasicUsername + ":" + o.cfg.BasicPassword))
	return subtle.ConstantTimeCompare(got[:], want[:]) == 1
}

// scrapeLog is promhttp's logger. The first fault is a warning, and the others are for debugging.
type scrapeLog struct {
	log      *slog.Logger
	warnings guard.Throttle
}

func (s *scrapeLog) Println(v ...any) {
	log := s.log.Debug
	if s.warnings.First() {
		log = s.log.Warn
	}
	log(fmt.Sprintf("a scrape was incomplete: %q", fmt.Sprint(v...)))
}
