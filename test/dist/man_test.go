//go:build linux

package dist

import (
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rdmastat/rdmastat/internal/testing/testenv"
)

func matches(pattern, text string) []string {
	var found []string
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		found = append(found, match[1])
	}
	return found
}

func TestManPageFormats(t *testing.T) {
	warnings, err := exec.Command(testenv.Need(t, "groff"), "-man", "-Tutf8", "-ww", "-z", testenv.Root(t)+"/packaging/rdmastat.1").CombinedOutput()
	require.NoError(t, err)
	assert.Empty(t, string(warnings))
}

func TestManPageAgreesWithHelp(t *testing.T) {
	program := testenv.Binary(t)
	page := strings.ReplaceAll(testenv.Read(t, testenv.Root(t)+"/packaging/rdmastat.1"), `\-`, "-")
	documented := func(heading string) []string {
		_, section, _ := strings.Cut(page, heading+"\n")
		section, _, _ = strings.Cut(section, "\n.S")
		return matches(`(?m)^\.TP\n\.B[IR]? (-[\w-]+)`, section)
	}
	const flag = `(?m)^  (-[\w-]+)`

	help := run(t, program, "-h")
	assert.ElementsMatch(t, append(matches(flag, help), "-h"), documented(".SH OPTIONS"))

	_, list, _ := strings.Cut(help, "\nCommands")
	list, _, _ = strings.Cut(list, "\n\n")
	commands := matches(`(?m)^  (\w+)`, list)
	require.Contains(t, commands, "record")
	assert.ElementsMatch(t, commands, matches(`(?m)^\.SS (\w+)`, page))
	for _, command := range commands {
		flags := slices.Concat(documented(".SS "+command), []string{"-config", "-demo", "-replay"})
		if command == "why" { // it does not read this host
			flags = append(documented(".SS why"), "-demo")
		}
		assert.ElementsMatch(t, matches(flag, run(t, program, command, "-h")), flags, command)
	}
}
