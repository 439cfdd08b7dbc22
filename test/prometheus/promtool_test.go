//go:build linux

package prometheus

import (
	"log/slog"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rdmastat/rdmastat/internal/outputs/registry"
	"github.com/rdmastat/rdmastat/internal/schema"
	"github.com/rdmastat/rdmastat/internal/testing/fakehost"
	"github.com/rdmastat/rdmastat/internal/testing/testenv"
	"github.com/rdmastat/rdmastat/internal/testing/testenv/servers"
	"github.com/rdmastat/rdmastat/pkg/metric"
	_ "github.com/rdmastat/rdmastat/plugins/backends/all" // for their descriptions
	"github.com/rdmastat/rdmastat/plugins/outputs"
	_ "github.com/rdmastat/rdmastat/plugins/outputs/prometheus"
)

const rules = "../../configs/prometheus/alerts.yml"

func promtool(t *testing.T, stdin string, args ...string) (string, error) {
	t.Helper()
	cmd := exec.Command(testenv.Need(t, "promtool"), args...)
	cmd.Stdin = strings.NewReader(stdin)
	out, err := cmd.CombinedOutput()
	return string(out), err
}

// wholeSchema returns a page with every name that rdmastat chooses, which no one host has.
func wholeSchema(t *testing.T) string {
	t.Helper()
	var batch metric.Batch
	for _, m := range schema.All() {
		p := metric.Point{Name: m.Name, Kind: m.Kind}
		for _, key := range m.Tags {
			p.Tags = append(p.Tags, metric.Tag{Key: key, Value: "x"})
		}
		for _, f := range m.Fields {
			if f.Unit == "text" {
				p.Fields = append(p.Fields, metric.Text(f.Name, "x"))
			} else {
				p.Fields = append(p.Fields, metric.Int(f.Name, 1))
			}
		}
		if m.Name == "rdma_rates" {
			for _, f := range schema.Lookup(schema.Traffic).Fields {
				p.Fields = append(p.Fields, metric.Float(f.Name+schema.RateSuffix, 1))
			}
		}
		batch.Points = append(batch.Points, p)
	}
	listen := servers.FreeAddress(t)
	output, err := registry.Make[outputs.Output]("prometheus", map[string]any{"listen": listen, "path": "/"}, slog.New(slog.DiscardHandler))
	require.NoError(t, err)
	require.NoError(t, output.Open())
	defer output.Close(t.Context())
	require.NoError(t, output.Write(batch))
	return get(t, "http://"+listen)
}

func TestPromtoolFindsNoFault(t *testing.T) {
	whole := wholeSchema(t)
	assert.NotContains(t, whole, "raw_name", "two of our names collide")
	assert.NotContains(t, whole, "that the driver gives it", "one of our fields has no help")

	host := fakehost.New(t.TempDir())
	host.Add("mlx5_0", fakehost.MLX5RoCE("eth0"))
	host.Add("mlx4_0", fakehost.MLX4())
	for _, page := range []string{whole, fetch(t, "http://"+startRdmastat(t, host, "1s", "")+"/metrics")} {
		require.Contains(t, page, "rdma_port_rate_bytes_per_second{")
		out, err := promtool(t, page, "check", "metrics")
		assert.NoError(t, err)
		assert.Empty(t, out)
	}

	out, err := promtool(t, strings.ReplaceAll(whole, "rate_bytes", "rate_bits"), "check", "metrics")
	assert.Error(t, err, "promtool passes anything")
	assert.Contains(t, out, "base unit")
}

func TestAlertRules(t *testing.T) {
	for _, args := range [][]string{{"check", "rules", "--lint-fatal", rules}, {"test", "rules", "testdata/alerts_test.yml"}} {
		out, err := promtool(t, "", args...)
		assert.NoError(t, err, out)
	}

	// promtool's test makes up its own series, so it would not notice a name that we do not serve.
	page, cases := wholeSchema(t), testenv.Read(t, "testdata/alerts_test.yml")
	host := fakehost.New(t.TempDir()) // for the kernel's own names
	host.Add("mlx5_0", fakehost.MLX5())
	page += fetch(t, "http://"+startRdmastat(t, host, "1s", "")+"/metrics")
	recorded := regexp.MustCompile(`\w+:\w+:\w+`)
	names := regexp.MustCompile(`\brdma_\w+`).FindAllString(recorded.ReplaceAllString(testenv.Read(t, rules), ""), -1)
	require.NotEmpty(t, names)
	for _, name := range names {
		assert.Contains(t, page, "# TYPE "+name+" ")
	}
	alerts := regexp.MustCompile(`- alert: (\w+)`).FindAllStringSubmatch(testenv.Read(t, rules), -1)
	require.NotEmpty(t, alerts)
	for _, alert := range alerts {
		assert.Contains(t, cases, "- alertname: "+alert[1]+"\n")
	}
}
