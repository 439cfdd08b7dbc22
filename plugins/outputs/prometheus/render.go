package prometheus

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"fmt"
	"log/slog"
	"net/http"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/rdmastat/rdmastat/internal/guard"
	"github.com/rdmastat/rdmastat/pkg/metric"
)

// poll is a batch and the page that was last made of it.
type poll struct {
	batch metric.Batch
	page  *page // belongs to the renderer's turn
}

// renderer makes one page at a time, with client_golang's handler.
type renderer struct {
	turn chan struct{} // guards all that follows

	catalog  *catalog
	gatherer gatherer
	metrics  http.Handler
	log      scrapeLog
	draft    draft
	zip      *gzip.Writer
	lastSize int
}

// draft is the response that client_golang writes to.
type draft struct {
	*bufio.Writer // with its methods, the encoder needs no buffer of its own
	header        http.Header
}

func (d draft) Header() http.Header { return d.header }
func (draft) WriteHeader(int)       {}

func newRenderer(log *slog.Logger) *renderer {
	r := &renderer{turn: make(chan struct{}, 1), catalog: newCatalog(), log: scrapeLog{log: log}}
	// The default level takes three times as long, and most of a scrape's time.
	r.zip, _ = gzip.NewWriterLevel(nil, gzip.BestSpeed) // fails only for a level that there is not
	r.draft = draft{bufio.NewWriter(r.zip), http.Header{}}
	r.metrics = promhttp.HandlerForTransactional(&r.gatherer, promhttp.HandlerOpts{
		// One faulty series must not cost the host all the others.
		ErrorHandling:      promhttp.ContinueOnError,
		ErrorLog:           &r.log,
		DisableCompression: true,
	})
	return r
}

// page returns the poll that is the latest when the request's turn comes, or nil if the client
// goes before that. Those who ask for the same poll in the same way share a page.
func (r *renderer) page(request *http.Request, latest *atomic.Pointer[poll]) *page {
	select {
	case r.turn <- struct{}{}:
		defer func() { <-r.turn }()
	case <-request.Context().Done():
		return nil
	}
	p := latest.Load()
	if p.page == nil || p.page.accept != request.Header.Get("Accept") {
		p.page = r.render(request, p.batch)
	}
	return p.page
}

func (r *renderer) render(request *http.Request, batch metric.Batch) *page {
	families, err := r.catalog.arrange(batch)
	if err != nil {
		r.log.Println(err)
	}
	body := bytes.NewBuffer(make([]byte, 0, r.lastSize+r.lastSize/16))
	r.zip.Reset(body)
	// The formats on offer are plain rows of families, so the parts join up. OpenMetrics is not.
	for r.gatherer.left = families; len(r.gatherer.left) > 0; {
		r.metrics.ServeHTTP(r.draft, request)
	}
	_, _ = r.draft.Flush(), r.zip.Close() // writing to memory does not fail
	r.lastSize = body.Len()
	return &page{
		accept: request.Header.Get("Accept"), contentType: r.draft.header.Get("Content-Type"), gzipped: body.Bytes(),
	}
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
