package store_test

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rdmastat/rdmastat/internal/store"
)

func TestALockKeepsOthersOutUntilItsFileGoes(t *testing.T) {
	path := filepath.Join(t.TempDir(), "new", "lock")
	first, err := store.TryLock(path)
	require.NoError(t, err)
	_, err = store.TryLock(path)
	require.ErrorIs(t, err, store.ErrLocked)
	assert.True(t, first.Held())

	first.Release()
	second, err := store.TryLock(path)
	require.NoError(t, err)
	defer second.Release()
	require.NoError(t, os.Remove(path))
	assert.False(t, second.Held())
}

func TestOnlyThoseWhoMayWriteTheDirectoryCanOpenALock(t *testing.T) {
	for dirMode, want := range map[os.FileMode]os.FileMode{0o755: 0o600, 0o775: 0o660, 0o777: 0o666} {
		dir := t.TempDir()
		require.NoError(t, os.Chmod(dir, dirMode))
		owner := os.Geteuid()
		if owner == 0 {
			owner = 1234
			require.NoError(t, os.Chown(dir, owner, -1))
		}
		lock, err := store.TryLock(dir + "/lock")
		require.NoError(t, err)
		lock.Release()

		info, err := os.Stat(dir + "/lock")
		require.NoError(t, err)
		assert.Equal(t, want, info.Mode())
		assert.EqualValues(t, owner, info.Sys().(*syscall.Stat_t).Uid)
	}
}

func TestOnlyTemporaryFilesAreRemoved(t *testing.T) {
	dir := t.TempDir()
	kept := []string{".other123", ".state", ".state.swp", "state", "state123"}
	for _, name := range append([]string{".state8674665223082153551"}, kept...) {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), nil, 0o600))
	}
	store.RemoveTemporaryFiles(dir + "/state")
	left, err := filepath.Glob(dir + "/*")
	require.NoError(t, err)
	for i := range left {
		left[i] = filepath.Base(left[i])
	}
	assert.Equal(t, kept, left)
}

func TestReadFileHasALimit(t *testing.T) {
	path := filepath.Join(t.TempDir(), "file")
	require.NoError(t, store.WriteFile(path, []byte("four"), 0o644))
	content, err := store.ReadFile(path, 4)
	require.NoError(t, err)
	assert.Equal(t, "four", string(content))
	_, err = store.ReadFile(path, 3)
	assert.ErrorIs(t, err, store.ErrTooLarge)
}
