package metric

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

// Clean makes any bytes safe as a name or value in every output. It writes as %XX the bytes
// of control characters, of line separators and of invalid UTF-8, and a backslash that a
// line protocol parser could take for an escape. Cleaning twice changes nothing more.
func Clean(s string) string {
	const hex = "0123456789ABCDEF"
	var cleaned []byte
	done := 0
	for i := 0; i < len(s); {
		if c := s[i]; c >= ' ' && c < 0x7f && c != '\\' {
			i++
			continue
		}
		r, size := utf8.DecodeRuneInString(s[i:])
		if isUnsafe(r, size, s[i+size:]) {
			cleaned = append(cleaned, s[done:i]...)
			for _, c := range []byte(s[i : i+size]) {
				cleaned = append(cleaned, '%', hex[c>>4], hex[c&15])
			}
			done = i + size
		}
		i += size
	}
	if done == 0 {
		return s
	}
	return string(cleaned) + s[done:]
}

func isUnsafe(r rune, size int, rest string) bool {
	switch r {
	case '\\':
		return rest == "" || strings.IndexByte(`\, ="`, rest[0]) >= 0
	case utf8.RuneError:
		return size == 1
	case '\u2028', '\u2029':
		return true
	default:
		return unicode.IsControl(r)
	}
}
