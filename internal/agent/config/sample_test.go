package config

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rdmastat/rdmastat/internal/health"
	"github.com/rdmastat/rdmastat/internal/monitor"
	"github.com/rdmastat/rdmastat/internal/option"
	"github.com/rdmastat/rdmastat/internal/outputs/registry"
	"github.com/rdmastat/rdmastat/internal/testing/testenv"
)

func readProjectFile(t *testing.T, path string) string {
	data, err := os.ReadFile(filepath.Join(testenv.Root(t), path))
	require.NoError(t, err)
	return string(data)
}

func uncomment(sample string) string {
	return regexp.MustCompile(`(?m)^( *)# ( *(\[|\w+ = ))`).ReplaceAllString(sample, "$1$2")
}

func TestSampleShowsTrueDefaults(t *testing.T) {
	cfg := mustLoad(t, uncomment(Sample()))
	made, err := build(cfg)
	require.NoError(t, err)
	assert.Len(t, made, len(registry.Kinds()))
	assert.Equal(t, defaultAgent(), cfg.Agent)
	assert.Equal(t, monitor.DefaultConfig(), mustLoad(t, Sample()).Input)

	shown := cfg.Health
	shown.Ignore, shown.Skip, shown.Expect, shown.Override = nil, nil, nil, nil // empty, or an example
	shown.Limits = nil                                                          // they are generated from the defaults
	assert.Equal(t, health.DefaultConfig(), shown)
}

func TestOutputsSamplesShowTrueDefaults(t *testing.T) {
	require.NotEmpty(t, registry.Kinds())
	for _, p := range registry.Kinds() {
		_, keys, _ := strings.Cut(p.Sample, "\n")
		isExample := func(paragraph string) bool { return strings.Contains(paragraph, " example.") }
		table, err := parse(uncomment(strings.Join(slices.DeleteFunc(strings.Split(keys, "#\n"), isExample), "")))
		require.NoError(t, err)
		config := p.NewConfig()
		require.NoError(t, option.Decode(table, config))
		assert.Equal(t, fmt.Sprintf("%+v", p.NewConfig()), fmt.Sprintf("%+v", config))
	}
}

func keysOf(table reflect.Type) (keys []string) {
	for table.Kind() == reflect.Slice || table.Kind() == reflect.Map {
		table = table.Elem()
	}
	if table.Kind() != reflect.Struct {
		return nil
	}
	for _, field := range reflect.VisibleFields(table) {
		if key, _, _ := strings.Cut(field.Tag.Get("toml"), ","); key != "" {
			keys = append(append(keys, key), keysOf(field.Type)...)
		}
	}
	return keys
}

func TestEveryKeyIsInTheSampleAndTheManual(t *testing.T) {
	manual := readProjectFile(t, "docs/reference/configuration.md") + readProjectFile(t, "docs/reference/health.md") +
		readProjectFile(t, "docs/reference/history.md")
	keys := keysOf(reflect.TypeFor[document]())
	keys = append(keys, keysOf(reflect.TypeFor[common]())...)
	for _, p := range registry.Kinds() {
		keys = append(keys, keysOf(reflect.TypeOf(p.NewConfig()).Elem())...)
	}
	// The backends' keys are known only from their samples.
	for _, match := range regexp.MustCompile(`(?m)^  # +(\w+) = `).FindAllStringSubmatch(monitor.SampleConfig(), -1) {
		keys = append(keys, match[1])
	}
	require.Greater(t, len(keys), 70)
	for _, key := range keys {
		assert.True(t, regexp.MustCompile(`\b`+key+`( =|[.\]])`).MatchString(Sample()), "%s is not in the sample", key)
		assert.True(t, regexp.MustCompile("[`.[]"+key+`\b`).MatchString(manual), "%s is not in the manual", key)
	}
}

func TestShippedAndDocumentedConfigurationsLoad(t *testing.T) {
	t.Setenv("INFLUX_URL", "http://127.0.0.1:1")
	t.Setenv("INFLUX_TOKEN", "t")
	paths, err := filepath.Glob(filepath.Join(testenv.Root(t), "configs", "*.toml"))
	require.NoError(t, err)
	require.GreaterOrEqual(t, len(paths), 4)
	var texts []string
	for _, path := range paths {
		texts = append(texts, readProjectFile(t, "configs/"+filepath.Base(path)))
	}
	for _, page := range []string{"docs/reference/configuration.md", "docs/influxdb.md", "docs/prometheus.md"} {
		blocks := strings.Split(readProjectFile(t, page), "```toml\n")[1:]
		require.NotEmpty(t, blocks)
		for _, block := range blocks {
			text, _, _ := strings.Cut(block, "```")
			texts = append(texts, text)
		}
	}
	for _, text := range texts {
		_, err := build(mustLoad(t, text))
		assert.NoError(t, err, text)
	}
}
