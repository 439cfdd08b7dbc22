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

// commonTags are those that every point of a device has, or can have through vendor_tags.
const commonTags = `host device port vendor driver protocol node_type model board_id fw_version node_guid sys_image_guid
	node_desc pci_address numa_node function parent link_layer netdev port_guid`

func TestUsersMayNameATagAsTheyLikeButAfterTheCommonOnes(t *testing.T) {
	forEachRelease(t, func(t *testing.T, b baseline) {
		// InfluxDB keeps "time", and what begins with "_", for itself.
		refused := append(strings.Fields(commonTags), "time", "_site")
		for _, name := range refused {
			assert.True(t, refusesTag(t, b, name), name)
		}

		free := slices.DeleteFunc(namesInUse(t, b), func(name string) bool {
			return slices.Contains(refused, name) || strings.HasPrefix(name, "_")
		})
		require.NotEmpty(t, free)
		for table, header := range tagTables {
			t.Run(table, func(t *testing.T) {
				for _, recording := range b.recordings(t) {
					for some := range slices.Chunk(free, 256) { // the most that a table takes
						config := b.read(t, "everything.toml") + header + tagLines(some...)
						printed := rig.Run(t, 0, config, "-once", "-replay", recording).Stdout()
						if table == "global" {
							plain := rig.Run(t, 0, b.read(t, "everything.toml"), "-once", "-replay", recording).Stdout()
							requireUsersTags(t, rig.Parse(t, plain), rig.Parse(t, printed), some)
						}
					}
				}
			})
		}
	})
}

// namesInUse returns the measurements, tags and fields that the program gives or its manual names.
func namesInUse(t *testing.T, b baseline) []string {
	names := captures(quotedName, manual(t))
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

// requireUsersTags wants each point to have all that it has without them, and all of the user's tags.
// Only a name that a driver chose gives way.
func requireUsersTags(t *testing.T, plain, tagged []rig.Point, names []string) {
	require.NotEmpty(t, plain)
	require.Len(t, tagged, len(plain))
	driversNames := []string{"rdma_counters", "rdma_hw_counters", "rdma_hw_gauges", "rdma_ethtool", "rdma_qp_counters"}
	for i, p := range tagged {
		require.Subset(t, p.Tags, plain[i].Tags, p.Name)
		require.Len(t, p.Tags, len(plain[i].Tags)+len(names), p.Name)
		require.Len(t, p.Fields, len(plain[i].Fields), p.Name)
		if !slices.Contains(driversNames, p.Name) {
			require.Equal(t, plain[i].Fields, p.Fields, p.Name)
		}
		for name := range p.Fields {
			require.NotContains(t, p.Tags, name, p.Name)
		}
	}
}
