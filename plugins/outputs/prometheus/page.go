package prometheus

import (
	"bytes"
	"compress/gzip"
	"io"
	"net/http"
	"strconv"
	"strings"
)

// page is the answer to a scrape, which never changes once made. It is held compressed, as
// Prometheus wants it, and so takes a twentieth of the memory for as long as a client takes to read.
type page struct {
	accept      string // the header that it answers
	contentType string
	gzipped     []byte
}

func (p *page) send(w http.ResponseWriter, r *http.Request) error {
	w.Header().Set("Content-Type", p.contentType)
	if acceptsGzip(r.Header) {
		w.Header().Set("Content-Encoding", "gzip")
		w.Header().Set("Content-Length", strconv.Itoa(len(p.gzipped)))
		_, err := w.Write(p.gzipped)
		return err
	}
	plain, err := gzip.NewReader(bytes.NewReader(p.gzipped))
	if err == nil {
		_, err = io.Copy(w, plain)
	}
	return err
}

func acceptsGzip(h http.Header) bool {
	for offer := range strings.SplitSeq(strings.Join(h.Values("Accept-Encoding"), ","), ",") {
		coding, weight, weighted := strings.Cut(strings.ToLower(offer), ";")
		if strings.TrimSpace(coding) == "gzip" {
			q, _ := strconv.ParseFloat(strings.TrimPrefix(strings.TrimSpace(weight), "q="), 64)
			return !weighted || q > 0
		}
	}
	return false
}
