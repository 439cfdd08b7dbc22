package config

import (
	"encoding/binary"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
	"unicode/utf16"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rdmastat/rdmastat/internal/monitor"
	"github.com/rdmastat/rdmastat/internal/option"
	_ "github.com/rdmastat/rdmastat/plugins/backends/all"
	_ "github.com/rdmastat/rdmastat/plugins/outputs/all"
)

func load(t *testing.T, text string) (*Config, error) {
	path := filepath.Join(t.TempDir(), "my.toml")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return Load(path)
}

// build goes as far as the agent does before it opens anything.
func build(cfg *Config) ([]Output, error) {
	c, err := cfg.NewViewer(monitor.Options{})
	if err != nil {
		return nil, err
	}
	c.Close()
	return cfg.NewOutputs(slog.New(slog.DiscardHandler))
}

func mustLoad(t *testing.T, text string) *Config {
	t.Helper()
	cfg, err := load(t, text)
	require.NoError(t, err)
	return cfg
}

func TestDefaults(t *testing.T) {
	none, err := Load("")
	require.NoError(t, err)
	for _, cfg := range []*Config{none, mustLoad(t, ""), mustLoad(t, "[agent]\n[[inputs.rdmastat]]")} {
		assert.Equal(t, Agent{
			Interval: option.Duration(10 * time.Second), FlushInterval: option.Duration(10 * time.Second), RoundInterval: true,
			MetricBatchSize: 1000, MetricBufferLimit: 10000, BufferStrategy: "disk", BufferMaxBytes: 268435456,
		}, cfg.Agent)
		assert.Equal(t, monitor.DefaultConfig(), cfg.Input)
		made, err := build(cfg)
		require.NoError(t, err)
		require.Len(t, made, 1)
		assert.Equal(t, "outputs.file", made[0].String())
	}
}

func encodeUTF16(text string, order binary.AppendByteOrder) string {
	var data []byte
	for _, unit := range utf16.Encode([]rune(text)) {
		data = order.AppendUint16(data, unit)
	}
	return string(data)
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	const clean = "# café\n[agent]\ninterval = \"30s\"\n[global_tags]\nsite = \"Zürich 🏔\"\n"
	for name, text := range map[string]string{
		"seconds as number": strings.Replace(clean, `"30s"`, "30", 1),
		"seconds as float":  strings.Replace(clean, `"30s"`, "30.0", 1),
		"empty precision":   strings.Replace(clean, "[agent]", "[agent]\nprecision = \"\"", 1),
	} {
		t.Run(name, func(t *testing.T) {
			cfg := mustLoad(t, text)
			assert.Equal(t, 30*time.Second, time.Duration(cfg.Agent.Interval))
			assert.Equal(t, map[string]string{"site": "Zürich 🏔"}, cfg.GlobalTags)
		})
	}
}

func TestVariables(t *testing.T) {
	t.Setenv("PLAIN", "v")
	t.Setenv("EMPTY", "")
	t.Setenv("AWKWARD", "a\"b\\c'd#e${PLAIN}\nf\n")
	t.Setenv("NUMBER", "42")
	t.Setenv("LIST", `["sysfs"]`)
	cfg := mustLoad(t, `# ${NOT_SET} isn't needed in a comment
[agent]
metric_batch_size = ${NUMBER} # nor ${NOT_SET} here
metric_buffer_limit = ${NOT_SET:-77}
[global_tags]
a = "x#${PLAIN}\"${PLAIN}"
b = "${NOT_SET:-one two}|${EMPTY:-d}|${PLAIN:-d}|${EMPTY}|${NOT_SET:-}"
c = "${AWKWARD}"
d = 'C:\${PLAIN}'
e = "$${PLAIN} $PLAIN $NOT_SET pa$$word $"
f = """
"${PLAIN}""""
g = "${PLAIN}"
[[inputs.rdmastat]]
backends = ${LIST}
`)
	assert.Equal(t, map[string]string{
		"a": `x#v"v`, "b": "one two|d|v||", "c": "a\"b\\c'd#e${PLAIN}\nf", "d": `C:\v`, "e": "${PLAIN} v $NOT_SET pa$$word $", "f": `"v"`, "g": "v",
	}, cfg.GlobalTags)
	assert.Equal(t, []int{42, 77}, []int{cfg.Agent.MetricBatchSize, cfg.Agent.MetricBufferLimit})
	assert.Equal(t, []string{"sysfs"}, cfg.Input.Backends)
}

func TestAnOutputsVariableIsNeededOnlyByThatOutput(t *testing.T) {
	cfg := mustLoad(t, "[[outputs.influxdb_v2]]\nbucket = 'b'\ntoken = \"${NOT_SET}\"")
	_, err := build(cfg)
	assert.ErrorContains(t, err, "my.toml: line 3: the variable NOT_SET is not set")
	cfg.PrintOnly("json")
	_, err = build(cfg)
	assert.NoError(t, err)
}

func TestSizes(t *testing.T) {
	for text, want := range map[string]option.Size{`100000`: 100000, `"500MB"`: 500e6, `"1.5 GiB"`: 1610612736, `"64kib"`: 65536, `1e9`: 1e9} {
		assert.Equal(t, want, mustLoad(t, "[agent]\nbuffer_max_bytes = "+text).Agent.BufferMaxBytes)
	}
}

func TestErrorsNameTheFileThePlaceAndTheFix(t *testing.T) {
	t.Setenv("QUOTED", "s3cret'")
	for _, c := range [][2]string{
		{"[agent]\nintervall = '1s'", `agent.intervall: unknown key; did you mean "interval"?`},
		{"[agent]\nInterval = '1s'", `did you mean "interval"?`},
		{"interval = '1s'", "interval: unknown key here; move it under [agent]"},
		{"[[inputs.rdmastat]]\nprecision = '1s'", "move it under [agent]"},
		{"[[inputs.rdmastat]]\ninterval = '-1s'", "inputs.rdmastat.interval: must be positive"},
		{"[agent]\nprecision = '2s'\n[[inputs.rdmastat]]\ninterval = '1s'", "overwrite each other"},
		{"[[inputs.rdmastat]]\n[[inputs.rdmastat.device]]\nrates = true", "move it directly under [[inputs.rdmastat]]"},
		{"[[inputs.rdmastat]]\ntags = { device = 'x' }", "my.toml: inputs.rdmastat.tags.device: "},
		{"[tags]", "under [global_tags]"},
		{"[agent]\ninterval = 0", "agent.interval: must be positive"},
		{"[agent]\nflush_interval = '-1s'", "agent.flush_interval: must be positive"},
		{"[agent]\nflush_jitter = '-1s'", "agent.flush_jitter: must not be negative"},
		{"[agent]\ninterval = 1000000000", "a bare number counts seconds"},
		{"[agent]\ninterval = '10 sec'", `agent.interval: "10 sec" is not a duration`},
		{"[agent]\ninterval = 10s", `line 2: `},
		{"[agent]\ninterval = “10s”", "curly quotes"},
		{"```toml\n[agent]\n```", "remove the Markdown fences"},
		{"[agent]\ninterval =\u00a0'1s'", "no-break"},
		{"[agent]\n[agent]", "line 2: Key 'agent' has already been defined"},
		{"[agent]\ninterval = '100ms'\nprecision = '1s'", "overwrite each other"},
		{"[agent]\nmetric_batch_size = 0", "agent.metric_batch_size: must be positive"},
		{"[agent]\nmetric_buffer_limit = -1", "agent.metric_buffer_limit: must be positive"},
		{"[agent]\ndebug = 'true'", "agent.debug: found a string; write true or false"},
		{"[agent]\nbuffer_strategy = 'file'", `write "memory" or "disk"`},
		{"[agent]\nbuffer_max_bytes = 100", "at least 64 KiB"},
		{"[agent]\nbuffer_max_bytes = '1M'", "is not a size"},
		{"[global_tags]\nrack = 7", "global_tags.rack: found a number; write a string in quotes"},
		{"[global_tags]\ndevice = 'x'", "my.toml: global_tags.device: "},
		{"[global_tags]\nsite = 'Z\xfcrich'", "line 2: is not UTF-8"},
		{"[global_tags]\nsite = \"${NOT_SET}\"", "line 2: the variable NOT_SET is not set"},
		{"[global_tags]\nsite = \"${A:=x}\"", "${NAME:-default}"},
		{"[inputs.rdmastat]", "double brackets"},
		{"[[inputs.cpu]]", "inputs.cpu: only Telegraf takes this"},
		{"[[inputs.rdmastat]]\n[[inputs.rdmastat]]", "found 2 of these tables"},
		{"[[inputs.rdmastat]]\nbackends = ['sysf']", `inputs.rdmastat.backends: unknown backend "sysf"; did you mean "sysfs"?`},
		{"[[inputs.rdmastat]]\n[inputs.rdmastat.backend.nldev]\nowner = true", "inputs.rdmastat.backend.nldev.owner: unknown key"},
		{"[[outputs.influx]]", `did you mean "influxdb"?`},
		{"[[outputs.file]]\nnamepass = ['[a']", "outputs.file.namepass: bad pattern"},
		{"[[outputs.file]]\n[[outputs.file]]\ndata_format = 'jsonl'", `outputs.file (number 2).data_format: unknown format "jsonl"; did you mean "json"?`},
		{"[[outputs.file]]\nfiles = []", "outputs.file.files: the list is empty"},
		{"[[outputs.prometheus]]", "outputs.prometheus.listen: "},
		{"[[outputs.influxdb]]\nalias = 'a'\n[[outputs.influxdb]]", "outputs.influxdb (number 2).alias: is required"},
		{"[[outputs.influxdb]]\nalias = 'a'\n[[outputs.influxdb_v2]]\nalias = 'a'", `another output is called "a"`},
		{"[[outputs.influxdb]]\npasswd = s3cret", "line 2: not valid TOML"},
		{"[[outputs.influxdb]]\nhttp_headers = { 'Authorization: Bearer s3cret' = 1 }", "http_headers.Authorization...: found a number"},
		{"[[outputs.influxdb]]\npwd = hunter", "line 2: not valid TOML"},
		{"[[outputs.influxdb]]\npassword = 'abc'\ns3cretZZ='x'", "outputs.influxdb.s3c...: unknown key"},
		{"[[outputs.influxdb]]\npassword = 'a${s3cretZZ}'", "line 2: the variable s3c... is not set"},
		{"[[outputs.influxdb]]\npassword = s3cret", "line 2: not valid TOML"},
		{"[[outputs.influxdb]]\npasword = \"s3cret\"", `did you mean "password"?`},
		{"[[outputs.influxdb]]\npassword = '${QUOTED}'", "write it in double quotes"},
		{"[[outputs.influxdb]]\n[outputs.influxdb.http_headers]\nX-Key = 0xs3cret", "line 3: not valid TOML"},
		{"a = " + strings.Repeat("[", 100000), "nests more than 32 deep"},
		{strings.Repeat("a.", 100000) + "a = 1", "nests more than 32 deep"},
		{strings.Repeat("#", 1<<20+1), "larger than 1 MiB"},
	} {
		t.Run(c[1], func(t *testing.T) {
			cfg, err := load(t, c[0])
			if err == nil {
				_, err = build(cfg)
			}
			require.ErrorContains(t, err, c[1])
			assert.ErrorContains(t, err, "my.toml: ")
			assert.NotContains(t, err.Error(), "s3cret")
		})
	}
}

func TestAliasCannotLeadOutOfTheBufferDirectory(t *testing.T) {
	made, err := build(mustLoad(t, "[agent]\nbuffer_strategy = 'disk'\nbuffer_directory = '/state'\n[[outputs.influxdb]]\nalias = '../a b'"))
	require.NoError(t, err)
	assert.Equal(t, "/state/..%2Fa%20b.spool", made[0].Spool.Path)
}

func FuzzDecode(f *testing.F) {
	f.Add(Sample())
	f.Add("[agent]\ninterval = \"${A:-1s}\"\n[[outputs.file]]\nfiles = ['''$A''', \"\\\"\"]")
	f.Fuzz(func(t *testing.T, text string) {
		cfg := defaults("")
		if cfg.decode(text) == nil {
			assert.Positive(t, cfg.Agent.Interval)
		}
		if expanded, err := expand(text, os.LookupEnv); err == nil && !strings.Contains(text, "$") {
			assert.Equal(t, text, expanded.text)
		}
	})
}
