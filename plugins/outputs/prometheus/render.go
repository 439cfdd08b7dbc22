package prometheus

import (
	"bytes"
	"fmt"
	"log/slog"
	"net/http"
	"sync/atomic"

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
	text     textWriter
	gzip     compressor
	log      *slog.Logger
	warnings guard.Throttle
	lastSize int
}

func newRenderer(log *slog.Logger) *renderer {
	return &renderer{turn: make(chan struct{}, 1), catalog: newCatalog(), log: log}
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
	p, compress := latest.Load(), acceptsGzip(request.Header)
	if p.page == nil || compress && !p.page.compressed {
		p.page = r.render(p.batch, compress)
	}
	return p.page
}

func (r *renderer) render(batch metric.Batch, compress bool) *page {
	families, err := r.catalog.arrange(batch)
	r.logFault(err)
	series := 0
	for _, f := range families {
		series += len(f.series)
	}
	p := &page{compressed: compress || series > maxPlainSeries}
	body := bytes.NewBuffer(make([]byte, 0, r.lastSize+r.lastSize/16))
	if p.compressed {
		r.gzip.compress(body, families)
	} else {
		r.text.write(body, families)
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
