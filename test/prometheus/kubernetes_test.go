//go:build linux

package prometheus

import (
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gopkg.in/yaml.v3"

	"github.com/rdmastat/rdmastat/internal/testing/testenv"
	"github.com/rdmastat/rdmastat/internal/testing/testenv/servers"
	"github.com/rdmastat/rdmastat/test/internal/rig"
)

// The shipped job scrapes the DaemonSet's configuration. Fixed targets stand in for discovery.
func TestShippedJobLogsInToTheDaemonSet(t *testing.T) {
	prometheus, dir := testenv.Need(t, "prometheus"), testenv.Root(t)+"/configs/kubernetes/"
	var configMap struct{ Data map[string]string }
	require.NoError(t, yaml.Unmarshal([]byte(strings.Split(testenv.Read(t, dir+"daemonset.yaml"), "\n---\n")[1]), &configMap))
	target := servers.FreeAddress(t)
	config, _, _ := strings.Cut(configMap.Data["rdmastat.toml"], "[[outputs.kubernetes]]") // see test/kubernetes
	pod := rig.Command(t, strings.Replace(config, "[${NODE_IP}]:19879", target, 1))
	pod.Cmd.Env = append(append(pod.Cmd.Env, rig.NewTree(t, 1).Env()...), "NODE_NAME=node7", "SCRAPE_PASSWORD=0123abcd")
	pod.Start()
	fetch(t, "http://"+target+"/healthz")
	assert.Equal(t, http.StatusUnauthorized, status(&http.Transport{}, "http://"+target+"/metrics"))

	job := regexp.MustCompile(`password_file: .*`).ReplaceAllLiteralString(
		testenv.Read(t, dir+"prometheus.yml"), "password_file: "+testenv.Save(t, "0123abcd"))
	discovered := "    static_configs:\n"
	for _, app := range []string{"rdmastat", "other"} {
		discovered += fmt.Sprintf("      - {targets: [%q], labels: {%[2]slabel_app_kubernetes_io_name: %[3]s, "+
			"%[2]scontainer_port_name: metrics, %[2]snode_name: node-of-%[3]s}}\n", target, "__meta_kubernetes_pod_", app)
	}
	job = regexp.MustCompile(`    kubernetes_sd_configs:\n(      .*\n)+`).ReplaceAllLiteralString(job, discovered)
	address := servers.FreeAddress(t)
	start(t, prometheus, "--web.listen-address", address, "--storage.tsdb.path", t.TempDir(),
		"--config.file", testenv.Save(t, "global: {scrape_interval: 1s}\n"+job))
	eventually(t, func(c *assert.CollectT) {
		assert.Equal(c, map[string]string{"node-of-rdmastat": "1"}, query(c, "http://"+address, `rdma_device_up{host="node7"}`, "instance"))
	})
	assert.NotContains(t, get(t, "http://"+address+"/api/v1/targets?state=active"), "node-of-other")
}
