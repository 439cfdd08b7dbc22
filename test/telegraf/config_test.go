//go:build linux

package telegraf

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rdmastat/rdmastat/internal/testing/testenv"
	"github.com/rdmastat/rdmastat/test/internal/rig"
)

// Telegraf and the standalone program each run the same tables, and must write the same files.
func TestKeysHaveTelegrafsMeanings(t *testing.T) {
	filters := []string{
		``,
		`fieldinclude = ["rx_*", "up"]`,
		`fieldexclude = ["*_bytes", "up"]`,
		"fieldinclude = ['*_p*', 'up']\nfieldexclude = ['rx_*']\nnamedrop = ['rdma_hw*']",
		`tagpass = { device = ["rxe0"], backend = ["sys*"] }`,
		`tagpass = { port = ["*"] }`,
		`tagpass = { site = ["input"], device = [] }`,
		`tagdrop = { port = ["1"], backend = ["nldev"] }`,
		"tagpass = { device = ['rxe?'] }\ntagdrop = { device = ['rxe1'] }\nnamepass = ['rdma_port', 'rdma_device']",
		"[outputs.file.tagpass]\n[outputs.file.tagdrop]\ndevice = []",
	}
	env := []string{"SET=value", "EMPTY="}
	input := `
[global_tags]
  site = "global"
  rail = "global"
  a = "${SET-d}|${EMPTY-d}|${UNSET-d}"
  b = "${SET:-d}|${EMPTY:-d}|${UNSET:-d}"
  c = "${SET:?no}|${EMPTY?no}"
  d = "${SET:+d}|${EMPTY:+d}|${EMPTY+d}|${UNSET+d}"
  e = "$SET|$UNSET|$${SET}"
` + demoInput(t, `
  interval = "20ms"
  tags = { site = "input", rail = "input" }
  [[inputs.rdmastat.device]]
    match = ["rxe0"]
    static_tags = { rail = "device" }`)
	tables := func(dir string) string {
		text := input
		for i, filter := range filters {
			text += fmt.Sprintf("[[outputs.file]]\nfiles = [%q]\n%s\n", filepath.Join(dir, fmt.Sprint(i)), filter)
		}
		return text
	}

	ours, theirs := t.TempDir(), t.TempDir()
	alone := testenv.Command(t, "-config", testenv.Save(t, "[agent]\nhostname = 'node'\n"+tables(ours)))
	alone.Env = append(alone.Env, env...)
	finish(t, alone)
	telegraf := command(t, tables(theirs))
	telegraf.Env = append(telegraf.Env, env...)
	runUntil(t, telegraf, func(_, log string) bool { return strings.Contains(log, "has ended") })

	for i, filter := range filters {
		want := rig.Parse(t, testenv.Read(t, filepath.Join(theirs, fmt.Sprint(i))))
		require.NotEmpty(t, want, filter)
		assert.Equal(t, want, rig.Parse(t, testenv.Read(t, filepath.Join(ours, fmt.Sprint(i)))), filter)
	}
}
