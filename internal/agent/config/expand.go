package config

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strings"
	"unicode"
	"unicode/utf8"
)

// expander fills in environment variables before the text is parsed, as Telegraf does, so that
// one can stand for a number or a list too. It follows TOML's comments and quotes, so that a
// password arrives as it is, whatever characters it holds.
type expander struct {
	rest string
	out  strings.Builder
	line int

	quote     string // what opened the string we are in, or ""
	lineBegun bool
	depth     int // of brackets and braces
	dots      int // in the key we are in
	inOutputs bool

	unsetInOutputs error
}

// expand replaces ${VAR}, ${VAR:-default} and, where it is set, $VAR. An unset variable in a
// string of an output is left as it is, and reported apart.
func expand(text string) (expanded string, unsetInOutputs, err error) {
	e := expander{rest: text, line: 1}
	for e.rest != "" {
		if err := e.step(); err != nil {
			return "", nil, fmt.Errorf("line %d: %w", e.line, err)
		}
	}
	return e.out.String(), e.unsetInOutputs, nil
}

func (e *expander) copy(n int) {
	n = min(n, len(e.rest))
	e.line += strings.Count(e.rest[:n], "\n")
	e.out.WriteString(e.rest[:n])
	e.rest = e.rest[n:]
}

func (e *expander) step() error {
	switch c := e.rest[0]; {
	case c == '$':
		return e.variable()
	case e.quote == "":
		return e.stepBare(c)
	case c == '\\' && e.quote[0] == '"':
		e.copy(2)
	case strings.HasPrefix(e.rest, e.quote):
		n := len(e.quote)
		if n == 3 { // a long string may end with quotes of its own
			n = len(e.rest) - len(strings.TrimLeft(e.rest, e.quote[:1]))
		}
		e.copy(n)
		e.quote = ""
	case c == '\n' && len(e.quote) == 1: // never closed, as the parser will say
		e.quote = ""
	default:
		e.copy(1)
	}
	return nil
}

func (e *expander) stepBare(c byte) error {
	n := 1
	switch c {
	case '#':
		comment, _, _ := strings.Cut(e.rest, "\n")
		n = len(comment)
	case '"', '\'':
		if strings.HasPrefix(e.rest, strings.Repeat(e.rest[:1], 3)) {
			n = 3
		}
		e.quote = e.rest[:n]
	case '[', '{':
		if e.depth == 0 && !e.lineBegun {
			e.inOutputs = strings.HasPrefix(strings.TrimLeft(e.rest, "[ \t"), "outputs")
		}
		e.depth++
	case ']', '}':
		e.depth--
	case '.':
		e.dots++
	case '\n', '=', ',':
		e.dots = 0
	}
	if e.depth > maxDepth || e.dots > maxDepth {
		return fmt.Errorf("nests more than %d deep; is a bracket left open?", maxDepth)
	}
	e.lineBegun = c != '\n' && (e.lineBegun || c != ' ' && c != '\t')
	e.copy(n)
	return nil
}

func (e *expander) variable() error {
	if strings.HasPrefix(e.rest, "$${") {
		e.rest = e.rest[1:]
		e.copy(2)
		return nil
	}
	if !strings.HasPrefix(e.rest, "${") {
		name := leadingName(e.rest[1:])
		value, set := os.LookupEnv(name)
		if !set {
			e.copy(1)
			return nil
		}
		e.rest = e.rest[1+len(name):]
		return e.insert(name, value)
	}

	name := leadingName(e.rest[2:])
	tail := e.rest[2+len(name):]
	end := strings.IndexAny(tail, "}\n")
	closed := end >= 0 && tail[end] == '}' && !strings.Contains(tail[:end], "${")
	if name == "" || !closed || end > 0 && !strings.HasPrefix(tail, ":-") {
		return errors.New("write a variable as ${NAME} or ${NAME:-default}, and a literal ${ as $${")
	}
	value, set := os.LookupEnv(name)
	if end == 0 && !set {
		return e.unset(name)
	}
	e.rest = tail[end+1:]
	if end > 0 && value == "" {
		e.out.WriteString(tail[2:end]) // written in the file, so escaped already
		return nil
	}
	return e.insert(name, value)
}

func leadingName(s string) string {
	rest := strings.TrimLeftFunc(s, func(r rune) bool {
		return r == '_' || r < utf8.RuneSelf && (unicode.IsLetter(r) || unicode.IsDigit(r))
	})
	return s[:len(s)-len(rest)]
}

func (e *expander) unset(name string) error {
	err := fmt.Errorf("the variable %s is not set; set it, or give a default with ${%[1]s:-default}", name)
	if !e.inOutputs || e.quote == "" {
		return err
	}
	e.unsetInOutputs = cmp.Or(e.unsetInOutputs, fmt.Errorf("line %d: %w", e.line, err))
	e.copy(1)
	return nil
}

func (e *expander) insert(name, value string) error {
	// A value that was filled from a file often keeps that file's line end.
	value = strings.TrimRight(value, "\r\n")
	switch {
	case e.out.Len()+len(value) > maxSize:
		return fmt.Errorf("the variable %s takes the text past %d MiB", name, maxSize>>20)
	case !utf8.ValidString(value):
		return fmt.Errorf("the variable %s is not UTF-8 text", name)
	case strings.HasPrefix(e.quote, `"`):
		for _, r := range value {
			if r == '"' || r == '\\' || unicode.IsControl(r) {
				fmt.Fprintf(&e.out, `\u%04X`, r)
			} else {
				e.out.WriteRune(r)
			}
		}
	case strings.ContainsFunc(value, unicode.IsControl) || e.quote != "" && strings.Contains(value, "'"):
		return fmt.Errorf(`the variable %s holds a quote or a line break; write it in double quotes, "${%[1]s}"`, name)
	default:
		e.out.WriteString(value)
	}
	return nil
}
