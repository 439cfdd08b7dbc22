package servers

import (
	"encoding/json"
	"net/http"
	"net/url"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/rdmastat/rdmastat/internal/testing/testenv"
)

// VictoriaMetrics is a running VictoriaMetrics, which serves InfluxDB 2.x's write path.
type VictoriaMetrics struct {
	process
	// URL is such as http://127.0.0.1:8428.
	URL string
}

// StartVictoriaMetrics starts an empty server.
func StartVictoriaMetrics(t testing.TB) *VictoriaMetrics {
	t.Helper()
	program, dir, address := testenv.Need(t, "victoria-metrics"), t.TempDir(), FreeAddress(t)
	vm := &VictoriaMetrics{URL: "http://" + address}
	vm.process = process{
		t:       t,
		args:    []string{program, "-httpListenAddr", address, "-storageDataPath", dir + "/data", "-retentionPeriod", "100y", "-memory.allowedBytes", "256MB"},
		dir:     dir,
		isReady: answers(vm.URL + "/health"),
	}
	t.Cleanup(vm.Stop)
	vm.Start()
	return vm
}

// Series is what the server makes of one field: its __name__ is measurement_field.
type Series struct {
	Labels map[string]string `json:"metric"`
	Values []float64
	// Timestamps are in milliseconds.
	Timestamps []int64
}

// Export returns the series that a selector matches. New ones take a moment to show.
func (vm *VictoriaMetrics) Export(selector string) []Series {
	vm.t.Helper()
	flushed, err := client().Get(vm.URL + "/internal/force_flush")
	require.NoError(vm.t, err)
	flushed.Body.Close()

	resp, err := client().PostForm(vm.URL+"/api/v1/export", url.Values{"match[]": {selector}})
	require.NoError(vm.t, err)
	defer resp.Body.Close()
	require.Equal(vm.t, http.StatusOK, resp.StatusCode)
	var all []Series
	for decoder := json.NewDecoder(resp.Body); decoder.More(); {
		var s Series
		require.NoError(vm.t, decoder.Decode(&s))
		all = append(all, s)
	}
	return all
}
