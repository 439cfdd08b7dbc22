package vendors_test

import (
	"maps"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rdmastat/rdmastat/internal/host/vendors"
)

// named returns the names of one kind in a file of testdata, by driver.
func named(t *testing.T, file, kind string) map[string][]string {
	t.Helper()
	text, err := os.ReadFile("testdata/" + file)
	require.NoError(t, err)
	names := map[string][]string{}
	for line := range strings.SplitSeq(string(text), "\n") {
		if columns := strings.Split(line, "\t"); columns[0] == kind {
			names[columns[1]] = append(names[columns[1]], columns[2])
		}
	}
	require.NotEmpty(t, names)
	return names
}

// used returns the counters that feed one of a driver's fields, or count as its errors.
func used(d vendors.Driver) (names []string) {
	for _, m := range d.Mappings() {
		for _, source := range m.Sources {
			added, taken := vendors.Terms(source)
			names = slices.Concat(names, added, taken)
		}
	}
	return slices.AppendSeq(names, maps.Keys(d.Faults))
}

func TestEveryNameInATableIsTheDrivers(t *testing.T) {
	linux, later := named(t, "linux.txt", "counter"), named(t, "later.txt", "counter")
	for _, d := range vendors.Drivers {
		source := strings.Replace(d.Name, "bng_re", "bnxt_re", 1)
		has := slices.Concat(linux[source], later[source])
		for _, file := range linux["standard"] {
			has = append(has, vendors.Standard+file)
		}
		for _, name := range slices.Concat(used(d), d.Unsound, d.Shared) {
			assert.True(t, slices.Contains(has, name), "%s has no %q", d.Name, name)
		}
		for _, gauge := range d.Gauges {
			assert.True(t, slices.ContainsFunc(has, vendors.Driver{Gauges: []string{gauge}}.IsGauge), "%s: %s", d.Name, gauge)
		}
	}
}

func TestNoErrorIsCountedAsAFieldAndAgainByItself(t *testing.T) {
	for _, d := range vendors.Drivers {
		for _, m := range d.Mappings() {
			for _, source := range m.Sources {
				added, _ := vendors.Terms(source)
				for _, name := range added {
					assert.Zero(t, d.Fault(name), "%s: %s feeds %v", d.Name, name, m.Field)
				}
			}
		}
	}
}

func TestNoErrorCounterOfTheSourceIsOverlooked(t *testing.T) {
	alarming := regexp.MustCompile(`(?i)err|drop|discard|exceed|retr|nak|_num_\w+e$`)
	passedOver := map[string]string{
		// Recovered, or a request that the peer's program got wrong, which the peer counts.
		"bnxt_re": `^recoverable_errors|^res_`,
		// A verb that was refused, which its caller sees.
		"efa": `^cmds_err|^(alloc|create|reg|mmap)_`,
		// Not about RDMA packets, or of no known meaning.
		"irdma": `^rxVlanErrors|^tcpIn(Opt|Proto)Errors`,
		"hns":   `^trp_get_`,
		"mlx4":  `_wrfe$|^rq_num_(rire|rae)`, // flushes, and what the peer counts
		// Parts of *_cqe_error, or of what is resent.
		"mlx5": `_(remote|local)_|^implied_nak_seq_err|^roce_adp_retrans_to`,
		"rxe":  `^ack_deferred`,
	}
	for driver, names := range named(t, "linux.txt", "counter") {
		if driver == "standard" || driver == "hfi1" { // hfi1 has hundreds, for debugging its chip
			continue
		}
		known := used(vendors.Lookup(driver))
		for _, name := range names {
			excused := passedOver[driver] != "" && regexp.MustCompile(passedOver[driver]).MatchString(name)
			if alarming.MatchString(name) && !excused {
				assert.True(t, slices.Contains(known, name), "%s: nothing is made of %s", driver, name)
			}
		}
	}
}

func TestPauseCountersAreSpelledAsInTheSource(t *testing.T) {
	linux := named(t, "linux.txt", "pause")
	for _, p := range vendors.Pauses {
		for _, pattern := range strings.Fields(p.Priority + " " + p.Global) {
			has := func(direction string) bool {
				return slices.Contains(linux[p.Driver], strings.NewReplacer("X", direction, "P", "3").Replace(pattern))
			}
			assert.True(t, has("rx") || has("tx"), "%s has no %s", p.Driver, pattern)
		}
	}
}

func TestVirtualFunctionsAreThoseOfTheSource(t *testing.T) {
	linux := named(t, "linux.txt", "vf")
	for _, d := range vendors.Drivers {
		var want []uint16
		for _, text := range linux[d.Name] {
			id, err := strconv.ParseUint(text, 0, 16)
			require.NoError(t, err)
			want = append(want, uint16(id))
		}
		assert.ElementsMatch(t, want, d.VFs, d.Name)
	}
}

func TestLogPatternsAreSpelledAsInTheSource(t *testing.T) {
	linux := named(t, "log.txt", "log")
	for _, d := range append(slices.Clip(vendors.Drivers), vendors.Driver{Name: "core", Log: vendors.CoreLog}) {
		for _, p := range d.Log {
			holds := func(format string) bool { return strings.Contains(": "+format, p.Text) }
			source := strings.Replace(d.Name, "bng_re", "bnxt_re", 1)
			assert.True(t, slices.ContainsFunc(linux[source], holds), "%s never logs %q", d.Name, p.Text)
			ends := func(later vendors.LogPattern) bool { return later.Effect.Ends(p.Reason) }
			assert.True(t, p.Effect != vendors.Fatal || slices.ContainsFunc(d.Log, ends), "nothing ends %q", p.Text)
		}
	}
}
