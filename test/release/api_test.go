//go:build linux

package release

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rdmastat/rdmastat/internal/testing/testenv"
)

const module = "github.com/rdmastat/rdmastat"

func TestAPIOnlyGrows(t *testing.T) {
	find := exec.Command("go", "tool", "-modfile=test/release/apidiff.mod", "-n", "apidiff")
	find.Dir = testenv.Root(t)
	program := strings.TrimSpace(output(t, find))
	apidiff := func(t *testing.T, args ...string) string {
		cmd := exec.Command(program, args...)
		cmd.Dir = sourceTree(t)
		// The same on every machine, and what "make build" has already compiled.
		cmd.Env = append(os.Environ(), "GOOS=linux", "GOARCH=amd64", "CGO_ENABLED=0",
			"GOFLAGS=-trimpath -buildvcs=false")
		return output(t, cmd)
	}
	today := filepath.Join(t.TempDir(), "api.zip")
	apidiff(t, "-m", "-w", today, module)

	forEachRelease(t, func(t *testing.T, b baseline) {
		if capturing() {
			captureAPI(t, b, today)
		}
		// apidiff's exit status is 0 whatever it finds.
		assert.Empty(t, apidiff(t, "-m", "-incompatible", b.path("api.zip"), today))
	})
}

// captureAPI keeps, of apidiff's archive, the module's name and the packages that others can import.
func captureAPI(t *testing.T, b baseline, whole string) {
	list := exec.Command("go", "list", "-f", `{{if and .GoFiles (ne .Name "main")}}{{.ImportPath}}.x{{end}}`, "./...")
	list.Dir = sourceTree(t)
	libraries := strings.Fields(output(t, list))
	b.pack(t, "api.zip", openArchive(t, whole), func(entry string) bool {
		return entry == "module" || slices.Contains(libraries, entry) && !strings.Contains(entry, "/internal/")
	})
}

func output(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	var stderr strings.Builder
	cmd.Stderr = &stderr
	stdout, err := cmd.Output()
	require.NoError(t, err, "%v:\n%s", cmd.Args, &stderr)
	return string(stdout)
}
