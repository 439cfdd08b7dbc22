//go:build linux

package dist

import (
	"go/version"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/BurntSushi/toml"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gopkg.in/yaml.v3"

	"github.com/rdmastat/rdmastat/internal/testing/testenv"
)

type container struct {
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

// readDaemonSet returns the DaemonSet's container, and the configuration that its arguments name.
func readDaemonSet(t *testing.T) (container, string) {
	var (
		priorityClass struct{}
		configMap     struct{ Data map[string]string }
		daemonSet     struct {
			Spec struct {
				Template struct {
					Spec struct{ Containers []container }
				}
			}
		}
	)
	documents := yaml.NewDecoder(strings.NewReader(testenv.Read(t, testenv.Root(t)+"/configs/kubernetes/daemonset.yaml")))
	require.NoError(t, documents.Decode(&priorityClass))
	require.NoError(t, documents.Decode(&configMap))
	require.NoError(t, documents.Decode(&daemonSet))
	c := daemonSet.Spec.Template.Spec.Containers[0]

	require.Len(t, c.Args, 2)
	name := filepath.Base(c.Args[1])
	require.Contains(t, configMap.Data, name)
	return c, configMap.Data[name]
}

// The cluster is in test/cluster. This gives the program the DaemonSet's configuration and
// variables, and the demo's pods.
func TestDaemonSetConfiguration(t *testing.T) {
	c, config := readDaemonSet(t)
	cmd := exec.Command(testenv.Binary(t), c.Args[0], testenv.Save(t, config), "-demo", "-once")
	fields := map[string]string{"spec.nodeName": "node7", "status.hostIP": "127.0.0.1"}
	cmd.Env = []string{"STATE_DIRECTORY=" + t.TempDir()}
	for _, v := range c.Env {
		cmd.Env = append(cmd.Env, v.Name+"="+v.Value+fields[v.From.Field.Path])
	}
	points := output(t, cmd)
	assert.Regexp(t, `(?m)^rdma_owner,.*,host=node7,.*,pod_name=[^ ,]+,pod_namespace=`, points)
	assert.Regexp(t, `(?m)^rdma_usage,.*,host=node7,.*,pod_name=[^ ,]+,pod_namespace=`, points)
}

func TestDaemonSetCollectsWhatTheSampleDoes(t *testing.T) {
	backends := func(text string) map[string]any {
		var config struct {
			Inputs struct {
				Rdmastat []struct{ Backend map[string]any }
			}
		}
		require.NoError(t, toml.Unmarshal([]byte(text), &config))
		require.Len(t, config.Inputs.Rdmastat, 1)
		return config.Inputs.Rdmastat[0].Backend
	}
	_, config := readDaemonSet(t)
	assert.Equal(t, backends(testenv.Read(t, testenv.Root(t)+"/configs/kubernetes.toml")), backends(config))
}

// Podman may refuse a short name, and the golang image never fetches a newer Go than its own.
func TestBaseImageIsQualifiedAndNewEnough(t *testing.T) {
	find := func(file, pattern string) string {
		found := regexp.MustCompile(pattern).FindStringSubmatch(testenv.Read(t, filepath.Join(testenv.Root(t), file)))
		require.NotNil(t, found, "%s lacks %s", file, pattern)
		return "go" + found[1]
	}
	image := find("packaging/Containerfile", `(?m)^FROM docker\.io/library/golang:(\d+\.\d+\.\d+) `)
	needed := find("go.mod", `(?m)^go (\S+)`)
	assert.GreaterOrEqual(t, version.Compare(image, needed), 0, "the image has %s, and go.mod needs %s", image, needed)
}
