package config

import (
	"bytes"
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

// readText returns a file as UTF-8 with Unix line ends, whichever editor saved it.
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
	text, err := toUTF8(data)
	if err != nil {
		return "", fmt.Errorf("%s: %w", path, err)
	}
	text = strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text)
	var clean strings.Builder
	number := 0
	for line := range strings.Lines(text) {
		number++
		// Files that were joined with cat have a byte order mark each.
		line = strings.TrimPrefix(line, "\ufeff")
		if !utf8.ValidString(line) && strings.HasPrefix(strings.TrimSpace(line), "#") {
			line = strings.ToValidUTF8(line, "?")
		}
		if !utf8.ValidString(line) || strings.Contains(line, "\x00") {
			return "", fmt.Errorf("%s: line %d: is not UTF-8 text; save the file as UTF-8", path, number)
		}
		clean.WriteString(line)
	}
	return clean.String(), nil
}

// toUTF8 knows UTF-16 by its byte order mark, or else by the zero half of the ASCII character with
// which any TOML begins. Other text passes unchanged, so that a bad byte is reported with its line.
func toUTF8(data []byte) (string, error) {
	var unmarked transform.Transformer = transform.Nop
	switch bytes.IndexByte(data, 0) {
	case 0:
		unmarked = unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM).NewDecoder()
	case 1:
		unmarked = unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM).NewDecoder()
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(unmarked), data)
	return string(text), err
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
	case strings.ContainsAny(line, "“”‘’„"):
		return `replace the curly quotes with straight ones (")`
	case strings.ContainsAny(line, "\u00a0\u200b\u202f"):
		return "the line holds a no-break or invisible space; type it again"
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
