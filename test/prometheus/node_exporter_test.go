//go:build linux

package prometheus

import (
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rdmastat/rdmastat/internal/testing/fakehost"
	"github.com/rdmastat/rdmastat/internal/testing/testenv"
	"github.com/rdmastat/rdmastat/internal/testing/testenv/servers"
)

// expand turns a_{b,c} into a_b and a_c.
func expand(pattern string) (names []string) {
	before, rest, _ := strings.Cut(pattern, "{")
	choices, after, _ := strings.Cut(rest, "}")
	for choice := range strings.SplitSeq(choices, ",") {
		names = append(names, before+choice+after)
	}
	return names
}

type sample struct{ labels, value string }

// samples returns those of a page with one device and port, by their names after a prefix.
func samples(page, prefix string) map[string]sample {
	found := map[string]sample{}
	for _, m := range regexp.MustCompile(`(?m)^`+prefix+`(\w+)\{(.*)\} (.+)$`).FindAllStringSubmatch(page, -1) {
		found[m[1]] = sample{m[2], m[3]}
	}
	return found
}

func TestNodeExporterTable(t *testing.T) {
	program := testenv.Need(t, "prometheus-node-exporter")
	host := fakehost.New(t.TempDir())
	device := host.Add("mlx5_0", fakehost.MLX5())
	// No two values are alike, so no two rows can be swapped.
	for i, name := range device.Standard {
		device.Set("ports/1/counters/"+name, 100+i)
	}
	device.Set("ports/1/counters/local_link_integrity_errors", 7) // these two have four bits
	device.Set("ports/1/counters/excessive_buffer_overrun_errors", 8)

	address := servers.FreeAddress(t)
	start(t, program, "--web.listen-address", address, "--path.sysfs", host.Root+"/sys", "--collector.disable-defaults", "--collector.infiniband")
	theirs := samples(fetch(t, "http://"+address+"/metrics"), "node_infiniband_")
	ours := samples(fetch(t, "http://"+startRdmastat(t, host, "1s", "")+"/metrics"), "rdma_")
	require.Contains(t, theirs, "port_data_received_bytes_total")

	var listed []string
	rows := regexp.MustCompile("(?m)^\\| `(.*[^_])` \\| `(.*)` \\|$").FindAllStringSubmatch(testenv.Read(t, "../../docs/migrating.md"), -1)
	for _, row := range rows {
		from, to := expand(row[1]), expand(row[2])
		require.Len(t, to, len(from), row[0])
		for i := range from {
			assert.Equal(t, theirs[from[i]].value, ours[to[i]].value, "%s against %s", from[i], to[i])
			for label := range strings.SplitSeq(theirs[from[i]].labels, ",") {
				renamed := strings.NewReplacer("firmware_version=", "fw_version=", "hca_type=", "model=").Replace(label)
				assert.Contains(t, strings.Split(ours[to[i]].labels, ","), renamed, to[i])
			}
		}
		listed = append(listed, from...)
	}
	assert.ElementsMatch(t, slices.Collect(maps.Keys(theirs)), listed)
}
