package oncall_test

import (
	"fmt"
	"maps"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rdmastat/rdmastat/internal/testing/testenv"
	"github.com/rdmastat/rdmastat/test/internal/rig"
)

const (
	module = "github.com/rdmastat/rdmastat"
	top    = module + "/internal/cli/top"
	doctor = module + "/internal/cli/doctor"
	report = module + "/internal/cli/report"
)

// dependencies returns a package and all that it links. It fails if there is no such package.
func dependencies(t *testing.T, pkg string) map[string]bool {
	cmd := exec.Command("go", "list", "-deps", "-f", "{{if not .Standard}}{{.ImportPath}}{{end}}", pkg)
	cmd.Dir = testenv.Root(t)
	out, err := cmd.Output()
	require.NoError(t, err)
	paths := map[string]bool{}
	for path := range strings.FieldsSeq(string(out)) {
		paths[path] = true
	}
	return paths
}

// Go initializes every linked package, whichever command runs. What that allocates stands in for
// both time and memory here, since unlike them it does not depend on the machine's load.
func TestTheViewsCostTheDaemonNextToNothing(t *testing.T) {
	const maxBytes, maxAllocations = 128 << 10, 1500
	daemon, viewsOnly := dependencies(t, "./internal/agent"), map[string]bool{}
	maps.Copy(daemon, dependencies(t, "./plugins/backends/all"))
	for _, view := range []string{top, doctor, report} {
		for path := range dependencies(t, view) {
			viewsOnly[path] = !daemon[path]
		}
	}

	p := rig.Command(t, "", "-version")
	p.Cmd.Env = append(p.Cmd.Env, "GODEBUG=inittrace=1")
	require.Zero(t, p.Start().Wait())
	var bytes, allocations int
	for _, line := range regexp.MustCompile(`init (\S+) .* clock, (.*)`).FindAllStringSubmatch(p.Stderr(), -1) {
		var b, n int
		_, err := fmt.Sscanf(line[2], "%d bytes, %d allocs", &b, &n)
		require.NoError(t, err)
		if line[1] == top || line[1] == doctor {
			assert.Zero(t, n, "allocations of %s", line[1])
		}
		if viewsOnly[line[1]] {
			bytes, allocations = bytes+b, allocations+n
		}
	}
	assert.Positive(t, bytes, "the trace was not understood")
	assert.LessOrEqual(t, bytes, maxBytes)
	assert.LessOrEqual(t, allocations, maxAllocations)
}

func TestNoStagedHostIsLinkedIn(t *testing.T) {
	linked := dependencies(t, "./cmd/rdmastat")
	require.Contains(t, linked, top)
	const helpers = "/internal/testing/"
	require.DirExists(t, testenv.Root(t)+helpers)
	for path := range linked {
		assert.NotContains(t, path, module+helpers)
	}
}
