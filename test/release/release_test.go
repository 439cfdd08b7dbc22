//go:build linux

// Package release holds today's program to what each release promised. A release's baseline is a
// folder of testdata. "make baseline" fills it by running these same tests on the released
// program, with -capture, so that no expected value comes from today's code.
package release

import (
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/rdmastat/rdmastat/internal/testing/testenv"
)

var (
	captureDir  = flag.String("capture", "", "write the baseline of $RDMASTAT_BIN into this `folder`")
	captureTree = flag.String("tree", "", "with -capture, the `folder` of that program's source")
)

func capturing() bool { return *captureDir != "" }

// sourceTree is the source of the program under test.
func sourceTree(t *testing.T) string {
	if capturing() {
		return *captureTree
	}
	return testenv.Root(t)
}

// baseline is the folder that holds what is kept of one release.
type baseline string

func forEachRelease(t *testing.T, test func(*testing.T, baseline)) {
	dirs := []string{*captureDir}
	if !capturing() {
		dirs = glob(t, "testdata/*")
	}
	for _, dir := range dirs {
		t.Run(filepath.Base(dir), func(t *testing.T) { test(t, baseline(dir)) })
	}
}

func (b baseline) path(name string) string { return filepath.Join(string(b), name) }

func (b baseline) read(t *testing.T, name string) string { return testenv.Read(t, b.path(name)) }

func (b baseline) write(t *testing.T, name, content string) {
	require.NoError(t, os.WriteFile(b.path(name), []byte(content), 0o644))
}

func (b baseline) recordings(t *testing.T) []string { return glob(t, b.path("recordings/*.rec")) }

// withNativeAER returns a synthetic.rec that shows who handles PCIe errors. That of 612f816 does not,
// so its zeros are left out, and the names of rdma_pcie are held on this one.
func withNativeAER(t *testing.T) string {
	return filepath.Join(sourceTree(t), "examples", "synthetic.rec")
}

// copyOf returns a copy of a baseline's directory, with files in place of its links.
func copyOf(t *testing.T, dir string) string {
	copied := t.TempDir()
	out, err := exec.Command("cp", "-RL", dir+"/.", copied).CombinedOutput()
	require.NoError(t, err, "%s", out)
	return copied
}

// glob returns absolute paths, and at least one.
func glob(t *testing.T, pattern string) []string {
	t.Helper()
	pattern, err := filepath.Abs(pattern)
	require.NoError(t, err)
	paths, err := filepath.Glob(pattern)
	require.NoError(t, err)
	require.NotEmpty(t, paths, pattern)
	return paths
}
