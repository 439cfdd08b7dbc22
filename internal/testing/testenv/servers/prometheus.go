package servers

import (
	"encoding/json"
	"fmt"
	"net/url"
	"testing"
	"time"

	"github.com/prometheus/common/model"

	"github.com/rdmastat/rdmastat/internal/testing/testenv"
)

// Prometheus is a running Prometheus that scrapes nothing, and takes remote writes.
type Prometheus struct {
	process
	// URL is such as http://127.0.0.1:9090.
	URL string
}

// StartPrometheus starts an empty server.
func StartPrometheus(t testing.TB) *Prometheus {
	t.Helper()
	program, dir, address := testenv.Need(t, "prometheus"), t.TempDir(), FreeAddress(t)
	p := &Prometheus{URL: "http://" + address}
	args := []string{
		program, "--config.file", testenv.Save(t, ""), "--web.listen-address", address,
		"--storage.tsdb.path", dir + "/data", "--web.enable-remote-write-receiver",
	}
	p.process = process{t: t, args: args, dir: dir, isReady: answers(p.URL + "/-/ready")}
	t.Cleanup(p.Stop)
	p.Start()
	return p
}

// Query evaluates an expression at one time.
func (p *Prometheus) Query(expression string, at time.Time) (model.Vector, error) {
	return ask[model.Vector](p.URL+"/api/v1/query", url.Values{"query": {expression}, "time": {at.Format(time.RFC3339)}})
}

// QueryRange evaluates an expression at each step.
func (p *Prometheus) QueryRange(expression string, from, to time.Time, step time.Duration) (model.Matrix, error) {
	return ask[model.Matrix](p.URL+"/api/v1/query_range", url.Values{
		"query": {expression}, "start": {from.Format(time.RFC3339)}, "end": {to.Format(time.RFC3339)},
		"step": {fmt.Sprint(step.Seconds())},
	})
}

func ask[Result model.Vector | model.Matrix](address string, form url.Values) (Result, error) {
	resp, err := client().PostForm(address, form)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	var answer struct {
		Error string
		Data  struct{ Result Result }
	}
	if err := json.NewDecoder(resp.Body).Decode(&answer); err != nil {
		return nil, fmt.Errorf("%s: %s: %w", form.Get("query"), resp.Status, err)
	}
	if answer.Error != "" {
		return nil, fmt.Errorf("%s: %s", form.Get("query"), answer.Error)
	}
	return answer.Data.Result, nil
}
