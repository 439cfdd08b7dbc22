package prometheus

import (
	"bytes"
	"errors"
	"io"
	"slices"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
)

// encoder turns families into sections of a page. Most families, such as errors and identity, are
// the same poll after poll, so each keeps its section until its series change.
type encoder struct {
	message  message
	format   expfmt.Format
	sections cache[*naming, *section]
}

// section is a family as it was last encoded.
type section struct {
	series []series
	body   bytes.Buffer
}

// encode joins the sections, which works for every format that [expfmt.Negotiate] offers. A family
// that cannot be encoded is left out, so that it does not cost the host all the others.
func (e *encoder) encode(page io.Writer, families []*family, format expfmt.Format) error {
	if format != e.format {
		e.format, e.sections = format, cache[*naming, *section]{}
	}
	var errs error
	for _, f := range families {
		body, err := e.section(f)
		if err == nil {
			_, err = page.Write(body)
		}
		errs = errors.Join(errs, err)
	}
	e.sections.sweep()
	return errs
}

func (e *encoder) section(f *family) ([]byte, error) {
	s, ok := e.sections.get(f.first)
	if !ok {
		s = e.sections.put(f.first, new(section))
	}
	if slices.Equal(s.series, f.series) {
		return s.body.Bytes(), nil
	}
	s.body.Reset()
	s.series = s.series[:0]
	// Our names need no escaping, and the search for those that do would copy every family.
	format := e.format.WithEscapingScheme(model.NoEscaping)
	if err := expfmt.NewEncoder(&s.body, format).Encode(e.message.of(f)); err != nil {
		return nil, err
	}
	s.series = append(s.series, f.series...)
	return s.body.Bytes(), nil
}
