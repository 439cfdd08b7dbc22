package config

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/rdmastat/rdmastat/internal/option"
)

// unfilled stands in for a variable that has no value, so that the rest of the file can be checked.
// Unicode keeps the character for such use.
const unfilled = "\ufdd0"

var (
	plainVariable  = regexp.MustCompile(`^\$(\w+)`)
	bracedVariable = regexp.MustCompile(`^\$\{(\w+)(?:(:?)([-+?])([^}\n]*))?\}`)
)

// expansion is a text with its variables filled in.
type expansion struct {
	text string
	// unset and unsetInOutputs are about the variables that became [unfilled].
	unset, unsetInOutputs []error
	warnings              []string
}

// expander fills in environment variables before the text is parsed, as Telegraf does, so that
// one can stand for a number or a list too. It follows TOML's comments and quotes, so that a
// password arrives as it is, whatever characters it holds.
type expander struct {
	scanner
	expansion
	out    strings.Builder
	lookup func(variable string) (value string, set bool)

	lineBegun  bool
	depth      int // of brackets and braces
	inOutputs  bool
	warnedLine int
}

// expand replaces $VAR where it is set, and ${VAR} with the shell's operators -, + and ?.
func expand(text string, lookup func(string) (string, bool)) (expansion, error) {
	e := expander{scanner: scanner{rest: text, line: 1}, lookup: lookup}
	for e.rest != "" {
		if e.rest[0] != '$' {
			e.copy()
		} else if err := e.variable(); err != nil {
			return expansion{}, errors.Join(append(e.unset, e.onLine(err))...)
		}
	}
	e.text = e.out.String()
	return e.expansion, nil
}

func (e *expander) onLine(err error) error { return fmt.Errorf("line %d: %w", e.line, err) }

func (e *expander) copy() {
	if e.quote == "" {
		c := e.rest[0]
		switch c {
		case '[', '{':
			if e.depth == 0 && !e.lineBegun {
				e.inOutputs = strings.HasPrefix(strings.TrimLeft(e.rest, "[ \t"), "outputs")
			}
			e.depth++
		case ']', '}':
			e.depth--
		}
		e.lineBegun = c != '\n' && (e.lineBegun || c != ' ' && c != '\t')
	}
	e.out.WriteString(e.next())
}

func (e *expander) variable() error {
	switch {
	case strings.HasPrefix(e.rest, "$${"):
		e.out.WriteString("${")
		e.rest = e.rest[3:]
		return nil
	case strings.HasPrefix(e.rest, "${"):
		return e.braced()
	case strings.HasPrefix(e.rest, "$$") && e.warnedLine != e.line:
		e.warnedLine = e.line
		e.warnings = append(e.warnings, fmt.Sprintf(`line %d: Telegraf reads $$ as one sign, but rdmastat keeps both; `+
			`write $ for one, or \u0024$ in double quotes for two`, e.line))
	}
	match := plainVariable.FindStringSubmatch(e.rest)
	if match != nil {
		value, set := e.lookup(match[1])
		if set {
			e.rest = e.rest[len(match[0]):]
			return e.insert(match[1], value)
		}
	}
	e.copy()
	return nil
}

func (e *expander) braced() error {
	match := bracedVariable.FindStringSubmatch(e.rest)
	if match == nil || strings.Contains(match[4], "${") {
		return errors.New("write a variable as ${NAME}, ${NAME:-default} or ${NAME:?message}, " +
			"with no other inside it, and a literal ${ as $${")
	}
	e.rest = e.rest[len(match[0]):]
	name, colon, operator, word := match[1], match[2], match[3], match[4]
	value, set := e.lookup(name)
	given := set && (value != "" || colon == "")
	switch {
	case operator == "-" && !given, operator == "+" && given:
		e.out.WriteString(word) // written in the file, so escaped already
	case operator == "?" && !given && set:
		e.leaveUnfilled(fmt.Errorf("the variable %s is empty; %s", name, cmp.Or(word, "give it a value")))
	case operator == "?" && !given:
		e.leaveUnfilled(fmt.Errorf("the variable %s is not set; %s", name, cmp.Or(word, "set it")))
	case operator == "" && !given && e.inOutputs && option.Mask(name) != name:
		// It may be a part of a password.
		e.leaveUnfilled(fmt.Errorf("the variable %s is not set; set it, or write a literal ${ as $${",
			option.Mask(name)))
	case operator == "" && !given:
		e.leaveUnfilled(fmt.Errorf("the variable %s is not set; set it, or give a default with ${%[1]s:-default}",
			name))
	default:
		return e.insert(name, value)
	}
	return nil
}

func (e *expander) leaveUnfilled(err error) {
	if e.quote == "" {
		e.out.WriteString(`"` + unfilled + `"`)
	} else {
		e.out.WriteString(unfilled)
	}
	if e.inOutputs && e.quote != "" {
		e.unsetInOutputs = append(e.unsetInOutputs, e.onLine(err))
	} else {
		e.unset = append(e.unset, e.onLine(err))
	}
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
		return fmt.Errorf(`the variable %s contains a quote or a line break; write it in double quotes, "${%[1]s}"`, name)
	default:
		e.out.WriteString(value)
	}
	return nil
}
