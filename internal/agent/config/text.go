package config

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"unicode/utf8"

	"github.com/BurntSushi/toml"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// maxSize limits the file, and again its text once variables are filled in.
const maxSize = 1 << 20

// readText returns a file's text with LF line ends. The file is UTF-8, or UTF-16 with a byte order mark.
func readText(path string) (string, error) {
	f, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(f, maxSize+1))
	if err != nil {
		return "", err
	}
	if len(data) > maxSize {
		return "", fmt.Errorf("%s: is larger than %d MiB; is it the configuration file?", path, maxSize>>20)
	}
	// Text without a mark passes unchanged, so that a bad byte is reported and not replaced.
	data, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return "", fmt.Errorf("%s: %w", path, err)
	}
	// TOML allows both line ends, but the parser would keep the CR in a string of several lines.
	text := strings.ReplaceAll(string(data), "\r\n", "\n")
	for i, line := range strings.Split(text, "\n") {
		if err := checkEncoding(line); err != nil {
			return "", fmt.Errorf("%s: line %d: %w", path, i+1, err)
		}
	}
	return text, nil
}

// checkEncoding names the cause where the parser would only name a byte.
func checkEncoding(line string) error {
	switch {
	case strings.Contains(line, "\x00"):
		return errors.New("has NUL bytes, like UTF-16 without a byte order mark, or UTF-32; save the file as UTF-8")
	case !utf8.ValidString(line):
		return errors.New("is not UTF-8 text, but perhaps Latin-1 or Windows-1252; save the file as UTF-8")
	case strings.Contains(line, "\r"):
		return errors.New("has a bare carriage return (CR); save the file with LF or CRLF line ends")
	default:
		return nil
	}
}

func parse(text string) (map[string]any, error) {
	if err := checkShape(text); err != nil {
		return nil, err
	}
	var table map[string]any
	_, err := toml.Decode(text, &table)
	syntax, ok := errors.AsType[toml.ParseError](err)
	if !ok {
		return table, err
	}
	lines := strings.Split(text, "\n")
	number := min(max(syntax.Position.Line, 1), len(lines))
	line, problem := lines[number-1], syntax.Message
	// The parser quotes what it trips over.
	if maySpillSecret(syntax.LastKey+" "+line) && !strings.Contains(problem, "already") {
		problem = "not valid TOML (the text is not shown, as it may be a credential)"
	}
	return nil, fmt.Errorf("line %d: %.200s; %s", number, problem, syntaxFix(line, syntax.Message))
}

func maySpillSecret(text string) bool {
	text = strings.ToLower(text)
	// In an output it may stand under any mistyped key.
	for _, word := range []string{"outputs.", "pass", "token", "secret", "auth", "header", "http_", "url", "tls_key"} {
		if strings.Contains(text, word) {
			return true
		}
	}
	return false
}

func syntaxFix(line, message string) string {
	switch {
	case strings.Contains(line, "\ufeff"):
		return "the line contains a byte order mark, as where two files were joined; remove it"
	case strings.ContainsAny(line, "“”‘’„"):
		return `replace the curly quotes with straight ones (")`
	case strings.ContainsAny(line, "\u00a0\u200b\u202f"):
		return "the line contains a no-break or invisible space; type it again"
	case strings.HasPrefix(line, "```"):
		return "remove the Markdown fences around the configuration"
	case strings.Contains(message, "already"):
		return "give it once, and write a table that repeats in double brackets"
	case strings.Contains(message, "escape"):
		return `write a backslash as \\, or use single quotes`
	default:
		return `write key = value, with text and durations in quotes ("10s"), and comments after #`
	}
}
