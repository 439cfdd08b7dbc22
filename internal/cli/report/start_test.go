package report_test

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rdmastat/rdmastat/internal/cli/report"
	"github.com/rdmastat/rdmastat/internal/testing/testenv"
)

func TestStartAndEnd(t *testing.T) {
	s := newScene(t)
	s.process(100, 1, "train", "42")
	s.process(200, 1, "backup", "7")
	s.hold(200)
	r := s.between(func() {
		s.hold(100)
		s.count("port_rcv_data", 1500)
		s.Advance(-time.Hour) // the wall clock steps back
	})
	assert.Equal(t, 20.0, *r.Seconds)
	assert.JSONEq(t, `{"total": 2000, "mean_per_second": 100}`, asJSON(t, r.Devices[0].Ports[0].RxBytes))
	assert.Contains(t, string(r.Text()), "ib0: shared with backup (user1, job 7)\nUsers were looked for only at the start and at the end.\n")
}

func TestAJobThatHasEndedByItsEpilogIsNotClearedOfTheTraffic(t *testing.T) {
	for _, neighbours := range [][]uint32{{}, {200}} {
		s := newScene(t)
		s.process(200, 1, "backup", "7")
		s.hold(neighbours...)
		r := s.between(func() { s.count("port_rcv_data", 1500) })
		assert.Equal(t, report.Unknown, r.Devices[0].Use)
		assert.Len(t, r.Devices[0].Others, len(neighbours))
		assert.Contains(t, string(r.Text()), "the traffic may well be the job's")
		assert.NotContains(t, string(r.Text()), "not seen")
	}
}

func TestARebootLeavesAllUnknown(t *testing.T) {
	s := newScene(t)
	r := s.between(func() {
		s.setClock("second-boot", 9000)
		s.count("port_rcv_data", 1500)
	})
	assert.Nil(t, r.Seconds)
	assert.Regexp(t, `for an unknown time\n(?s:.*)rx +\? +\? +\? +\? +\? +\? +- +\?\n(?s:.*)was rebooted`, string(r.Text()))
}

func TestAStartOfAnotherJobOrHostIsRefused(t *testing.T) {
	s := newScene(t)
	start, end := report.Start{Job: "42", Sample: s.sampleOnce()}, s.sampleOnce()
	_, err := start.Until(end, "43", nil)
	assert.ErrorContains(t, err, "was written for job 42, and this is job 43")

	end.Host = "node2"
	_, err = start.Until(end, "42", nil)
	assert.NoError(t, err, "the host only has a new name")
	end.Boot = "another"
	_, err = start.Until(end, "42", nil)
	assert.ErrorContains(t, err, "was written on node1, and this is node2")
}

// version1 was saved from a new scene in which job 7 held a context.
func version1(t *testing.T) string { return testenv.Read(t, "testdata/start-v1.json") }

func load(t *testing.T, content string) (report.Start, error) {
	path := filepath.Join(t.TempDir(), "start")
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	return report.LoadStart(path)
}

func TestVersion1StillOpens(t *testing.T) {
	for _, content := range []string{version1(t), "\ufeff" + strings.ReplaceAll(version1(t), "\n", "\r\n")} {
		start, err := load(t, content)
		require.NoError(t, err)
		s := newScene(t)
		s.count("port_rcv_data", 1500)
		s.count("symbol_error", 2)
		s.setClock("first-boot", 510)
		end := s.sampleOnce()
		end.Devices[0].Registration = 1234
		r, err := start.Until(end, "", nil)
		require.NoError(t, err)
		assert.Equal(t, "42", r.Job)
		assert.Equal(t, []report.User{{Command: "backup", User: "user1", Job: "7"}}, r.Devices[0].Others)
		assert.JSONEq(t, `{"total": 2000, "mean_per_second": 200}`, asJSON(t, r.Devices[0].Ports[0].RxBytes))
		assert.Equal(t, []report.Counter{{Name: "symbol_errors", Kind: "errors", Amount: report.Amount{Total: new(int64(2))}}},
			r.Devices[0].Ports[0].Counters)
	}
}

func TestADamagedStartIsRefused(t *testing.T) {
	good := version1(t)
	for name, test := range map[string]struct{ content, says string }{
		"empty":         {"", "is damaged"},
		"cut":           {good[:len(good)/2], "is damaged"},
		"zeros":         {strings.Repeat("\x00", 4096), "is damaged"},
		"other JSON":    {`{"status": "OK"}`, "is damaged"},
		"twice":         {good + good, "is damaged"},
		"a wrong digit": {strings.Replace(good, `"value":4000`, `"value":3000`, 1), "is damaged"},
		"nested":        {strings.Repeat("[", 1<<20), "is damaged"},
		"too large":     {good + strings.Repeat(" ", 4<<20), "is larger than 4 MiB"},
		"later":         {`{"format": "rdmastat report start", "version": 2, "crc32": "none"}`, "has version 2, and this rdmastat reads up to 1"},
	} {
		_, err := load(t, test.content)
		assert.ErrorContains(t, err, "/start: "+test.says, name)
	}
	_, err := report.LoadStart(filepath.Join(t.TempDir(), "start"))
	assert.ErrorContains(t, err, "/start: does not exist")
}

func TestOnlyARegularFileIsReadOrReplaced(t *testing.T) {
	folder := t.TempDir()
	target, absent := filepath.Join(folder, "target"), filepath.Join(folder, "absent")
	require.NoError(t, os.WriteFile(target, []byte(version1(t)), 0o600))
	for name, plant := range map[string]func(string) error{
		"link":          func(path string) error { return os.Symlink(target, path) },
		"dangling link": func(path string) error { return os.Symlink(absent, path) },
		"pipe":          func(path string) error { return syscall.Mkfifo(path, 0o600) },
		"folder":        func(path string) error { return os.Mkdir(path, 0o700) },
	} {
		path := filepath.Join(folder, name)
		require.NoError(t, plant(path))
		assert.ErrorContains(t, report.WriteFile(path, []byte("new")), "is not a regular file", name)
		_, err := report.LoadStart(path)
		assert.ErrorContains(t, err, "is not a regular file", name)
	}

	second := filepath.Join(folder, "second name")
	require.NoError(t, os.Link(target, second))
	require.NoError(t, report.WriteFile(second, []byte("new")))
	assert.Equal(t, "new", testenv.Read(t, second))
	assert.Equal(t, version1(t), testenv.Read(t, target))
	entries, err := os.ReadDir(folder)
	require.NoError(t, err)
	assert.Len(t, entries, 6, "nothing else was made")
}
