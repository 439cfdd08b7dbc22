//go:build linux

package release

import (
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rdmastat/rdmastat/internal/testing/testenv"
	"github.com/rdmastat/rdmastat/test/internal/rig"
)

// spool.zip holds the release's buffer_directory, and the lines that it printed as it filled that.
const (
	spoolFolder  = "buffer"
	spooledLines = "lines"
)

func spoolConfig(dir string, db *database) string {
	return fmt.Sprintf("[agent]\nbuffer_strategy = 'disk'\nbuffer_directory = %q\n", filepath.Join(dir, spoolFolder)) +
		db.outputV1() + db.outputV2()
}

func TestSpoolIsDeliveredWholeAndOnce(t *testing.T) {
	if capturing() {
		forEachRelease(t, captureSpool)
	}
	testSpool(t, spoolConfig)
}

// A release's buffer_directory is mostly today's state directory, so its user may drop the key.
func TestSpoolInTheStateDirectoryIsDeliveredWholeAndOnce(t *testing.T) {
	testSpool(t, func(_ string, db *database) string { return db.outputV1() + db.outputV2() })
}

func testSpool(t *testing.T, outputs func(dir string, db *database) string) {
	forEachRelease(t, func(t *testing.T, b baseline) {
		archive, dir, db := openArchive(t, b.path("spool.zip")), t.TempDir(), startDatabase(t)
		require.NoError(t, os.CopyFS(dir, archive))
		spooled, err := fs.ReadFile(archive, spooledLines)
		require.NoError(t, err)
		require.NotEmpty(t, spooled)

		// Today's own poll is told from the spool's by its tag.
		config := testenv.Save(t, outputs(dir, db)+noDevices+"[global_tags]\nrun = 'today'\n")
		for _, want := range []string{string(spooled), ""} {
			p := rig.Command(t, "", "-config", config, "-once")
			p.Cmd.Env = append(p.Cmd.Env, "STATE_DIRECTORY="+filepath.Join(dir, spoolFolder))
			require.Equal(t, 0, p.Start().Wait())
			assert.NotContains(t, p.Stderr(), "damaged", "the spool must be read, not salvaged")
			for _, path := range []string{writeV1, writeV2} {
				assert.Equal(t, want, withoutLines(db.take(path), "run=today"), path)
			}
		}
	})
}

func captureSpool(t *testing.T, b baseline) {
	outage := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusServiceUnavailable)
	}))
	defer outage.Close()
	dir := t.TempDir()
	witness := fmt.Sprintf("[[outputs.file]]\nfiles = [%q]\n", filepath.Join(dir, spooledLines))
	config := spoolConfig(dir, &database{url: outage.URL}) + witness
	rig.Run(t, 1, config, "-replay", b.path("recordings/rxe.rec"))
	b.pack(t, "spool.zip", os.DirFS(dir), func(string) bool { return true })
}

func withoutLines(text, marker string) string {
	var kept strings.Builder
	for line := range strings.Lines(text) {
		if !strings.Contains(line, marker) {
			kept.WriteString(line)
		}
	}
	return kept.String()
}
