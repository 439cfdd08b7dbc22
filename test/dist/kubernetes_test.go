//go:build linux

package dist

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gopkg.in/yaml.v3"

	"github.com/rdmastat/rdmastat/internal/testing/testenv"
)

// No cluster runs here. This gives the program the DaemonSet's configuration and variables,
// and the demo's pods.
func TestDaemonSetConfiguration(t *testing.T) {
	var (
		configMap struct{ Data map[string]string }
		daemonSet struct {
			Spec struct {
				Template struct {
					Spec struct {
						Containers []struct {
							Args []string
							Env  []struct {
								Name, Value string
								From        struct {
									Field struct {
										Path string `yaml:"fieldPath"`
									} `yaml:"fieldRef"`
								} `yaml:"valueFrom"`
							}
						}
					}
				}
			}
		}
	)
	documents := yaml.NewDecoder(strings.NewReader(testenv.Read(t, testenv.Root(t)+"/configs/kubernetes/daemonset.yaml")))
	require.NoError(t, documents.Decode(&configMap))
	require.NoError(t, documents.Decode(&daemonSet))
	container := daemonSet.Spec.Template.Spec.Containers[0]

	require.Len(t, container.Args, 2)
	name := filepath.Base(container.Args[1])
	require.Contains(t, configMap.Data, name)
	path := filepath.Join(t.TempDir(), name)
	require.NoError(t, os.WriteFile(path, []byte(configMap.Data[name]), 0o644))

	cmd := exec.Command(testenv.Binary(t), container.Args[0], path, "-demo", "-once")
	fields := map[string]string{"spec.nodeName": "node7", "status.hostIP": "127.0.0.1"}
	for _, v := range container.Env {
		cmd.Env = append(cmd.Env, v.Name+"="+v.Value+fields[v.From.Field.Path])
	}
	assert.Regexp(t, `(?m)^rdma_owner,.*,host=node7,.*,pod_name=[^ ,]+,pod_namespace=`, output(t, cmd))
}
