//go:build linux

package release

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rdmastat/rdmastat/internal/testing/testenv"
	"github.com/rdmastat/rdmastat/test/internal/rig"
)

// A release's examples/outside stands for the programs that users wrote from its docs.
func TestReleasedOutsideModulesStillWork(t *testing.T) {
	if capturing() {
		t.Skip("the release's own tests cover this")
	}
	for _, released := range glob(t, "testdata/*/outside") {
		t.Run(filepath.Base(filepath.Dir(released)), func(t *testing.T) {
			module, program := copyOf(t, released), filepath.Join(t.TempDir(), "outside")
			runGo(t, module, "work", "init", ".", testenv.Root(t))
			runGo(t, module, "build", "-o", program, ".")
			assert.Regexp(t, `(?m)^ok\s`, runGo(t, module, "test", "-count=1", "./..."), "no test ran")

			t.Setenv("RDMASTAT_BIN", program)
			assert.NotEmpty(t, rig.Parse(t, rig.Run(t, 0, "", "-demo", "-once").Stdout(), "rdma_traffic"))
		})
	}
}

// runGo has the settings of "make build", to reuse what that compiled.
func runGo(t *testing.T, dir string, args ...string) string {
	t.Helper()
	cmd := exec.Command("go", args...)
	cmd.Dir = dir
	cmd.Env = append(os.Environ(), "GOWORK="+filepath.Join(dir, "go.work"), "CGO_ENABLED=0", "GOFLAGS=-trimpath -buildvcs=false")
	out, err := cmd.CombinedOutput()
	require.NoError(t, err, "%v:\n%s", cmd.Args, out)
	return string(out)
}
