package health_test

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rdmastat/rdmastat/internal/health"
	"github.com/rdmastat/rdmastat/internal/monitor"
	"github.com/rdmastat/rdmastat/internal/option"
	"github.com/rdmastat/rdmastat/internal/testing/fakehost"
	"github.com/rdmastat/rdmastat/internal/testing/polltest"
	"github.com/rdmastat/rdmastat/internal/testing/testenv"
)

// version1 was written by a daemon on a node, at 01:00:30. It had seen three flaps of ib0, 500 symbol
// errors on ib1 and a card ib2. Never write it anew.
const version1 = "testdata/state-v1.json.gz"

func gzipped(content string) string {
	var packed bytes.Buffer
	w, _ := gzip.NewWriterLevel(&packed, gzip.BestSpeed)
	_, _ = io.WriteString(w, content)
	_ = w.Close()
	return packed.String()
}

func gunzipped(t testing.TB, path string) string {
	r, err := gzip.NewReader(strings.NewReader(testenv.Read(t, path)))
	require.NoError(t, err)
	content, err := io.ReadAll(r)
	require.NoError(t, err)
	return string(content)
}

func (n *rig) putState(content string) {
	require.NoError(n.t, os.WriteFile(n.cfg.StateFile, []byte(content), 0o644))
}

// assertUnread requires the one finding that the memory was not read.
func assertUnread(t *testing.T, r health.Report, why string) {
	t.Helper()
	assertAlarms(t, r, "UNKNOWN visibility the state file ")
	assert.Contains(t, r.Findings[0].Message, why)
}

func TestVersion1Opens(t *testing.T) {
	onNode(t, func(t *testing.T, n *rig) {
		n.putState(testenv.Read(t, version1))
		n.pass(time.Minute)
		n.reboot()
		n.pass(11 * time.Minute)
		n.ib1.Set("ports/1/rate", "200 Gb/sec (2X NDR)")
		n.cfg.Skip = []string{"siblings"}
		assertAlarms(t, n.daemon().last, threeFlaps,
			"CRITICAL answer ib2: is gone; it was last seen at 2026-01-01 01:00:30 UTC, on PCI 0000:12:00.0",
			"WARNING errors ib1/1: symbol_errors +500 in 10s, up to 2026-01-01 01:00:20 UTC",
			"WARNING slowed ib1/1: runs at 200 Gb/s, and ran at 400 Gb/s until 2026-01-01 01:00:30 UTC")
	})
}

func TestADamagedOrForeignFileIsSetAside(t *testing.T) {
	good, unpacked := testenv.Read(t, version1), gunzipped(t, version1)
	flipped := []byte(good)
	flipped[len(good)/2] ^= 1
	for name, content := range map[string]string{
		"empty":            "",
		"zeros":            strings.Repeat("\x00", 4096),
		"cut":              good[:len(good)-1],
		"one bit":          string(flipped),
		"text":             "[agent]\ninterval = '10s'\n",
		"another's JSON":   gzipped(`{"version": 1}`),
		"without a device": gzipped(strings.Replace(unpacked, `"devices":[`, `"devices":[null,`, 1)),
		"too large":        strings.Repeat(gzipped(strings.Repeat(" ", 1<<20)), 64) + good,
	} {
		t.Run(name, func(t *testing.T) {
			onNode(t, func(t *testing.T, n *rig) {
				n.putState(content)
				report := n.check()
				assertUnread(t, report, "set aside as "+n.cfg.StateFile+".damaged")
				assert.Equal(t, content, testenv.Read(t, n.cfg.StateFile+".damaged"))

				n.count(n.ib0, "link_downed", 3)
				assertAlarms(t, n.check(), "CRITICAL flaps ib0/1", "UNKNOWN visibility the state file")
				n.forget("*")
				assertAlarms(t, n.check())
			})
		})
	}
}

func TestALaterReleasesFileIsLeftAlone(t *testing.T) {
	onNode(t, func(t *testing.T, n *rig) {
		later := gzipped(`{"format": "rdmastat-health", "version": 2, "devices": {"of": "another shape"}}`)
		n.putState(later)
		assertUnread(t, n.check(), "a later release has written it")
		d := n.flapped()
		d.stop()
		assert.Equal(t, 1, strings.Count(d.log.String(), "a later release has written it"))
		assert.Equal(t, later, testenv.Read(t, n.cfg.StateFile))
	})
}

func TestWhatIsNoFileIsLeftAlone(t *testing.T) {
	for name, c := range map[string]struct {
		put  func(path string) error
		says string
	}{
		"folder": {func(path string) error { return os.Mkdir(path, 0o755) }, "is not a regular file"},
		"pipe":   {func(path string) error { return syscall.Mkfifo(path, 0o644) }, "is not a regular file"},
		"link":   {func(path string) error { return os.Symlink("elsewhere", path) }, "is a link"},
	} {
		t.Run(name, func(t *testing.T) {
			onNode(t, func(t *testing.T, n *rig) {
				require.NoError(t, c.put(n.cfg.StateFile))
				assertUnread(t, n.check(), c.says)
				n.flapped().stop()
				info, err := os.Lstat(n.cfg.StateFile)
				require.NoError(t, err)
				assert.False(t, info.Mode().IsRegular())
			})
		})
	}
}

func TestAFailedWriteIsReportedAndRepeated(t *testing.T) {
	onNode(t, func(t *testing.T, n *rig) {
		d := n.daemon()
		require.NoError(t, os.Remove(n.cfg.StateFile))
		require.NoError(t, os.Mkdir(n.cfg.StateFile, 0o755)) // not even root can write that
		n.count(n.ib0, "link_downed", 3)
		d.poll()
		assertAlarms(t, d.poll(), threeFlaps)
		assert.Contains(t, d.log.String(), "the state file "+n.cfg.StateFile)
		for range 3 {
			d.after(time.Minute)
		}
		assert.Equal(t, 1, strings.Count(d.log.String(), "the state file"), d.log.String())

		require.NoError(t, os.Remove(n.cfg.StateFile))
		d.after(time.Minute)
		assertAlarms(t, n.check(), threeFlaps)
		left, err := filepath.Glob(filepath.Dir(n.cfg.StateFile) + "/.*")
		require.NoError(t, err)
		assert.Empty(t, left)
	})
}

func TestTwoDaemonsWithOneFileLoseNothingOfEachOthers(t *testing.T) {
	onNode(t, func(t *testing.T, n *rig) {
		n.input = `device_include = ["ib0"]`
		first := n.daemon()
		n.input = `device_include = ["ib1"]`
		second := n.daemon()
		n.count(n.ib0, "link_downed", 3)
		first.poll()
		second.poll()
		n.ib1.Unregister()
		for range 4 {
			first.after(time.Minute)
			second.after(0)
		}
		assert.NotContains(t, first.log.String()+second.log.String(), "state file")
		n.input = ""
		n.count(n.ib0, "link_downed", 0)
		assertAlarms(t, n.check(), threeFlaps, "CRITICAL answer ib1: is gone")
	})
}

func TestAFileThatCannotBeOpenedAtFirstIsReadLater(t *testing.T) {
	onNode(t, func(t *testing.T, n *rig) {
		n.flapped().stop()
		require.NoError(t, os.Rename(n.cfg.StateFile, n.cfg.StateFile+".away"))
		require.NoError(t, os.Mkdir(n.cfg.StateFile, 0o755))
		d := n.daemon()
		n.count(n.ib1, "link_downed", 4)
		assertAlarms(t, d.poll(), "CRITICAL flaps ib1/1", "UNKNOWN visibility the state file")

		require.NoError(t, os.Remove(n.cfg.StateFile))
		require.NoError(t, os.Rename(n.cfg.StateFile+".away", n.cfg.StateFile))
		d.poll()
		assertAlarms(t, d.poll(), threeFlaps, "CRITICAL flaps ib1/1: the link went down 4 times")
		n.ib1.Unregister()
		d.poll()
		d.poll()
		d.kill()
		assertAlarms(t, n.check(), threeFlaps, "CRITICAL answer ib1: is gone")
	})
}

func TestWhoeverTakesTheLockLateWritesNoOldMemoryBack(t *testing.T) {
	for name, opts := range map[string]health.Options{"a check": {Check: true}, "a daemon": {}} {
		t.Run(name, func(t *testing.T) {
			onNode(t, func(t *testing.T, n *rig) {
				first, late := n.flapped(), n.launch(opts)
				assertAlarms(t, late.poll(), threeFlaps)
				first.stop()
				n.forget("ib0")
				assertAlarms(t, n.check())
				late.poll()
				late.stop()
				assertAlarms(t, n.check())
			})
		})
	}
}

func TestARunErasesNothingThatItDidNotLookAt(t *testing.T) {
	for name, narrow := range map[string]func(*rig){
		"device_include": func(n *rig) { n.input = `device_include = ["ib2"]` },
		"device_exclude": func(n *rig) { n.input = `device_exclude = ["ib[01]"]` },
		"ignore":         func(n *rig) { n.cfg.Ignore = []string{"ib[01]"} },
		"skip":           func(n *rig) { n.cfg.Skip, n.cfg.Ignore = []string{"flaps"}, []string{"ib1"} },
		"memory":         func(n *rig) { n.cfg.Memory, n.cfg.Ignore = option.Duration(time.Minute), []string{"ib1"} },
	} {
		for _, reboot := range []bool{false, true} {
			t.Run(fmt.Sprint(name, " ", reboot), func(t *testing.T) {
				onNode(t, func(t *testing.T, n *rig) {
					n.flapped().stop()
					n.ib1.Unregister()
					n.Add("ib2", smallCard())
					if reboot {
						n.reboot()
					}
					n.pass(2 * time.Hour)

					whole := n.cfg
					narrow(n)
					assertAlarms(t, n.check())
					n.cfg, n.input = whole, ""
					assertAlarms(t, n.check(), threeFlaps, "CRITICAL answer ib1: is gone")
				})
			})
		}
	}
}

func TestCheckHoldsErrorsForAsLongAsTheDaemon(t *testing.T) {
	onNode(t, func(t *testing.T, n *rig) {
		n.cfg.Limits = health.Table{"quiet": "5m"}
		d := n.daemon()
		for minute := range 16 {
			n.count(n.ib0, "symbol_error", 20*min(minute+1, 8))
			assert.Equal(t, d.after(50*time.Second).Status, n.check().Status, "minute %d", minute)
		}
		assert.Equal(t, health.OK, d.last.Status)
	})
}

func TestADiskThatHangsAtTheStart(t *testing.T) {
	onNode(t, func(t *testing.T, n *rig) {
		n.flapped().stop()
		saved := testenv.Read(t, n.cfg.StateFile)

		check := n.launch(health.Options{Check: true})
		release, began := check.stallDisk(), time.Now()
		assertUnread(t, check.poll(), "the disk does not answer")
		require.ErrorContains(t, check.Close(), "the disk does not answer")
		assert.Equal(t, 4*time.Second, time.Since(began))
		release()
		check.poll()
		assert.Equal(t, saved, testenv.Read(t, n.cfg.StateFile), "a memory without the flaps must not replace it")

		d := n.launch(health.Options{})
		release = d.stallDisk()
		assertUnread(t, d.poll(), "the disk does not answer")
		release()
		d.poll()
		assertAlarms(t, d.poll(), threeFlaps)
	})
}

func TestADiskThatHangsLater(t *testing.T) {
	onNode(t, func(t *testing.T, n *rig) {
		d := n.daemon()
		release, began := d.stallDisk(), time.Now()
		defer release()
		d.poll()
		n.count(n.ib0, "link_downed", 3)
		for range 8 {
			assertAlarms(t, d.poll(), "CRITICAL flaps ib0/1")
		}
		assert.Zero(t, time.Since(began), "no poll waits")
		assert.Contains(t, d.log.String(), "the disk does not answer")

		release()
		d.poll()
		d.poll()
		assertAlarms(t, n.check(), "CRITICAL flaps ib0/1: the link went down 3 times in 24h, last between 2026-01-01 01:00:10 and 01:00:20")
	})
}

// writes counts how often the file is replaced in an hour of polls, which are 40 s apart.
func (p *process) writes(before func(poll int)) (n int) {
	last := testenv.Read(p.node.t, p.node.cfg.StateFile)
	for poll := range 90 {
		before(poll)
		p.after(40 * time.Second)
		if now := testenv.Read(p.node.t, p.node.cfg.StateFile); now != last {
			n, last = n+1, now
		}
	}
	return n
}

func TestTheFileIsSeldomWrittenAndStaysSmall(t *testing.T) {
	onNode(t, func(t *testing.T, n *rig) {
		d := n.daemon()
		assert.Equal(t, 6, d.writes(func(poll int) { n.count(n.ib0, "port_rcv_packets", 1000*poll) }))
		// While a finding stands it is written each minute, which is at every second poll.
		assert.Equal(t, 45, d.writes(func(poll int) { n.count(n.ib0, "symbol_error", 10*(poll+1)) }))
		// Each of the first 64 flaps is news.
		assert.Equal(t, 64+26/2, d.writes(func(poll int) { n.count(n.ib0, "link_downed", poll+1) }))
		assert.Less(t, len(testenv.Read(t, n.cfg.StateFile)), 8<<10)
	})
}

func TestTheFileOfNineCardsIsSmall(t *testing.T) {
	onNode(t, func(t *testing.T, n *rig) {
		n.ib0.Unregister()
		n.ib1.Unregister()
		for i := range 9 {
			n.Add(fmt.Sprint("mlx5_", i), fakehost.MLX5())
		}
		n.daemon().stop()
		size := len(testenv.Read(t, n.cfg.StateFile))
		t.Log(size, "bytes")
		assert.Less(t, size, 32<<10)
	})
}

// The checksum keeps chance from making such a file, but not a release with a fault.
func TestNoValueInAStateFileBreaksAVerdict(t *testing.T) {
	n := newNode(t)
	status := polltest.NewWith(t, monitor.Options{Host: n}, `backends = ["sysfs"]`).Next().Frame
	numbers := []string{"0", "-1", "1", "9223372036854775807", "-9223372036854775808", "null"}
	texts := []string{`""`, `"heat"`, `"flaps"`, `"ib1"`, `"OK"`, `"a\nb"`, "null"}
	values, sound := regexp.MustCompile(`":(\d+|"[^"]*")`), gunzipped(t, version1)
	random := rand.New(rand.NewPCG(1, 2))
	loaded := 0
	for range 150 {
		content := values.ReplaceAllStringFunc(sound, func(value string) string {
			switch {
			case random.IntN(20) > 0:
				return value
			case strings.HasSuffix(value, `"`):
				return `":` + texts[random.IntN(len(texts))]
			}
			return `":` + numbers[random.IntN(len(numbers))]
		})
		n.putState(gzipped(content))
		engine, err := health.New(n.cfg, health.Options{Check: true, ReadOnly: true})
		require.NoError(t, err)
		report := judge(engine, status)
		require.NoError(t, engine.Close())

		var printed strings.Builder
		require.NoError(t, report.WriteText(&printed))
		require.Equal(t, 1+len(report.Findings), strings.Count(printed.String(), "\n"), content)
		require.NoError(t, report.WriteJSON(io.Discard))
		if !strings.Contains(printed.String(), "state file") {
			loaded++
		}
	}
	assert.Greater(t, loaded, 75, "most must get past the reader")
}
