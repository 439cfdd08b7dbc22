package config

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rdmastat/rdmastat/internal/option"
	"github.com/rdmastat/rdmastat/pkg/metric"
)

var update = flag.Bool("update", false, "write telegraf_keys.txt")

// telegrafsSource returns the folder of the version that go.mod requires.
func telegrafsSource(t *testing.T) string {
	out, err := exec.Command("go", "list", "-f", "{{.Dir}}", "github.com/influxdata/telegraf").Output()
	require.NoError(t, err)
	return strings.TrimSpace(string(out))
}

// keysInTelegrafsSource returns the keys of each table.
func keysInTelegrafsSource(t *testing.T) map[string][]string {
	root := telegrafsSource(t)
	read := func(patterns ...string) (text string) {
		for _, pattern := range patterns {
			paths, err := filepath.Glob(filepath.Join(root, pattern))
			require.NoError(t, err)
			require.NotEmpty(t, paths, pattern)
			for _, path := range paths {
				data, err := os.ReadFile(path)
				require.NoError(t, err)
				if !strings.HasSuffix(path, "_test.go") {
					text += string(data)
				}
			}
		}
		return text
	}
	find := func(pattern, text string) (words []string) {
		for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
			words = append(words, match[1])
		}
		require.NotEmpty(t, words, pattern)
		return words
	}
	block := func(start, text string) string { return find(`(?s)`+start+`(.*?)\n}`, text)[0] }
	const tag = `toml:"(\w+)"`
	config, tls := read("config/config.go"), read("plugins/common/tls/*.go")
	client := block("type ClientConfig struct", tls)
	v1 := find(tag, client+read("plugins/outputs/influxdb/*.go"))
	v2 := find(tag, client+read("plugins/outputs/influxdb_v2/*.go", "plugins/common/ratelimiter/*.go"))
	common := find(`"(\w+)"[,:]`, block(`Config\) missingTomlField`, config))
	return map[string][]string{
		"": find(`"(\w+)"`, strings.Join(find(`\n\t\tcase (".*):`, block(`Config\) LoadConfigData`, config)), "")),
		"agent": append(find(tag, block("type AgentConfig struct", config)),
			find(`(?m)^  (?:# )?(\w+) = `, read("cmd/telegraf/agent.conf"))...),
		"inputs":              find(`plugins/inputs/(\w+)"`, read("plugins/inputs/all/*.go")),
		"inputs.*":            slices.Concat(common, find(`\(tbl, "(\w+)"`, block(`Config\) buildInput`, config))),
		"outputs":             find(`plugins/outputs/(\w+)"`, read("plugins/outputs/all/*.go")),
		"outputs.*":           common,
		"outputs.file":        find(tag, read("plugins/outputs/file/*.go", "plugins/serializers/*/*.go")),
		"outputs.influxdb":    v1,
		"outputs.influxdb_v2": v2,
		// This version of Telegraf has none, so users rename one of the other two.
		"outputs.influxdb_v3": slices.DeleteFunc(slices.Concat(v1, v2), func(key string) bool {
			return !slices.Contains(v1, key) || !slices.Contains(v2, key)
		}),
		// Its table is what users rename to get ours.
		"outputs.prometheus": find(tag, block("type ServerConfig struct", tls)+read("plugins/outputs/prometheus_client/*.go")),
	}
}

func TestEveryKeyOfTelegrafsIsTakenOrNamedAsSuch(t *testing.T) {
	tables := keysInTelegrafsSource(t)
	if *update {
		text := "# Written by \"go test ./internal/agent/config -update\", from Telegraf's source.\n"
		for _, table := range slices.Sorted(maps.Keys(tables)) {
			for keys := range slices.Chunk(slices.Compact(slices.Sorted(slices.Values(tables[table]))), 4) {
				text += fmt.Sprintf("[%s] %s\n", table, strings.Join(keys, " "))
			}
		}
		require.NoError(t, os.WriteFile("telegraf_keys.txt", []byte(text), 0o644))
		telegrafKeys = text
	}
	require.Contains(t, tables["outputs.influxdb"], "user_agent")
	for table, keys := range tables {
		table = strings.NewReplacer("inputs.*", "inputs.rdmastat", "outputs.*", "outputs.influxdb").Replace(table)
		header := map[int]string{0: "[" + table + "]", 1: "[[" + table + "]]"}[strings.Count(table, ".")]
		for _, key := range keys {
			cfg := defaults("")
			err := cfg.report(cfg.decode(strings.TrimPrefix(header, "[]") + "\n" + key + " = 1"))
			assert.NotRegexp(t, "unknown key|did you mean", fmt.Sprint(err), "run this test with -update")
		}
	}
}

func TestEveryFormatOfTelegrafsIsTakenOrNamedAsSuch(t *testing.T) {
	paths, err := filepath.Glob(filepath.Join(telegrafsSource(t), "plugins/serializers/*/README.md"))
	require.NoError(t, err)
	require.NotEmpty(t, paths)
	for _, path := range paths {
		format := filepath.Base(filepath.Dir(path))
		for _, message := range messages(t, "[[outputs.file]]\ndata_format = '"+format+"'") {
			assert.Contains(t, message, "only Telegraf writes")
		}
	}
}

// messages returns all that is wrong with a file, without the file's name.
func messages(t *testing.T, text string) (all []string) {
	cfg, err := load(t, text)
	if err == nil {
		_, err = build(cfg)
	}
	for _, part := range option.Split(err) {
		_, message, named := strings.Cut(part.Error(), "my.toml: ")
		require.True(t, named, part)
		all = append(all, message)
	}
	return all
}

func assertBeginnings(t *testing.T, want, got []string) {
	t.Helper()
	got = slices.Clone(got)
	for i, message := range got {
		j := slices.IndexFunc(want, func(start string) bool { return strings.HasPrefix(message, start) })
		if j >= 0 {
			got[i] = want[j]
		}
	}
	assert.ElementsMatch(t, want, got)
}

func TestAllErrorsAtOnce(t *testing.T) {
	assertBeginnings(t, []string{
		"line 5: the variable NOT_SET is not set",
		"agent.logfile: only Telegraf takes this; remove it, or run rdmastat under Telegraf",
		"agent.interval: must be positive",
		"agent.debug: found a string",
		"global_tags.device: rdmastat has a tag",
		"global_tags.rack: found a number",
		"inputs.mdstat: only Telegraf takes this",
		"inputs.rdmastat.name_prefix: only Telegraf takes this",
		"inputs.rdmastat.timeout: no device answers in 1ns",
		"inputs.rdmastat.device_include: bad pattern",
		`inputs.rdmastat.backend.nldev.ownerz: unknown key; did you mean "owners"?`,
		"inputs.rdmastat.backend.nldev.rates: unknown key here; move it directly under",
		"inputs.rdmastat.backend.nldev.max_points: 0 is not positive",
		"inputs.rdmastat.backend.nldev.details: unknown name",
		"inputs.rdmastat.backend.sysfs.device_hw_counters: ",
		"inputs.rdmastat.vendor.melanox: unknown vendor",
		"inputs.rdmastat.vendor.melanox.vendor_tags: unknown name",
		"processors: only Telegraf takes this",
		"outputs.prometheus_client: only Telegraf takes this; use [[outputs.prometheus]]",
		"outputs.file.files: the list is empty",
		`outputs.file.data_format: only Telegraf writes "csv"`,
		"outputs.file.tagpass.device: bad pattern",
		"outputs.influxdb_v2.user_agent: only Telegraf takes this; remove it",
		"outputs.influxdb_v2.bucket: found a number",
		"outputs.influxdb_v2.token: only Telegraf reads @{store:key}",
		"line 38: the variable NOT_SET is not set; ask the network team",
		"outputs.prometheus.path: ",
	}, messages(t, `[agent]
logfile = ""
interval = 0
debug = "yes"
metric_batch_size = ${NOT_SET}
[global_tags]
device = "x"
rack = 7
[[inputs.mdstat]]
[[inputs.rdmastat]]
name_prefix = "x"
timeout = "1ns"
device_include = ["[a"]
[inputs.rdmastat.backend.nldev]
ownerz = true
rates = true
max_points = 0
details = ["nothing"]
[inputs.rdmastat.backend.sysfs]
device_hw_counters = "maybe"
[inputs.rdmastat.vendor.melanox]
vendor_tags = ["colour"]
[[processors.rename]]
[[outputs.prometheus_client]]
[[outputs.file]]
files = []
data_format = "csv"
tagpass = { device = ["[a"] }
[[outputs.influxdb_v2]]
user_agent = "telegraf"
bucket = 5
token = "@{vault:token}"




[[outputs.prometheus]]
listen = "${NOT_SET:?ask the network team}"
path = "metrics"
`))
}

func TestValuesOfTheInputAndTheOutputsAreReportedTogether(t *testing.T) {
	assertBeginnings(t, []string{"inputs.rdmastat.backends: ", "outputs.file.files: ", "outputs.prometheus.listen: "},
		messages(t, "[[inputs.rdmastat]]\nbackends = []\n[[outputs.file]]\nfiles = []\n[[outputs.prometheus]]"))
}

func TestASecretReferenceStopsOnlyWhatNeedsTheOutput(t *testing.T) {
	t.Setenv("TOKEN", "@{vault:s3cret}")
	cfg := mustLoad(t, "[global_tags]\nsite = '@{a:b}'\n[[outputs.influxdb]]\nhttp_headers = { Authorization = \"Token ${TOKEN}\" }")
	_, err := build(cfg)
	require.ErrorContains(t, err, "outputs.influxdb.http_headers.Authorization: only Telegraf reads @{store:key}")
	assert.NotContains(t, err.Error(), "s3cret")
	cfg.PrintOnly("json")
	_, err = build(cfg)
	assert.NoError(t, err)
}

func TestRequiredVariables(t *testing.T) {
	t.Setenv("EMPTY", "")
	assert.Equal(t, []string{
		"line 2: the variable EMPTY is empty; name the site",
		"line 3: the variable NOT_SET is not set; set it",
	}, messages(t, "[global_tags]\na = '${EMPTY:?name the site}'\nb = '${NOT_SET?}'\nc = '${EMPTY?x}'"))
}

func TestWarnings(t *testing.T) {
	cfg := mustLoad(t, "# $$\n[global_tags]\na = 'pa$$wo$$rd'\nb = \"$${X} \\u0024$\"")
	assert.Equal(t, map[string]string{"a": "pa$$wo$$rd", "b": "${X} $$"}, cfg.GlobalTags)
	require.Len(t, cfg.Warnings, 1)
	assert.Contains(t, cfg.Warnings[0], "my.toml: line 3: Telegraf reads $$ as one sign")
	assert.NotContains(t, cfg.Warnings[0], "wo$$rd")

	assert.Regexp(t, "my.toml: is empty", mustLoad(t, "# managed by a template\n").Warnings)
	assert.Empty(t, mustLoad(t, "[agent]").Warnings)
}

func TestTheInputsIntervalReplacesTheAgents(t *testing.T) {
	for written, want := range map[string]time.Duration{`"1m"`: time.Minute, `"0s"`: 5 * time.Second, "2": 2 * time.Second} {
		cfg := mustLoad(t, "[agent]\ninterval = '5s'\n[[inputs.rdmastat]]\ninterval = "+written)
		assert.Equal(t, want, time.Duration(cfg.Agent.Interval))
	}
}

func TestFiltersAlsoApplyToStandingPointsAndChangeNone(t *testing.T) {
	made, err := build(mustLoad(t, "[[outputs.file]]\nnamedrop = ['*_owner']\nfieldexclude = ['a']"))
	require.NoError(t, err)
	a, b := metric.Int("a", 1), metric.Int("b", 2)
	points := []metric.Point{{Name: "rdma_owner", Fields: []metric.Field{b}}, {Name: "rdma_qp", Fields: []metric.Field{a, b}}}
	want := []metric.Point{{Name: "rdma_qp", Fields: []metric.Field{b}}}
	assert.Equal(t, metric.Batch{Points: want, Standing: want}, made[0].Filter.Apply(metric.Batch{Points: points, Standing: points}))
	assert.Equal(t, []metric.Field{a, b}, points[1].Fields)
}
