//go:build linux

package release

import (
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/rdmastat/rdmastat/internal/testing/testenv"
	"github.com/rdmastat/rdmastat/internal/testing/testenv/servers"
	"github.com/rdmastat/rdmastat/test/internal/rig"
)

var (
	commentedKey = regexp.MustCompile(`(?m)^( *)# ( *(\[|\w+ = ))`)
	serverURL    = regexp.MustCompile(`https?://[^"'\s]+`)
	listenKey    = regexp.MustCompile(`\blisten = .*`)
)

func TestSampleConfigurationsRun(t *testing.T) {
	forEachRelease(t, func(t *testing.T, b baseline) {
		if capturing() {
			b.write(t, "sample.toml", rig.Run(t, 0, "", "-sample-config").Stdout())
		}
		sample := b.read(t, "sample.toml")
		configs := map[string]string{"sample": sample, "uncommented": commentedKey.ReplaceAllString(sample, "$1$2")}
		for _, path := range glob(t, b.path("configs/*.toml")) {
			configs[filepath.Base(path)] = testenv.Read(t, path)
		}
		for name, config := range configs {
			t.Run(name, func(t *testing.T) {
				db := startDatabase(t)
				p := rig.Command(t, confined(t, config, db), "-once", "-replay", b.path("recordings/v1.rec"))
				p.Cmd.Env = append(p.Cmd.Env, "INFLUX_URL="+db.url, "INFLUX_TOKEN=token")
				assert.Equal(t, 0, p.Start().Wait())
			})
		}
	})
}

// confined points a sample's servers, ports and folders at the test's own.
func confined(t *testing.T, config string, db *database) string {
	config = serverURL.ReplaceAllLiteralString(config, db.url)
	config = listenKey.ReplaceAllLiteralString(config, fmt.Sprintf("listen = %q", servers.FreeAddress(t)))
	return strings.ReplaceAll(config, "/var/lib/rdmastat", t.TempDir())
}
