package config

import (
	"fmt"
	"strings"
)

// Limits on the text's shape. The parser keeps the whole name of every key, so its cost grows with
// their product.
const (
	maxDepth   = 32
	maxNameLen = 1024
	maxEntries = 20000
)

// scanner follows TOML's comments and quotes, and nothing else of its grammar.
type scanner struct {
	rest  string
	line  int
	quote string // what opened the string we are in, or ""
}

// next returns a comment, a quote, an escape or else one byte.
func (s *scanner) next() string {
	n := 1
	switch c := s.rest[0]; {
	case s.quote == "" && c == '#':
		comment, _, _ := strings.Cut(s.rest, "\n")
		n = len(comment)
	case s.quote == "" && (c == '"' || c == '\''):
		if strings.HasPrefix(s.rest, strings.Repeat(s.rest[:1], 3)) {
			n = 3
		}
		s.quote = s.rest[:n]
	case s.quote == "":
	case c == '\\' && s.quote[0] == '"':
		n = min(2, len(s.rest))
	case strings.HasPrefix(s.rest, s.quote):
		if len(s.quote) == 3 { // a long string may end with quotes of its own
			n = len(s.rest) - len(strings.TrimLeft(s.rest, s.quote[:1]))
		}
		s.quote = ""
	case c == '\n' && len(s.quote) == 1: // never closed, as the parser will say
		s.quote = ""
	}
	token := s.rest[:n]
	s.rest = s.rest[n:]
	s.line += strings.Count(token, "\n")
	return token
}

// extent is the size of a key's name, with those of the tables that hold it.
type extent struct{ depth, length int }

// shape measures the names in a text.
type shape struct {
	table   extent   // the latest header's
	open    []extent // those of the keys whose brackets are open
	name    extent   // of what is being read
	inValue bool     // after the = of a line
	entries int
}

// checkShape refuses a text that would cost the parser too much.
func checkShape(text string) error {
	var sh shape
	for s := (scanner{rest: text, line: 1}); s.rest != ""; {
		quoted, line := s.quote != "", s.line
		token := s.next()
		if quoted {
			sh.name.length += len(token)
		} else if err := sh.add(token[0]); err != nil {
			return fmt.Errorf("line %d: %w", line, err)
		}
	}
	return nil
}

func (s *shape) add(c byte) error {
	tooLong := s.name.length > maxNameLen && (c == '=' || c == ']' && !s.inValue)
	switch c {
	case ' ', '\t', '#':
	case '.':
		s.name.depth++
	case '=':
		s.entries++
		s.inValue = true
	case '[', '{':
		if !s.inValue && len(s.open) == 0 {
			s.name = extent{}
		}
		s.entries++
		s.name.depth++
		s.open = append(s.open, s.name)
	case ']', '}':
		if !s.inValue {
			s.table = s.name
		}
		s.open = s.open[:max(len(s.open)-1, 0)]
	case '\n', ',':
		if len(s.open) > 0 {
			s.name = s.open[len(s.open)-1]
		} else {
			s.name, s.inValue = s.table, false
		}
	default:
		s.name.length++
	}
	switch {
	case s.name.depth > maxDepth:
		return fmt.Errorf("nests more than %d deep; is a bracket left open?", maxDepth)
	case tooLong:
		return fmt.Errorf("a key's name, with its table's, has more than %d bytes; is a quote or an = missing?",
			maxNameLen)
	case s.entries > maxEntries:
		return fmt.Errorf("exceeds the limit of %d keys, tables and lists; is it the configuration file?", maxEntries)
	default:
		return nil
	}
}
