package main

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestSavedDashboardsAreCurrent(t *testing.T) {
	files, err := generate()
	require.NoError(t, err)
	paths, err := filepath.Glob("../*.json")
	require.NoError(t, err)
	require.Len(t, paths, len(files))
	for _, path := range paths {
		saved, err := os.ReadFile(path)
		require.NoError(t, err)
		require.Equal(t, string(files[filepath.Base(path)]), string(saved), `%s: run "make dashboard"`, path)
	}
}
