//go:build linux

package prometheus

import (
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http/httptest"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rdmastat/rdmastat/internal/testing/fakehost"
	"github.com/rdmastat/rdmastat/internal/testing/testenv"
	"github.com/rdmastat/rdmastat/internal/testing/testenv/servers"
	"github.com/rdmastat/rdmastat/test/internal/rig"
)

// certificate saves httptest's, which is for example.com and its own authority.
func certificate(t *testing.T) (certFile, keyFile string) {
	t.Helper()
	server := httptest.NewTLSServer(nil)
	defer server.Close()
	key, err := x509.MarshalPKCS8PrivateKey(server.TLS.Certificates[0].PrivateKey)
	require.NoError(t, err)
	return testenv.Save(t, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))),
		testenv.Save(t, string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})))
}

// query returns the values of an instant query, by one label.
func query(t require.TestingT, server, expression, label string) map[string]string {
	var answer struct {
		Data struct {
			Result []struct {
				Metric map[string]string
				Value  [2]json.Number
			}
		}
	}
	require.NoError(t, json.Unmarshal([]byte(get(t, server+"/api/v1/query?query="+url.QueryEscape(expression))), &answer))
	values := map[string]string{}
	for _, sample := range answer.Data.Result {
		values[sample.Metric[label]] = sample.Value[1].String()
	}
	return values
}

func TestRealPrometheus(t *testing.T) {
	program := testenv.Need(t, "prometheus")
	host := fakehost.New(t.TempDir())
	stays, goes := host.Add("mlx5_0", fakehost.MLX5()), host.Add("mlx5_1", fakehost.MLX5())
	stays.Set("ports/1/counters/port_xmit_data", 1000)
	goes.Set("ports/1/counters/port_xmit_data", 1<<50)
	const description = `rack "7", row\b ü`
	stays.Set("node_desc", description)
	odd := host.Add("hfi1_0", fakehost.Generic("hfi1"))
	for name, value := range map[string]int{"SwLinkUp,32": 1, "SwLinkUp 32": 2, "SwLinkUp_32": 3} {
		odd.Set("ports/1/hw_counters/"+name, value)
	}

	cert, key := certificate(t)
	target := startRdmastat(t, host, "100ms",
		fmt.Sprintf("path = '/rdma'\ntls_cert = %q\ntls_key = %q\nbasic_username = 'scraper'\nbasic_password = 'secret'", cert, key))
	address := servers.FreeAddress(t)
	start(t, program, "--web.listen-address", address, "--storage.tsdb.path", t.TempDir(), "--config.file", testenv.Save(t, fmt.Sprintf(`
scrape_configs:
  - job_name: rdma
    scrape_interval: 1s
    scheme: https
    metrics_path: /rdma
    tls_config: {ca_file: %q, server_name: example.com}
    basic_auth: {username: scraper, password: secret}
    static_configs: [{targets: [%q]}]
`, cert, target)))
	server := "http://" + address

	eventually(t, func(c *assert.CollectT) {
		assert.Equal(c, map[string]string{"mlx5_0": "4000", "mlx5_1": "4503599627370496"},
			query(c, server, `rdma_traffic_tx_bytes_total{host="node",port="1",vendor="mellanox"}`, "device"))
		assert.Equal(c, map[string]string{description: "1"}, query(c, server, `rdma_device_up{device="mlx5_0"}`, "node_desc"))
		assert.Equal(c, map[string]string{"ACTIVE": "3"}, query(c, server, `count by (state) (rdma_port_info)`, "state"))
		assert.Equal(c, map[string]string{"SwLinkUp,32": "1", "SwLinkUp 32": "2", "": "3"},
			query(c, server, `rdma_hw_counters_SwLinkUp_32_total`, "raw_name"))
		assert.Contains(c, get(c, server+"/api/v1/metadata?metric=rdma_traffic_tx_bytes_total"), `"type":"counter","help":"Bytes sent."`)
	})

	// The wait is shorter than the five minutes after which Prometheus forgets a series by itself.
	goes.Unregister()
	stays.Set("ports/1/counters/port_xmit_data", 2000)
	eventually(t, func(c *assert.CollectT) {
		assert.Equal(c, map[string]string{"mlx5_0": "8000"}, query(c, server, `rdma_traffic_tx_bytes_total`, "device"))
		assert.Empty(c, query(c, server, `{device="mlx5_1",__name__!~"rdma_(health|finding)_.*"}`, "__name__"))
		assert.Equal(c, map[string]string{"answer": "2"}, query(c, server, `rdma_finding_status{device="mlx5_1"}`, "check"))
	})
}

func TestBuildInfoHasTheVersion(t *testing.T) {
	version := strings.Fields(rig.Run(t, 0, "", "-version").Stdout())[1]
	page := fetch(t, "http://"+startRdmastat(t, fakehost.New(t.TempDir()), "24h", "")+"/metrics")
	assert.Regexp(t, `\nrdma_build_info\{go_version="go1[^"]+",host="node",version="`+regexp.QuoteMeta(version), page)
}

func TestScrapesDoNotPoll(t *testing.T) {
	host := fakehost.New(t.TempDir())
	device := host.Add("mlx5_0", fakehost.MLX5())
	address := "http://" + startRdmastat(t, host, "24h", "") + "/metrics"
	first := fetch(t, address)
	require.Regexp(t, `\nrdma_counters_port_xmit_data_total\{.*\} 0\n`, first)
	device.Set("ports/1/counters/port_xmit_data", 1000)
	assert.Equal(t, first, get(t, address))
}
