package prometheus

import (
	"bytes"
	"io"
	"net/http"
	"slices"

	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
)

// encoder turns families into sections of a page, with client_golang's handler. Most families,
// such as errors and identity, are the same poll after poll, and keep the section that they had.
type encoder struct {
	gatherer gatherer
	handler  http.Handler

	format   expfmt.Format
	request  *http.Request // asks for format
	sections memo[*naming, *section]
}

// section is a family as it was last encoded.
type section struct {
	series []series
	body   bytes.Buffer
}

// draft is the response that client_golang writes to.
type draft struct {
	*bytes.Buffer // with its methods, the library needs no buffer of its own
	header        http.Header
}

func (d draft) Header() http.Header { return d.header }
func (draft) WriteHeader(int)       {}

func newEncoder(log promhttp.Logger) *encoder {
	e := new(encoder)
	e.handler = promhttp.HandlerForTransactional(&e.gatherer, promhttp.HandlerOpts{
		// One faulty series must not cost the host all the others.
		ErrorHandling:      promhttp.ContinueOnError,
		ErrorLog:           log,
		DisableCompression: true,
	})
	return e
}

// encode joins the sections. The formats on offer are plain rows of families, which OpenMetrics is not.
func (e *encoder) encode(page io.Writer, families []*family, format expfmt.Format) {
	if format != e.format {
		// Our names need no escaping, and the search for those that do would copy every family.
		accept := string(format.WithEscapingScheme(model.NoEscaping))
		e.format, e.request = format, &http.Request{Header: http.Header{"Accept": {accept}}}
		e.sections = memo[*naming, *section]{}
	}
	for _, f := range families {
		_, _ = page.Write(e.section(f)) // writing to memory does not fail
	}
	e.sections.sweep()
}

func (e *encoder) section(f *family) []byte {
	s, ok := e.sections.get(f.first)
	if !ok {
		s = e.sections.put(f.first, new(section))
	}
	if !slices.Equal(s.series, f.series) {
		s.body.Reset()
		e.gatherer.load(f)
		e.handler.ServeHTTP(draft{&s.body, http.Header{}}, e.request)
		s.series = append(s.series[:0], f.series...)
	}
	return s.body.Bytes()
}
