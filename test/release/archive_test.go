//go:build linux

package release

import (
	"archive/zip"
	"io/fs"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// pack keeps the chosen files as a zip archive without times, so that it comes out the same again.
func (b baseline) pack(t *testing.T, name string, files fs.FS, keep func(path string) bool) {
	var packed strings.Builder
	archive := zip.NewWriter(&packed)
	require.NoError(t, fs.WalkDir(files, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || !keep(path) {
			return err
		}
		content, err := fs.ReadFile(files, path)
		if err != nil {
			return err
		}
		w, err := archive.Create(path)
		if err != nil {
			return err
		}
		_, err = w.Write(content)
		return err
	}))
	require.NoError(t, archive.Close())
	b.write(t, name, packed.String())
}

func openArchive(t *testing.T, path string) fs.FS {
	archive, err := zip.OpenReader(path)
	require.NoError(t, err)
	t.Cleanup(func() { archive.Close() })
	return archive
}
