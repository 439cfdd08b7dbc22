package prometheus

import (
	"crypto/sha256"
	"crypto/subtle"
	"fmt"
	"net/http"
)

const (
	serverName = "rdmastat"
	// healthPath tells a probe that the program works. It says nothing of the devices, so it needs no login.
	healthPath = "/healthz"
)

func (o *output) serve(w http.ResponseWriter, r *http.Request, clients *clients) {
	w.Header().Set("Server", serverName)
	probe := r.URL.Path == healthPath && o.cfg.Path != healthPath
	switch {
	case probe && o.latest.Load() != nil:
		fmt.Fprintln(w, "ok")
	case !probe && !o.authorized(r):
		w.Header().Set("WWW-Authenticate", `Basic realm="rdmastat", charset="UTF-8"`)
		http.Error(w, "wrong or missing name and password", http.StatusUnauthorized)
	case !probe && r.URL.Path != o.cfg.Path:
		http.Error(w, "the metrics are at "+o.cfg.Path, http.StatusNotFound)
	case o.latest.Load() == nil:
		// An empty page would say that the host has no devices.
		http.Error(w, "the first poll has not ended yet", http.StatusServiceUnavailable)
	default:
		// The page is made whole first, so a client that does not read holds up no other.
		var p *page
		clients.whileServing(r.Context(), func() { p = o.pages.page(r, &o.latest) })
		if p == nil {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		_ = p.send(w, r) // a client that has gone is no fault of ours
	}
}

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
