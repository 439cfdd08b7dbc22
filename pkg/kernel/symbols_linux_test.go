package kernel

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestSymbols(t *testing.T) {
	filler := strings.Repeat("0000000000000000 t other\n", 10000)
	for line, want := range map[string]bool{
		"0000000000000000 T fix\t[core]\n":           true,
		"ffffffff81000000 T fix\n":                   true,
		"0000000000000000 T fix\t[core]":             true,
		"0000000000000000 T fix\t[another]\n":        false,
		"0000000000000000 r __ksymtab_fix\t[core]\n": false,
		"0000000000000000 T fixed\t[core]\n":         false,
	} {
		root := t.TempDir()
		require.NoError(t, os.WriteFile(root+"/kallsyms", []byte(filler+line), 0o644))
		found, err := Live(root, root).HasSymbol("core", "fix")
		require.NoError(t, err)
		assert.Equal(t, want, found, line)
	}
}

func TestSymbolsThatCannotBeTold(t *testing.T) {
	for _, target := range []string{"missing", "/dev/null", "/dev/zero", "."} {
		root := t.TempDir()
		require.NoError(t, os.Symlink(target, root+"/kallsyms"))
		_, err := Live(root, root).HasSymbol("core", "fix")
		require.Error(t, err, target)
		assert.NotContains(t, err.Error(), root)
	}
}

func TestSymbolsAreReadOnceForEachLoad(t *testing.T) {
	root := t.TempDir()
	h := Live(root, root)
	has := func(listed string) bool {
		require.NoError(t, os.WriteFile(root+"/kallsyms", []byte("0 T "+listed+"\t[core]\n"), 0o644))
		found, err := h.HasSymbol("core", "fix")
		require.NoError(t, err)
		return found
	}
	assert.False(t, has("other"))
	require.NoError(t, os.MkdirAll(root+"/module/core", 0o755))
	assert.True(t, has("fix"), "loaded late")
	assert.True(t, has("other"), "not read again")
	require.NoError(t, os.Rename(root+"/module/core", root+"/module/old"))
	require.NoError(t, os.Mkdir(root+"/module/core", 0o755))
	assert.False(t, has("other"), "another build was loaded")
}
