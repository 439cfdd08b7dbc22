package prometheus

import (
	"bytes"
	"compress/gzip"
	"io"
	"net/http"
	"strconv"
	"strings"
)

// page is the answer to a scrape, which never changes once made.
type page struct {
	compressed bool
	body       []byte
}

func (p *page) send(w http.ResponseWriter, r *http.Request) error {
	w.Header().Set("Content-Type", contentType)
	if p.compressed {
		if !acceptsGzip(r.Header) {
			return p.inflate(w)
		}
		w.Header().Set("Content-Encoding", "gzip")
	}
	w.Header().Set("Content-Length", strconv.Itoa(len(p.body))) // chunks would take more writes
	_, err := w.Write(p.body)
	return err
}

func (p *page) inflate(w io.Writer) error {
	plain, err := gzip.NewReader(bytes.NewReader(p.body))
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
