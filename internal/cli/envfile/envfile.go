// Package envfile reads the files of systemd's EnvironmentFile. They look like a shell's, but
// nothing is expanded, and a quote or a # within a value is text.
package envfile

import (
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/rdmastat/rdmastat/internal/host/text"
)

const maxSize = 1 << 20

const (
	singleQuoted = `'[^']*'`
	doubleQuoted = `"(?:[^"\\]|\\.)*"`
	quoted       = `(?:` + singleQuoted + `|` + doubleQuoted + `)`
)

var (
	// line is an assignment, with its name, its quoted parts and its bare rest, or any other line.
	line = text.Pattern(`(?s)[ \t]*([A-Za-z_]\w*)[ \t]*=[ \t]*((?:` + quoted + `[ \t]*)*)((?:[^\\\r\n]|\\.)*)` +
		`|[^\r\n]+`)
	quotedPart = text.Pattern(`(?s)` + quoted)
	// Each of these has what stays in its groups. A backslash at a line's end joins two lines.
	quotedEscape = text.Pattern("\\\\(?:\n|([\"\\\\`$]))")
	bareEscape   = text.Pattern(`\\(?:[\r\n]|(.))|[ \t]+$`)
)

// Read returns a file's variables. Like systemd, it passes over lines that assign none.
func Read(path string) (map[string]string, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	content, err := io.ReadAll(io.LimitReader(file, maxSize+1))
	if err != nil {
		return nil, err
	}
	if len(content) > maxSize {
		return nil, fmt.Errorf("%s is larger than %d MiB", path, maxSize>>20)
	}
	variables := map[string]string{}
	for _, match := range line().FindAllStringSubmatch(string(content), -1) {
		if name := match[1]; name != "" {
			variables[name] = unquote(match[2]) + bareEscape().ReplaceAllString(match[3], "$1")
		}
	}
	return variables, nil
}

func unquote(parts string) string {
	var value strings.Builder
	for _, part := range quotedPart().FindAllString(parts, -1) {
		inner := part[1 : len(part)-1]
		if part[0] == '"' {
			inner = quotedEscape().ReplaceAllString(inner, "$1")
		}
		value.WriteString(inner)
	}
	return value.String()
}
