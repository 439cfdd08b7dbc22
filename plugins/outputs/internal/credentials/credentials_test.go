//go:build linux

package credentials

import (
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// pipe returns the name that a shell's <(...) would give.
func pipe(t *testing.T) (string, *os.File) {
	r, w, err := os.Pipe()
	require.NoError(t, err)
	t.Cleanup(func() {
		r.Close()
		w.Close()
	})
	return fmt.Sprintf("/dev/fd/%d", r.Fd()), w
}

func TestWhatIsNoCredentialIsRefused(t *testing.T) {
	dir := t.TempDir()
	fifo, huge := filepath.Join(dir, "fifo"), filepath.Join(dir, "huge")
	require.NoError(t, syscall.Mkfifo(fifo, 0o600))
	require.NoError(t, os.WriteFile(huge, nil, 0o600))
	require.NoError(t, os.Truncate(huge, 4<<30))
	silent, _ := pipe(t)

	for path, want := range map[string]string{
		"/dev/zero": "is larger than 4 MiB",
		fifo:        "is a pipe with nothing to read",
		silent:      "did not end within 2s",
		huge:        "is larger than 4 MiB",
	} {
		_, err := ReadFile("tls_key", path)
		assert.ErrorContains(t, err, "tls_key: "+path+" "+want)
	}
}

func TestAPipeThatDeliversIsRead(t *testing.T) {
	path, w := pipe(t)
	go func() {
		fmt.Fprint(w, "token")
		w.Close()
	}()
	data, err := ReadFile("token_file", path)
	require.NoError(t, err)
	assert.Equal(t, "token", string(data))
}
