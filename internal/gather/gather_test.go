package gather

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/rdmastat/rdmastat/internal/history/view"
	"github.com/rdmastat/rdmastat/internal/host/text"
	"github.com/rdmastat/rdmastat/internal/incident"
	"github.com/rdmastat/rdmastat/internal/node"
)

var noon = time.Date(2026, 12, 30, 12, 0, 0, 0, time.UTC)

// answer is that of a host whose link went down a minute before its clock said now.
func answer(host string, now time.Time) string {
	at, one := now.Add(-time.Minute), 1
	data, _ := json.Marshal(view.History{
		Format: view.Format, Version: view.Version, Host: host, Now: now, Since: now.Add(-time.Hour), Until: now, Polls: 360, StepSeconds: 1800,
		Events: []node.Event{{Kind: node.EventLinkDown, From: at, To: at, Device: "mlx5_0", Port: &one, Message: `link down } \" {`}},
		Ports: []view.Port{{
			Device: "mlx5_0", Port: &one, Watched: []float64{1800, 1800}, Classes: []node.CounterClass{node.ClassPacketsIn},
			Busy:     []view.Span{{From: now.Add(-time.Hour), To: at}},
			Counters: []view.Counter{{Name: "rx_packets", Class: node.ClassPacketsIn, Total: 2e9, Deltas: []int64{1e9, 1e9}}},
		}},
	})
	return string(data)
}

func told(a *Answers) (all []string) {
	for _, n := range a.Nodes {
		all = append(all, n.Name)
	}
	for _, m := range a.Missing {
		all = append(all, fmt.Sprintf("%s: %s%s", m.Host, m.Reason, map[bool]string{true: " (silent)"}[m.Silent]))
	}
	slices.Sort(all)
	return all
}

func readAll(t *testing.T, file string, hosts ...string) []string {
	var a Answers
	decoded, err := Text(strings.NewReader(file))
	require.NoError(t, err)
	require.NoError(t, a.Read(decoded))
	a.Expect(hosts)
	return told(&a)
}

func TestFilesAsUsersSaveThem(t *testing.T) {
	a, b := answer("a", noon), answer("b", noon)
	var pretty, zipped bytes.Buffer
	require.NoError(t, json.Indent(&pretty, []byte(a), "", "  "))
	zipper := gzip.NewWriter(&zipped)
	fmt.Fprintln(zipper, a+"\n"+b)
	require.NoError(t, zipper.Close())
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(a + "\r\n" + b + "\r\n")
	require.NoError(t, err)

	for name, file := range map[string]string{
		"plain":         a + "\n" + b,
		"clush":         "a: " + a + "\nb: Welcome!\nb: " + b + "\n",
		"clush -b":      "---------------\na\n---------------\n" + a + "\n---------------\nb\n---------------\n" + b + "\n",
		"srun":          " 0: " + a[:99] + "\n10: " + b[:200] + "\n 0: " + a[99:] + "\n10: " + b[200:] + "\n 1: " + a + "\n",
		"kubectl":       "[pod/x/rdmastat] " + a + "\n[pod/y/rdmastat] " + b + "\n",
		"banners":       "Access is denied to all others {\n\x1b[0m" + a + "$ exit\n{\n" + b + "\n",
		"jq":            pretty.String() + "\n" + b,
		"jq with -S":    `{"events":[],"format":"rdmastat-history","host":"a","polls":1,"since":"2026-12-30T11:00:00Z","until":"2026-12-30T12:00:00Z","version":1}` + "\n" + b,
		"gzip":          zipped.String(),
		"PowerShell":    wide,
		"a mark of BOM": "\ufeff" + a + "\r\n" + b,
	} {
		assert.Equal(t, []string{"a", "b"}, readAll(t, file, "a", "B.example.org"), name)
	}
}

func TestNoNodePassesForHealthy(t *testing.T) {
	file := "a: " + answer("a", noon) + "\nb: " + answer("b", noon)[:300] + "\n" +
		"c: rdmastat: unknown command \"history\"; it is one of top, check\nclush: c: exited with exit code 2\n" +
		"d: ssh: connect to host d port 22: No route to host\n" +
		"clush: e[1-2] (2): command timeout\n" +
		"f: " + strings.Replace(answer("f", noon), `"polls":360`, `"polls":0`, 1) + "\n" +
		"g: " + strings.Replace(answer("g", noon), `"version":1`, `"version":2`, 1) + "\n" +
		"h: bash: line 1: rdmastat: command not found\n" +
		"ssh: connect to host j port 22: Connection timed out\n"
	assert.Equal(t, []string{
		"a",
		"b: its answer is cut short or damaged: unexpected end of JSON input",
		"c: its rdmastat is too old to keep a history",
		"d: ssh: connect to port 22: No route to host (silent)",
		"e1: command timeout (silent)", "e2: command timeout (silent)",
		"f: its history has no poll in the window",
		"g: its history is of a later release than this rdmastat",
		"h: bash: line 1: rdmastat: command not found",
		"i: its answer is in no file (silent)",
		"j: ssh: connect to port 22: Connection timed out (silent)",
	}, readAll(t, file, "a", "c", "i"))
}

func TestOneAnswerStandsForOneHost(t *testing.T) {
	assert.Equal(t, []string{"n1.rack1", "n1.rack2: its answer is in no file (silent)"},
		readAll(t, answer("n1.rack1", noon), "n1.rack2", "n1.rack1"))
}

func TestFilesThatAreRefused(t *testing.T) {
	assert.ErrorIs(t, new(Answers).Read(strings.NewReader("gpu01, from 02:00 to 02:30: 180 polls\n")), ErrNoAnswers)
	assert.ErrorContains(t, new(Answers).Read(io.LimitReader(zeros{}, 2*MaxAnswer)), "more than 16 MiB")
}

type zeros struct{}

func (zeros) Read(p []byte) (int, error) { return len(p), nil }

func FuzzRead(f *testing.F) {
	f.Add("a: " + answer("a", noon) + "\n 1: " + answer("b", noon) + "\nclush: c: command timeout\n")
	f.Fuzz(func(t *testing.T, file string) {
		var a Answers
		if a.Read(strings.NewReader(file)) != nil {
			return
		}
		r := incident.Explain(incident.Case{Nodes: a.Nodes, Missing: a.Missing})
		require.Equal(t, text.Printable(r.Summary), r.Summary)
		require.False(t, r.Answer == incident.None && len(a.Missing) > 0)
	})
}

func TestCommands(t *testing.T) {
	for line, want := range map[string]Command{
		"ssh -l root":                  {"ssh", "-l", "root", "{}"},
		`ssh -o 'User a b' "{}".ib ''`: {"ssh", "-o", "User a b", "{}.ib", ""},
		"x $(y) ;z":                    {"x", "$(y)", ";z", "{}"},
	} {
		words, err := ParseCommand(line)
		require.NoError(t, err)
		assert.Equal(t, want, words)
	}
	for _, line := range []string{" ", "ssh 'a"} {
		_, err := ParseCommand(line)
		assert.Error(t, err)
	}
}

func TestFetch(t *testing.T) {
	dir, now := t.TempDir(), time.Now()
	require.NoError(t, os.WriteFile(dir+"/ahead", []byte(answer("x", now.Add(time.Hour))), 0o600))
	const script = `case $1 in
		ahead) echo "$@" >>$0/asked; echo Welcome; cat $0/ahead ;;
		hung) exec sleep 60 ;;
		endless) exec cat /dev/zero ;;
		locked) echo 'Be nice.' >&2; echo 'me@locked: Permission denied (publickey).' >&2; exit 255 ;;
		old) echo 'rdmastat: unknown command "history"' >&2; exit 2 ;;
		esac`
	asked := 0
	a, err := Request{
		Command: Command{"sh", "-c", script, dir, "{}"}, Hosts: []string{"ahead", "hung", "endless", "locked", "old", "mute"},
		Window: view.Span{From: noon, To: noon.Add(time.Hour)}, Timeout: 3 * time.Second, Progress: func(done int) { asked = done },
	}.Fetch(context.Background())
	require.NoError(t, err)
	assert.Equal(t, 6, asked)
	assert.Equal(t, []string{
		"ahead", "endless: an answer or a line has more than 16 MiB", "hung: no answer within 3s (silent)",
		"locked: me: Permission denied (publickey).", `mute: it has no output of "rdmastat history -json"`,
		"old: its rdmastat is too old to keep a history",
	}, told(a))

	// It is asked again by its own clock, and its times are then ours.
	lines, err := os.ReadFile(dir + "/asked")
	require.NoError(t, err)
	assert.Regexp(t, `^ahead rdmastat history -json -since 2026-12-30T12:00:00Z -until 2026-12-30T13:00:00Z\n.* -since 2026-12-30T12:59:5`, string(lines))
	r := incident.Explain(incident.Case{Nodes: a.Nodes})
	assert.WithinDuration(t, now.Add(-time.Minute), r.Timeline[0].To, 10*time.Second)
}

func TestAPodIsNamedAfterItsNode(t *testing.T) {
	a, err := Request{
		Command: Command{"sh", "-c", `[ $1 = pod/up ] && printf %s "$0"`, answer("gpu7", time.Now()), "{}"},
		Hosts:   []string{"pod/up", "pod/down"},
		Window:  view.Span{From: noon, To: noon.Add(time.Hour)}, Timeout: time.Minute, Progress: func(int) {},
	}.Fetch(t.Context())
	require.NoError(t, err)
	require.Len(t, a.Nodes, 1)
	assert.Equal(t, "gpu7", a.Nodes[0].Name)
	require.Len(t, a.Missing, 1)
	assert.Equal(t, "pod/down", a.Missing[0].Host)
}

func TestRunsOfAJob(t *testing.T) {
	for _, test := range []struct{ id, table, want string }{
		{"8812", "8812|8812|CANCELLED by 0|100|200|gpu[1-2]\n", "8812 CANCELLED 100 200 [gpu1 gpu2]"},
		{"8812", "8812|8812|RUNNING|100|9999|gpu1\n", "8812 RUNNING 100 running [gpu1]"},
		{"8812", "8812|8812|NODE_FAIL|100|200|gpu1\n8812|8812|RUNNING|300|Unknown|gpu2\n", "8812 NODE_FAIL 100 200 [gpu1]"},
		{"8812", "8812|8812|REQUEUED|100|200|gpu1\n8812|8812|PENDING|Unknown|Unknown|None assigned\n", "8812 REQUEUED 100 200 [gpu1]"},
		{"8812_3", "8812_3|8815|FAILED|100|200|gpu1\n", "8815 FAILED 100 200 [gpu1]"},
		{"8812", "8812|8812|PENDING|N/A|N/A|\n", "the job has had no nodes"},
		{"8812", "8812|8812|FAILED|100|200|-oX\n", "is not a host's name"},
		{"8812", "", "it does not know the job"},
	} {
		a, err := parseRuns(test.id, test.table)
		got := fmt.Sprint(a.ID, " ", a.State, " ", a.From.Unix(), " ", map[bool]any{true: "running", false: a.To.Unix()}[a.To.IsZero()], " ", a.Hosts)
		if err != nil {
			got = err.Error()
		}
		assert.Contains(t, got, test.want)
	}
}
