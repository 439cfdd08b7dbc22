package prometheus

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"github.com/rdmastat/rdmastat/internal/guard"
	"github.com/rdmastat/rdmastat/pkg/metric"
)

// maxPlainSeries is the size past which a page is held compressed even for a client that wants it
// plain. It then takes a twentieth of the memory, for as long as the client takes to read.
const maxPlainSeries = 2048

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
	// The default level would take most of a scrape's time.
	r.zip, _ = gzip.NewWriterLevel(nil, gzip.BestSpeed) // fails only for a level that there is not
	r.draft = draft{bufio.NewWriter(nil), http.Header{}}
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
	p, format, compress := latest.Load(), expfmt.Negotiate(request.Header), acceptsGzip(request.Header)
	if p.page == nil || p.page.format != format || compress && !p.page.compressed {
		p.page = r.render(p.batch, format, compress)
	}
	return p.page
}

func (r *renderer) render(batch metric.Batch, format expfmt.Format, compress bool) *page {
	families, err := r.catalog.arrange(batch)
	if err != nil {
		r.log.Println(err)
	}
	series := 0
	for _, f := range families {
		series += len(f.series)
	}
	p := &page{format: format, compressed: compress || series > maxPlainSeries}
	body := bytes.NewBuffer(make([]byte, 0, r.lastSize+r.lastSize/16))
	if p.compressed {
		r.zip.Reset(body)
		r.encode(r.zip, families, format)
		_ = r.zip.Close() // writing to memory does not fail
	} else {
		r.encode(body, families, format)
	}
	p.body, r.lastSize = body.Bytes(), body.Len()
	return p
}

func (r *renderer) encode(w io.Writer, families []*family, format expfmt.Format) {
	// Our names need no escaping, and the search for those that do would copy every family.
	request := &http.Request{Header: http.Header{"Accept": {string(format.WithEscapingScheme(model.NoEscaping))}}}
	r.draft.Reset(w)
	// The formats on offer are plain rows of families, so the parts join up. OpenMetrics is not.
	for r.gatherer.left = families; len(r.gatherer.left) > 0; {
		r.metrics.ServeHTTP(r.draft, request)
	}
	_ = r.draft.Flush()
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
