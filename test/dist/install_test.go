//go:build linux

package dist

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/rdmastat/rdmastat/internal/testing/testenv"
)

func TestGoInstall(t *testing.T) {
	const module = "github.com/rdmastat/rdmastat"
	git, root, scratch := testenv.Need(t, "git"), testenv.Root(t), t.TempDir()
	repository := filepath.Join(scratch, "repository")

	// The dependencies come from this machine's module cache, which must know the whole graph.
	run(t, "go", "-C", root, "mod", "download")
	cache := strings.TrimSpace(run(t, "go", "env", "GOMODCACHE"))
	env := append(os.Environ(),
		"GIT_CONFIG_GLOBAL="+os.DevNull, "GIT_CONFIG_NOSYSTEM=1", "GIT_ALLOW_PROTOCOL=file",
		"GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=url.file://"+repository+".insteadOf", "GIT_CONFIG_VALUE_0=https://"+module,
		"GOPROXY=file://"+cache+"/cache/download", "GONOPROXY="+module, "GOSUMDB=off", "GOTOOLCHAIN=local",
		// A cache of its own keeps the made-up version out of the user's; -trimpath lets it share compiled packages.
		"GOMODCACHE="+scratch+"/modules", "GOFLAGS=-modcacherw -trimpath", "CGO_ENABLED=0", "GOBIN="+scratch,
	)
	offline := func(program string, args ...string) string {
		cmd := exec.Command(program, args...)
		cmd.Env = env
		return output(t, cmd)
	}

	// The checkout as it is now, committed or not, and without what .gitignore names.
	offline(git, "init", "--bare", "--initial-branch=main", repository)
	inRepository := func(args ...string) string {
		return offline(git, append([]string{"-C", root, "--git-dir", repository, "--work-tree", root, "-c", "user.name=test", "-c", "user.email="}, args...)...)
	}
	inRepository("add", "--all")
	inRepository("commit", "--message", "test")
	commit := inRepository("rev-parse", "HEAD")[:12]

	offline("go", "install", module+"/cmd/rdmastat@latest")
	assert.Regexp(t, `^rdmastat v0\.0\.0-\d{14}-`+commit+`\n$`, run(t, scratch+"/rdmastat", "-version"))
	assert.Contains(t, run(t, scratch+"/rdmastat", "-demo"), "rdma_port,device=rxe0,")
}
