package docs_test

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rdmastat/rdmastat/internal/agent/config"
	"github.com/rdmastat/rdmastat/internal/health"
	"github.com/rdmastat/rdmastat/internal/history"
	"github.com/rdmastat/rdmastat/internal/monitor"
	"github.com/rdmastat/rdmastat/internal/outputs/registry"
	"github.com/rdmastat/rdmastat/pkg/collector"
	_ "github.com/rdmastat/rdmastat/plugins/outputs/all" // for their samples
)

// The sample configuration is the one description of each key. This file makes the docs' tables from it.

func TestOptionTablesAreCurrent(t *testing.T) {
	sample := parseSample(t, config.Sample())
	manual := func(part, text string) { holdOptions(t, "reference/configuration.md", part, text) }
	manual("agent", sample.markdown(t, "agent"))
	manual("input", sample.markdown(t, "inputs.rdmastat"))
	manual("vendor", sample.markdown(t, "inputs.rdmastat.vendor.mellanox"))
	manual("device", sample.markdown(t, "inputs.rdmastat.device"))
	for _, table := range []string{"health", "health.limits", "health.expect", "health.override"} {
		holdOptions(t, "reference/health.md", table, sample.markdown(t, "inputs.rdmastat."+table))
	}
	holdOptions(t, "reference/history.md", "history", sample.markdown(t, "inputs.rdmastat.history"))
	holdOptions(t, "reference/health.md", "checks", "\n"+health.Manual())
	manual("every output", sample.markdown(t, everyOutput))

	var sections string
	for _, p := range collector.Plugins() {
		if p.Sample == "" {
			continue
		}
		name, readme := "inputs.rdmastat.backend."+p.Name, "../plugins/backends/"+p.Name+"/README.md"
		holdOptions(t, readme, "options", sample.markdown(t, name))
		sections += fmt.Sprintf("\n### `[%s]`\n\nSee the [%s backend](../%s).\n", name, p.Name, readme)
		sections += sample.markdown(t, name)
	}
	manual("backends", sections)

	sections = ""
	readmes := map[string]string{}
	for _, p := range registry.Kinds() {
		// The versions of one output, such as influxdb_v2, share a directory.
		readme := "../plugins/outputs/" + regexp.MustCompile(`_v\d+$`).ReplaceAllString(p.Name, "") + "/README.md"
		heading := fmt.Sprintf("\n### `[[outputs.%s]]`\n\n%s.", p.Name, p.Summary)
		table := sample.markdown(t, "outputs."+p.Name)
		readmes[readme] += heading + "\n" + table
		sections += heading + " See [its README](../" + readme + ").\n" + table
	}
	manual("outputs", sections)
	for readme, text := range readmes {
		holdOptions(t, readme, "options", text)
	}
}

// Telegraf's conventions want the input's sample both in a file and in its README.
func TestTelegrafSampleIsCurrent(t *testing.T) {
	const folder = "../plugins/inputs/rdmastat/"
	sample := monitor.SampleConfig() + "\n" + health.Sample() + "\n" + history.Sample
	holdFile(t, folder+"sample.conf", sample)
	holdBetween(t, folder+"README.md", "```toml @sample.conf\n", "```\n", sample)
}

func holdOptions(t *testing.T, path, part, text string) {
	holdBetween(t, path, "<!-- generated: "+part+" -->\n", "<!-- end -->", text+"\n")
}

func holdBetween(t *testing.T, path, start, end, text string) {
	page, err := os.ReadFile(path)
	require.NoError(t, err)
	before, rest, started := strings.Cut(string(page), start)
	_, after, ended := strings.Cut(rest, end)
	require.True(t, started && ended, "%s lacks %q or its end", path, start)
	holdFile(t, path, before+start+text+end+after)
}

func holdFile(t *testing.T, path, want string) {
	if *update {
		require.NoError(t, os.WriteFile(path, []byte(want), 0o644))
		return
	}
	got, err := os.ReadFile(path)
	require.NoError(t, err)
	assert.Equal(t, want, string(got), "%s: run go test ./docs -update", path)
}

// optionRow is the keys that stand together below one comment.
type optionRow struct {
	keys, values []string
	comment      []string // its lines, with any indent
}

// sampleTables holds the rows of each TOML table, by its name.
type sampleTables map[string][]*optionRow

// everyOutput names the keys that have no table of their own, and so are listed inside a comment.
const everyOutput = "every output"

var (
	sampleHeader    = regexp.MustCompile(`^[ #]*\[+([\w.]+)\]+$`)
	sampleKey       = regexp.MustCompile(`^ *(?:# +)?(\w+) = (.*)`)
	sampleComment   = regexp.MustCompile(`^ *(?:# +)?## (.*)`)
	sampleListedKey = regexp.MustCompile(`^##   (?:(\w+) = (\S+))?  +(.*)`)
)

func parseSample(t *testing.T, sample string) sampleTables {
	tables := sampleTables{}
	table, row := "", new(optionRow)
	for line := range strings.SplitSeq(sample, "\n") {
		header, key := sampleHeader.FindStringSubmatch(line), sampleKey.FindStringSubmatch(line)
		comment, listed := sampleComment.FindStringSubmatch(line), sampleListedKey.FindStringSubmatch(line)
		switch {
		case header != nil:
			table, row = header[1], new(optionRow)
		case listed != nil && listed[1] != "":
			row = &optionRow{keys: []string{listed[1]}, values: []string{listed[2]}, comment: []string{listed[3]}}
			tables[everyOutput] = append(tables[everyOutput], row)
		case listed != nil:
			row.comment = append(row.comment, listed[3])
		case comment != nil && row.keys != nil:
			row = &optionRow{comment: []string{comment[1]}}
		case comment != nil:
			row.comment = append(row.comment, comment[1])
		case key != nil:
			require.NotEmpty(t, row.comment, "%s.%s has no ## comment above it", table, key[1])
			if row.keys == nil {
				tables[table] = append(tables[table], row)
			}
			row.keys, row.values = append(row.keys, key[1]), append(row.values, key[2])
		default:
			row = new(optionRow)
		}
	}
	return tables
}

func (s sampleTables) markdown(t *testing.T, table string) string {
	require.NotEmpty(t, s[table], "the sample has no keys under %s", table)
	text := "\n| Key | Default | Meaning |\n|---|---|---|\n"
	for _, row := range s[table] {
		meaning, isExample := strings.CutSuffix(row.meaning(), " This is an example.")
		value := code(slices.Compact(slices.Clone(row.values)))
		if isExample {
			meaning, value = meaning+" For example, "+value+".", ""
		}
		text += fmt.Sprintf("| %s | %s | %s |\n", code(row.keys), value, meaning)
	}
	return text
}

// literalInComment finds what Markdown must show as it is: tables, strings, variables, paths and names.
var literalInComment = regexp.MustCompile(`\{ .* \}|"[^"]*"|\$\w+|<\w+>[\w/]*|\w+_\w+`)

// meaning returns the comment as one line of Markdown. An indented line lists names.
func (r *optionRow) meaning() string {
	var lines []string
	for _, line := range r.comment {
		if strings.HasPrefix(line, " ") {
			lines = append(lines, regexp.MustCompile(`\w+`).ReplaceAllString(strings.TrimSpace(line), "`$0`"))
		} else {
			lines = append(lines, literalInComment.ReplaceAllString(line, "`$0`"))
		}
	}
	return strings.ReplaceAll(strings.Join(lines, " "), "|", `\|`)
}
