//go:build linux

package fleet

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/common/model"
	"github.com/stretchr/testify/require"
	"gopkg.in/yaml.v3"

	"github.com/rdmastat/rdmastat/internal/testing/testenv"
	"github.com/rdmastat/rdmastat/test/internal/fleet"
)

// alert is one that a fault must raise, and how long after the fault began.
type alert struct {
	name, check string
	delay       time.Duration
}

// Each delay is the rule's wait, and the time until there is evidence.
var alertsOf = map[fleet.Kind][]alert{
	fleet.SlowLink: {
		{"RdmaDegraded", "siblings", 3 * time.Minute},
		{"RdmaCritical", "errors", 3*time.Minute + 3*fleet.Step}, // 500 are gross, and the first after a flap pass
	},
	fleet.FlappingLink:   {{"RdmaLinkFlapping", "flaps", 8 * time.Minute}}, // at the third flap
	fleet.CutLink:        {{"RdmaPortDown", "state", 3 * time.Minute}},
	fleet.DeadHost:       {{"RdmaCollectorDown", "", 5 * time.Minute}},
	fleet.DeadCollector:  {{"RdmaCollectorDown", "", 5 * time.Minute}},
	fleet.StuckCollector: {{"RdmaPollsStalled", "", 5*time.Minute - fleet.Step}}, // from its last poll
	fleet.OddFirmware:    {{"RdmaDegraded", "version", 3 * time.Minute}},
	fleet.PauseStorm:     {{"RdmaPauseStorm", "", 6 * time.Minute}},
	fleet.IdleRail:       {{"RdmaRailIdle", "", 14*time.Minute + fleet.Step}}, // its rate is of 5 minutes
}

// The parts of a file for "promtool test rules".
type (
	ruleTests struct {
		RuleFiles []string       `yaml:"rule_files"`
		Interval  model.Duration `yaml:"evaluation_interval"`
		Tests     []ruleTest
	}
	ruleTest struct {
		Interval model.Duration
		Input    []inputSeries `yaml:"input_series"`
		Queries  []queryTest   `yaml:"promql_expr_test"`
		Alerts   []alertTest   `yaml:"alert_rule_test"`
	}
	alertTest struct {
		Name string         `yaml:"alertname"`
		At   model.Duration `yaml:"eval_time"`
		Want []wantedAlert  `yaml:"exp_alerts"`
	}
	wantedAlert struct {
		Labels      model.Metric      `yaml:"exp_labels"`
		Annotations map[string]string `yaml:"exp_annotations"`
	}
	inputSeries struct{ Series, Values string }
	queryTest   struct {
		Expr string
		At   model.Duration `yaml:"eval_time"`
		Want []wantedSample `yaml:"exp_samples"`
	}
	wantedSample struct {
		Labels string
		Value  int
	}
)

// testAlerts has Prometheus's own rule engine go through the hour, and counts the steps in which each
// alert fired. So one that is early, late, broken off or unasked for fails alike.
func testAlerts(t *testing.T, f *fleet.Fleet) {
	hour := fleet.End.Sub(fleet.Begin)
	fired := queryTest{
		Expr: `sum by (alertname, instance, device, port, check) (count_over_time(ALERTS{alertstate="firing"}[2h]))`,
		At:   model.Duration(hour),
	}
	for _, fault := range fleet.Faults {
		require.NotEmpty(t, alertsOf[fault.Kind], "no alert for a %s", fault.Kind)
		for _, a := range alertsOf[fault.Kind] {
			labels := fmt.Sprintf("{alertname=%q, instance=%q, device=%q, port=%q, check=%q}",
				a.name, fault.Host+":19879", fault.Device, fault.Port, a.check)
			labels = regexp.MustCompile(`, \w+=""`).ReplaceAllString(labels, "")
			fired.Want = append(fired.Want, wantedSample{labels, 1 + int((hour-fault.After-a.delay)/fleet.Step)})
		}
	}

	testRules(t, ruleTest{
		Input: export(t, f, testenv.Read(t, rulesFile(t))), Queries: []queryTest{fired}, Alerts: summaries(t, f),
	})
}

// summaries are what some alerts must say at the end.
func summaries(t *testing.T, f *fleet.Fleet) []alertTest {
	labelsOf := func(selector string) model.Metric {
		found, err := f.Prometheus.Query(selector, fleet.End)
		require.NoError(t, err)
		require.Len(t, found, 1, selector)
		delete(found[0].Metric, model.MetricNameLabel)
		return found[0].Metric
	}
	says := func(name, selector string, more model.LabelSet, summary string) alertTest {
		labels := model.Metric(model.LabelSet(labelsOf(selector)).Merge(more))
		return alertTest{
			name, model.Duration(fleet.End.Sub(fleet.Begin)), []wantedAlert{{labels, map[string]string{"summary": summary}}},
		}
	}
	warning := model.LabelSet{"severity": "warning"}
	flaps := string(labelsOf(`rdma_finding_info{host="flapping", check="flaps"}`)["message"])
	require.Contains(t, flaps, "the link went down 10 times")
	return []alertTest{
		says("RdmaLinkFlapping", `rdma_finding_status{host="flapping", check="flaps"}`, warning,
			"flapping mlx5_1/1: "+flaps+" [to leaf1 6] -> reseat or replace the cable, then run rdmastat check -forget"),
		says("RdmaPauseStorm", `rdma_pause_tx_frames_total{host="storm"}`,
			model.LabelSet{"severity": "critical", "direction": "tx"},
			"storm mlx5_3/1: eth0 keeps pausing the fabric at priority 3 [to leaf3 11] "+
				"-> check the card's PCIe link, the IOMMU and the load on memory"),
		says("RdmaRailIdle", `rdma_traffic_tx_bytes_total{host="storm", device="mlx5_2"}`, warning,
			"storm mlx5_2/1: sends under a tenth of what the host's other rails and this rail elsewhere send "+
				"[to leaf2 11] -> check the job's NCCL_IB_HCA, and the port's address and routes"),
	}
}

func rulesFile(t *testing.T) string {
	return filepath.Join(testenv.Root(t), "configs/prometheus/alerts.yml")
}

func testRules(t *testing.T, test ruleTest) {
	t.Helper()
	test.Interval = model.Duration(fleet.Step)
	file, err := yaml.Marshal(ruleTests{RuleFiles: []string{rulesFile(t)}, Interval: test.Interval, Tests: []ruleTest{test}})
	require.NoError(t, err)
	cmd := exec.Command(testenv.Need(t, "promtool"), "test", "rules", testenv.Save(t, string(file)))
	out, err := cmd.CombinedOutput()
	require.NoError(t, err, strings.ReplaceAll(string(out), ", {", "\n{"))
}

// export gets from the server every series that the rules name.
func export(t *testing.T, f *fleet.Fleet, rules string) (input []inputSeries) {
	t.Helper()
	names := regexp.MustCompile(`rdma_\w+`).FindAllString(rules, -1)
	selector := fmt.Sprintf(`{__name__=~"up|%s"}`, strings.Join(names, "|"))
	matrix, err := f.Prometheus.QueryRange(selector, fleet.Begin, fleet.End, fleet.Step)
	require.NoError(t, err)
	for _, s := range matrix {
		values := make([]string, 1+fleet.End.Sub(fleet.Begin)/fleet.Step)
		for i := range values {
			values[i] = "stale"
		}
		for _, sample := range s.Values {
			values[sample.Timestamp.Time().Sub(fleet.Begin)/fleet.Step] = sample.Value.String()
		}
		input = append(input, inputSeries{s.Metric.String(), strings.Join(values, " ")})
	}
	return input
}
