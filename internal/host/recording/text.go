package recording

import (
	"fmt"
	"net/url"
	"strings"
)

// text is any bytes, kept readable in JSON, which holds only valid UTF-8: % and bytes outside
// ASCII are written as %XX. Every text in a frame is in this form.
type text string

func escape(s string) text {
	var b strings.Builder
	for _, c := range []byte(s) {
		if c == '%' || c >= 0x80 {
			fmt.Fprintf(&b, "%%%02X", c)
		} else {
			b.WriteByte(c)
		}
	}
	return text(b.String())
}

// String undoes escape. A stray %, as in a recording edited by hand, stands for itself.
func (t text) String() string {
	if s, err := url.PathUnescape(string(t)); err == nil {
		return s
	}
	return string(t)
}
