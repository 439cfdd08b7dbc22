//go:build linux

package release

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rdmastat/rdmastat/test/internal/rig"
)

const usersValue = "users-own"

// tagTables begin each table in which a user can give tags.
var tagTables = map[string]string{
	"global": "[global_tags]\n",
	"vendor": "[inputs.rdmastat.vendor.mellanox.static_tags]\n",
	"device": "[[inputs.rdmastat.device]]\nmatch = ['*']\n[inputs.rdmastat.device.static_tags]\n",
}

func TestReservedTagNamesAreFrozen(t *testing.T) {
	forEachRelease(t, func(t *testing.T, b baseline) {
		names := namesInUse(t, b)
		if capturing() {
			captureRefusals(t, b, names)
		}
		refused := b.facts(t, "tags.txt").words("refused")
		require.NotEmpty(t, refused)
		for _, name := range refused {
			t.Run(name, func(t *testing.T) { assert.True(t, refusesTag(t, b, name), "global_tags now takes it") })
		}

		free := slices.DeleteFunc(names, func(name string) bool { return slices.Contains(refused, name) })
		require.NotEmpty(t, free)
		for table, header := range tagTables {
			t.Run(table, func(t *testing.T) {
				for _, recording := range b.recordings(t) {
					for some := range slices.Chunk(free, 256) { // the most that a table takes
						config := b.read(t, "everything.toml") + header + tagLines(some...)
						printed := rig.Run(t, 0, config, "-once", "-replay", recording).Stdout()
						if table == "global" {
							requireUsersTags(t, rig.Parse(t, printed), some)
						}
					}
				}
			})
		}
	})
}

// namesInUse returns the measurements, tags and fields that the program gives or its manual names.
func namesInUse(t *testing.T, b baseline) []string {
	// InfluxDB keeps "time", and what begins with "_", for itself.
	names := append(captures(quotedName, manual(t)), "time", "_site")
	for _, field := range captures(fieldRow, manual(t)) {
		names = append(names, field+"_per_second") // the manual gives rdma_rates by this rule
	}
	sources := [][]string{{"-demo"}, {"-replay", filepath.Join(sourceTree(t), "examples", "synthetic.rec")}}
	for _, recording := range b.recordings(t) {
		sources = append(sources, []string{"-replay", recording})
	}
	for _, args := range sources {
		for _, p := range rig.Parse(t, rig.Run(t, 0, b.read(t, "everything.toml"), args...).Stdout()) {
			names = slices.AppendSeq(slices.AppendSeq(append(names, p.Name), maps.Keys(p.Tags)), maps.Keys(p.Fields))
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func captureRefusals(t *testing.T, b baseline, names []string) {
	f := facts{}
	for _, name := range names {
		if refusesTag(t, b, name) {
			f.add("refused", name)
		}
	}
	b.write(t, "tags.txt", f.String())
}

func refusesTag(t *testing.T, b baseline, name string) bool {
	config := tagTables["global"] + tagLines(name)
	p := rig.Command(t, config, "-once", "-replay", b.path("recordings/v1.rec")).Start()
	return p.Wait() == 2 && strings.Contains(p.Stderr(), name)
}

func tagLines(names ...string) string {
	var lines strings.Builder
	for _, name := range names {
		fmt.Fprintf(&lines, "%q = %q\n", name, usersValue)
	}
	return lines.String()
}

// requireUsersTags wants our names to give way wherever they meet the user's.
func requireUsersTags(t *testing.T, points []rig.Point, names []string) {
	require.NotEmpty(t, points)
	for _, p := range points {
		for _, name := range names {
			if p.Tags[name] != usersValue || p.Fields[name] != nil {
				t.Fatalf("%s has %s as the tag %q and as the field %v", p.Name, name, p.Tags[name], p.Fields[name])
			}
		}
	}
}
