package prometheus

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"log/slog"
	"net/http"
	"sync/atomic"

	"github.com/prometheus/common/expfmt"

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

// renderer makes one page at a time.
type renderer struct {
	turn chan struct{} // guards all that follows

	catalog  *catalog
	encoder  encoder
	log      *slog.Logger
	warnings guard.Throttle
	zip      *gzip.Writer
	lastSize int
}

func newRenderer(log *slog.Logger) *renderer {
	r := &renderer{turn: make(chan struct{}, 1), catalog: newCatalog(), log: log}
	// The default level would take most of a scrape's time.
	r.zip, _ = gzip.NewWriterLevel(nil, gzip.BestSpeed) // fails only for a level that there is not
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
	r.logFault(err)
	series := 0
	for _, f := range families {
		series += len(f.series)
	}
	p := &page{format: format, compressed: compress || series > maxPlainSeries}
	body := bytes.NewBuffer(make([]byte, 0, r.lastSize+r.lastSize/16))
	if p.compressed {
		r.zip.Reset(body)
		r.logFault(r.encoder.encode(r.zip, families, format))
		_ = r.zip.Close() // writing to memory does not fail
	} else {
		r.logFault(r.encoder.encode(body, families, format))
	}
	p.body, r.lastSize = body.Bytes(), body.Len()
	return p
}

// logFault warns of the first fault. The others are for debugging.
func (r *renderer) logFault(err error) {
	if err == nil {
		return
	}
	log := r.log.Debug
	if r.warnings.First() {
		log = r.log.Warn
	}
	log(fmt.Sprintf("a scrape was incomplete: %q", err))
}
