//go:build linux

package program

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rdmastat/rdmastat/internal/incident"
	"github.com/rdmastat/rdmastat/internal/simulator"
	"github.com/rdmastat/rdmastat/internal/testing/testenv"
	"github.com/rdmastat/rdmastat/test/internal/rig"
)

func why(t *testing.T, status int, stdin string, args ...string) string {
	t.Helper()
	p := rig.Command(t, "", append([]string{"why"}, args...)...)
	p.Cmd.Stdin = strings.NewReader(stdin)
	require.Equal(t, status, p.Start().Wait(), p.Stdout())
	return p.Stdout() + p.Stderr()
}

func TestTheManualShowsTheDemoOfWhy(t *testing.T) {
	out := why(t, 1, "", "-demo")
	for _, page := range []string{"/README.md", "/docs/job-died.md"} {
		_, shown, _ := strings.Cut(testenv.Read(t, testenv.Root(t)+page), "$ rdmastat why -demo\n")
		shown, _, _ = strings.Cut(shown, "```")
		require.Contains(t, shown, "made up", page)
		for line := range strings.Lines(shown) {
			assert.Contains(t, out, strings.TrimSuffix(strings.TrimSpace(line), "..."), page)
		}
	}
}

func TestWhyNamesASwitchFromTheFabricFile(t *testing.T) {
	c := simulator.New(simulator.Options{Seed: 2, Nodes: 8, Cause: simulator.DeadLeaf, Interval: 30 * time.Second})
	var answers, fabric strings.Builder
	for h := range c.Histories {
		for i, p := range h.Ports {
			fmt.Fprintf(&fabric, "[1](%s) \t\"S-%016x\"[%s]\t\t# lid 7 lmc 0 \"qm-%s\" lid 2 4xNDR\n",
				strings.ReplaceAll(p.Where.PortGUID, ":", ""), i+1, p.Where.SwitchPort, p.Device)
			p.Where.Switch, p.Where.SwitchPort = "", ""
		}
		require.NoError(t, json.NewEncoder(&answers).Encode(h))
	}
	report := func(args ...string) (r incident.Report) {
		require.NoError(t, json.Unmarshal([]byte(why(t, 1, answers.String(), append(args, "-", "-json")...)), &r))
		return r
	}
	r := report("-hosts", "gpu[001-009]")
	assert.Equal(t, incident.Shared, r.Answer)
	assert.Empty(t, r.Switch)
	assert.Equal(t, c.Culprit.Device+"/1", r.Rail)
	assert.Contains(t, r.Missing, "gpu009")
	assert.Equal(t, "qm-"+c.Culprit.Device, report("-fabric", testenv.Save(t, fabric.String())).Switch)
}

func TestWhyOfRecordings(t *testing.T) {
	history := func(args ...string) string {
		return rig.Run(t, 0, "", append([]string{"history", "-json"}, args...)...).Stdout()
	}
	assert.Contains(t, why(t, 1, history("-replay", testenv.Root(t)+"/examples/synthetic.rec"), "-"), "the link of synthetic-gpu01 mlx5_2/1")
	healthy := history("-demo")
	assert.Contains(t, why(t, 0, healthy, "-", "-log", testenv.Save(t, "step 1\n")), "the log has no error of NCCL, UCX or EFA in its 1 line")
	assert.Contains(t, why(t, 3, healthy, "-", testenv.Save(t, "")), `it has no output of "rdmastat history -json"`)
}

func TestWrongUsageOfWhyIsUnknown(t *testing.T) {
	why(t, 0, "", "-h")
	for cause, args := range map[string][]string{
		"name the nodes":          {},
		"Usage":                   {"-h", "node1"},
		"-demo has nodes":         {"-demo", "-job", "7"},
		"is not a host's name":    {"-hosts", "-oProxyCommand=x"},
		"files bring their own":   {"-since", "1h", "-"},
		"only once":               {"-log", "-", "-"},
		"no such file":            {"-hosts", "a", "-log", "/nowhere", "-run", "true"},
		"cannot be asked":         {"-hosts", "a", "-run", "/nowhere"},
		"is not the id":           {"-job", "--help"},
		"sacct: it is not instal": {"-job", "7"},
		"it has no output":        {"-"},
		"put -log before it":      {"-hosts", "a", testenv.Save(t, "Watchdog caught collective operation timeout\n")},
	} {
		assert.Contains(t, why(t, 3, "", args...), cause)
	}
}
