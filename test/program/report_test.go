//go:build linux

package program

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rdmastat/rdmastat/internal/cli/report"
	"github.com/rdmastat/rdmastat/internal/testing/testenv"
	"github.com/rdmastat/rdmastat/test/internal/rig"
)

const reportHeading = "RDMA report on "

// reportOn prepares a report on a command, in a folder of its own.
func reportOn(t *testing.T, config string, args ...string) *rig.Process {
	p := rig.Command(t, config, "report")
	p.Cmd.Args = append(p.Cmd.Args, args...)
	p.Cmd.Dir, p.Cmd.Env = t.TempDir(), append(p.Cmd.Env, "PATH="+os.Getenv("PATH"))
	return p
}

func decodeReport(t *testing.T, text string) (r report.Report) {
	require.NoError(t, json.Unmarshal([]byte(text), &r), text)
	return r
}

func TestReportLeavesTheCommandItsStreams(t *testing.T) {
	tree := rig.NewTree(t, 1)
	further, err := os.Create(filepath.Join(t.TempDir(), "further"))
	require.NoError(t, err)
	defer further.Close()
	p := reportOn(t, tree.Input(), "-json", "-o", "report", "--", "sh", "-c",
		`cat; echo "$1" >&2; echo three >&3; env | grep RDMASTAT; ls -l /proc/$$/fd | grep socket:; exit 7`, "sh", "-json  $x")
	p.Cmd.Stdin, p.Cmd.ExtraFiles = strings.NewReader("input\n"), []*os.File{further}

	assert.Equal(t, 7, p.Start().Wait())

	assert.Equal(t, "input\n", p.Stdout(), "with no variable or socket of ours")
	assert.Equal(t, "-json  $x\n", p.Stderr())
	assert.Equal(t, "three\n", testenv.Read(t, further.Name()))
	assert.Equal(t, 7, *decodeReport(t, testenv.Read(t, p.Cmd.Dir+"/report")).Status)
}

// during runs a command that lasts as long as the change.
func during(t *testing.T, p *rig.Process, change func()) {
	r, w := pipe(t)
	p.Cmd.Args = append(p.Cmd.Args, "--", "sh", "-c", "echo running; cat")
	p.Cmd.Stdin = r
	p.Start().AwaitOutput("running")
	change()
	w.Close()
	require.Equal(t, 0, p.Wait())
}

func TestReportCountsFromTheCommandsStartToItsEnd(t *testing.T) {
	tree := rig.NewTree(t, 2)
	p := reportOn(t, tree.Input(), "-json", "-interval", "1h")
	during(t, p, func() { tree.Set("mlx5_1/ports/1/counters/port_rcv_data", "2500") })
	r := decodeReport(t, p.Stderr())
	assert.Equal(t, new(int64(0)), r.Devices[0].Ports[0].RxBytes.Total)
	assert.Equal(t, new(int64(2000)), r.Devices[1].Ports[0].RxBytes.Total)
}

func TestReportOnACommandThatCannotRun(t *testing.T) {
	for _, test := range []struct {
		command, content string
		mode             os.FileMode
		status           int
		says             string
	}{
		{"no-such-command", "", 0o755, 127, "no-such-command: command not found"},
		{"./missing", "", 0o755, 127, "./missing: command not found"},
		{"./script", "#!/no/such/shell\n", 0o755, 127, "./script: command not found"},
		{"./script", "#!/bin/sh\n", 0o644, 126, "./script: cannot be run: permission denied"},
		{"/", "", 0o755, 126, "/: cannot be run: is a directory"},
		{"./script", "exit 9\n", 0o755, 9, reportHeading},
	} {
		p := reportOn(t, "", "--", test.command)
		require.NoError(t, os.WriteFile(p.Cmd.Dir+"/script", []byte(test.content), test.mode))
		assert.Equal(t, test.status, p.Start().Wait(), test.says)
		assert.Contains(t, p.Stderr(), test.says)
	}
}

func TestReportEndsAsTheCommandDid(t *testing.T) {
	for _, s := range []syscall.Signal{syscall.SIGTERM, syscall.SIGKILL, syscall.SIGSEGV, syscall.SIGPIPE, syscall.SIGUSR1, 34} {
		p := reportOn(t, "", "-json", "--", "sh", "-c", fmt.Sprintf("ulimit -c 0; kill -%d $$", s))
		p.Start().Wait()
		assert.Equal(t, syscall.WaitStatus(s), p.Cmd.ProcessState.Sys(), "%v, without a core", s)
		assert.Equal(t, 128+int(s), *decodeReport(t, p.Stderr()).Status)
	}
}

// noteSignals prints the signals that it gets, at once, since they interrupt a wait.
const noteSignals = `for s in TERM USR1; do trap "echo $s" $s; done; trap exit USR2
	echo ready; while :; do sleep 0.05 & wait $!; done`

func TestReportPassesEachSignalOnOnce(t *testing.T) {
	for name, test := range map[string]struct {
		config  string
		toGroup bool
		wrapper []string
	}{
		"to rdmastat":                       {},
		"to the group":                      {toGroup: true},
		"to the group, without a collector": {toGroup: true, config: "wrong = 1"},
		"to a group that the command left":  {toGroup: true, wrapper: []string{"setsid"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := reportOn(t, test.config, slices.Concat([]string{"--"}, test.wrapper, []string{"sh", "-c", noteSignals})...)
			p.Cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
			p.Start().AwaitOutput("ready")
			target := p.Cmd.Process.Pid
			if test.toGroup {
				target = -target
			}
			for _, s := range []syscall.Signal{syscall.SIGTERM, syscall.SIGUSR1, syscall.SIGTERM} {
				lines := strings.Count(p.Stdout(), "\n")
				require.NoError(t, syscall.Kill(target, s))
				rig.Await(t, "the signal", func() bool { return strings.Count(p.Stdout(), "\n") > lines })
			}
			p.Stop(syscall.SIGUSR2) // it is passed on after all that came before
			assert.Equal(t, "ready\nTERM\nUSR1\nTERM\n", p.Stdout())
			assert.Equal(t, test.config == "", strings.Contains(p.Stderr(), reportHeading))
		})
	}
}

func TestReportSurvivesWhatTheCommandSurvives(t *testing.T) {
	// These stop a process, or are the shell's or its C library's own.
	skipped := []syscall.Signal{
		syscall.SIGKILL, syscall.SIGSTOP, syscall.SIGTSTP, syscall.SIGTTIN, syscall.SIGTTOU, syscall.SIGCHLD, 32, 33,
	}
	notPassedOn := []syscall.Signal{syscall.SIGPIPE, syscall.SIGCONT, syscall.SIGURG, syscall.SIGPROF, 34}
	for name, toGroup := range map[string]bool{"to the group": true, "to rdmastat": false} {
		t.Run(name, func(t *testing.T) {
			var script string
			var signals []syscall.Signal
			for s := syscall.Signal(1); s < 64; s++ {
				if !slices.Contains(skipped, s) {
					script += fmt.Sprintf("trap 'echo got %d' %[1]d; ", s)
					signals = append(signals, s)
				}
			}
			script += "trap 'exit 6' 64; ulimit -c 0; echo ready; while :; do sleep 0.05 & wait $!; done"
			p := reportOn(t, "", "--", "sh", "-c", script)
			p.Cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
			p.Start().AwaitOutput("ready")
			target, want := p.Cmd.Process.Pid, []string{"ready"}
			if toGroup {
				target = -target
			}
			for _, s := range signals {
				require.NoError(t, syscall.Kill(target, s))
				if toGroup || !slices.Contains(notPassedOn, s) {
					want = append(want, fmt.Sprintf("got %d", s))
					p.AwaitOutput(fmt.Sprintf("got %d\n", s))
				}
			}
			assert.Equal(t, 6, p.Stop(syscall.Signal(64)), "it is passed on after all that came before")
			assert.Equal(t, want, strings.Split(strings.TrimSpace(p.Stdout()), "\n"))
			assert.Contains(t, p.Stderr(), reportHeading)
		})
	}
}

func TestReportPassesOnASignalForEveryRdmastatOfAUser(t *testing.T) {
	// The shell signals each process that it sees to run the program, as pidof and killall do, but only
	// among those of this report.
	const killAll = `for pid in $PPID $(grep -ls "^PPid:.$PPID$" /proc/[0-9]*/status | cut -d/ -f3); do
		if [ /proc/$pid/exe -ef /proc/$PPID/exe ]; then kill $pid; fi; done; `
	p := reportOn(t, "", "--", "sh", "-c", "trap 'exit 5' TERM; "+killAll+"while :; do sleep 0.05; done")
	if os.Getuid() == 0 {
		const nobody = 65534
		program, err := os.Open(p.Cmd.Path) // its directory may be root's alone
		require.NoError(t, err)
		defer program.Close()
		p.Cmd.Env = append(p.Cmd.Env, "HOST_SYS=/nonexistent", "GORACE=") // that user cannot write to our log of races
		p.Cmd.Path, p.Cmd.Dir, p.Cmd.ExtraFiles = "/proc/self/fd/3", "/", []*os.File{program}
		p.Cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	}
	assert.Equal(t, 5, p.Start().Wait())
	assert.Contains(t, p.Stderr(), reportHeading)
}

func TestChildrenHaveNamesInPs(t *testing.T) {
	name := func(pid int) string {
		comm, _ := os.ReadFile(fmt.Sprint("/proc/", pid, "/comm"))
		return strings.TrimSpace(string(comm))
	}
	p := reportOn(t, "")
	during(t, p, func() { assert.Equal(t, "rdma-observer", name(observerOf(t, p))) })

	tree := rig.NewTree(t, 1)
	tree.Hang("mlx5_0/ports/1/counters/port_rcv_data")
	p = rig.Command(t, tree.Input()+"timeout = '1m'\n", "-once").Start()
	rig.Await(t, "a child of the same name", func() bool {
		names := []string{}
		for pid := range childrenOf(t, p) {
			names = append(names, name(pid))
		}
		return slices.Equal(names, []string{name(p.Cmd.Process.Pid)})
	})
	p.Stop(syscall.SIGKILL)
}

func TestReportUnderNohup(t *testing.T) {
	p := reportOn(t, "", "--", "sh", "-c", "kill -HUP $$ $PPID; echo alive")
	p.Cmd.Path, p.Cmd.Args = testenv.Need(t, "nohup"), append([]string{"nohup"}, p.Cmd.Args...)
	assert.Equal(t, 0, p.Start().Wait())
	assert.Equal(t, "alive\n", p.Stdout())
}

func TestKillingReportKillsTheCommand(t *testing.T) {
	p := reportOn(t, "", "--", "sh", "-c", "echo ready; exec sleep 100")
	p.Start().AwaitOutput("ready")
	assert.Equal(t, -1, p.Stop(syscall.SIGKILL), "the wait includes the end of the command's output")
}

func TestReportEndsBesideAHungDevice(t *testing.T) {
	tree := rig.NewTree(t, 2)
	tree.Hang("mlx5_0/ports/1/counters/port_rcv_data")
	p := reportOn(t, tree.Input()+"timeout = '1s'\n")
	during(t, p, func() { tree.Set("mlx5_1/ports/1/counters/port_rcv_packets", "77") })
	assert.Regexp(t, `\nmlx5_0.* \? .*\n(?s:.*)mlx5_1/1 +unknown +rx +0B +77 (?s:.*)mlx5_0: did not answer every poll`, p.Stderr())
}

func TestTheCommandRunsWhateverBecomesOfItsReport(t *testing.T) {
	exit3 := []string{"--", "sh", "-c", "exit 3"}
	t.Run("a wrong configuration", func(t *testing.T) {
		p := reportOn(t, "[[inputs.rdmastat]]\ntimeot = 1\n", exit3...).Start()
		assert.Equal(t, 3, p.Wait())
		assert.Regexp(t, `^rdmastat: the command runs without a report: .*timeot.*\n$`, p.Stderr())
	})
	t.Run("a file that cannot be written", func(t *testing.T) {
		p := reportOn(t, "", append([]string{"-o", "missing/report"}, exit3...)...).Start()
		assert.Equal(t, 3, p.Wait())
		assert.Contains(t, p.Stderr(), "rdmastat: missing/report: no such file or directory\n"+reportHeading)
	})
	t.Run("a closed pipe", func(t *testing.T) {
		r, w := pipe(t)
		r.Close()
		p := reportOn(t, "", exit3...)
		p.Cmd.Stderr = w
		assert.Equal(t, 3, p.Start().Wait())
	})
	t.Run("a collector that dies", func(t *testing.T) {
		p := reportOn(t, "")
		during(t, p, func() { require.NoError(t, syscall.Kill(observerOf(t, p), syscall.SIGKILL)) })
		assert.Equal(t, "rdmastat: no report: the process that read the devices has ended\n", p.Stderr())
	})
}

func TestASignalEndsTheWaitForAReport(t *testing.T) {
	r, w := pipe(t)
	p := reportOn(t, "[[inputs.rdmastat]]\ntimeout = '1h'\n", "--", "sh", "-c", "echo running; cat; exit 3")
	p.Cmd.Stdin = r
	p.Start().AwaitOutput("running")
	require.NoError(t, syscall.Kill(observerOf(t, p), syscall.SIGSTOP))
	w.Close()
	rig.Await(t, "the command to end", func() bool { return len(childrenOf(t, p)) == 1 }) // the observer
	rig.Await(t, "the end", func() bool { return p.Cmd.Process.Signal(syscall.SIGTERM) != nil })
	assert.Equal(t, 3, p.Wait())
}

// childrenOf gives each child's command line, by pid.
func childrenOf(t *testing.T, p *rig.Process) map[int]string {
	statuses, err := filepath.Glob("/proc/[0-9]*/status")
	require.NoError(t, err)
	children := map[int]string{}
	for _, path := range statuses {
		if status, _ := os.ReadFile(path); strings.Contains(string(status), fmt.Sprintf("\nPPid:\t%d\n", p.Cmd.Process.Pid)) {
			pid, _ := strconv.Atoi(filepath.Base(filepath.Dir(path)))
			line, _ := os.ReadFile(filepath.Dir(path) + "/cmdline")
			children[pid] = string(line)
		}
	}
	return children
}

func observerOf(t *testing.T, p *rig.Process) int {
	for pid, line := range childrenOf(t, p) {
		if strings.HasPrefix(line, "rdma-observer\x00") {
			return pid
		}
	}
	require.FailNow(t, "no observer")
	return 0
}

func TestReportFromAPrologAndAnEpilog(t *testing.T) {
	tree, file := rig.NewTree(t, 1), filepath.Join(t.TempDir(), "start")
	inJob := func(job string, status int, args ...string) *rig.Process {
		p := reportOn(t, tree.Input(), args...)
		p.Cmd.Env = append(p.Cmd.Env, "SLURM_JOB_ID="+job)
		require.Equal(t, status, p.Start().Wait())
		return p
	}
	assert.Contains(t, inJob("42", 2, "-end", file).Stderr(), file+": does not exist")

	began := time.Now()
	prolog := inJob("42", 0, "-start", file)
	assert.Empty(t, prolog.Stdout()+prolog.Stderr())
	tree.Set("mlx5_0/ports/1/counters/port_rcv_data", "1250")
	r := decodeReport(t, inJob("42", 0, "-end", file, "-json").Stdout())
	assert.Equal(t, "42", r.Job)
	assert.LessOrEqual(t, *r.Seconds, time.Since(began).Seconds()+0.01)
	assert.Equal(t, new(int64(1000)), r.Devices[0].Ports[0].RxBytes.Total)

	assert.Contains(t, inJob("43", 2, "-end", file).Stderr(), "was written for job 42")
	assert.Contains(t, inJob("43", 0, "-end", file, "-job", "42").Stdout(), "job 42")
	assert.Empty(t, decodeReport(t, inJob("42", 0, "-json", "--", "true").Stderr()).Job, "a command is not its whole job")
	require.NoError(t, os.Truncate(file, 100))
	assert.Contains(t, inJob("42", 2, "-end", file).Stderr(), file+": is damaged")
	assert.Contains(t, inJob("42", 1, "-start", file+"/below").Stderr(), "not a directory")
}

func TestReportOnARecording(t *testing.T) {
	text := rig.Run(t, 0, "", "report", "-replay", testenv.Root(t)+"/examples/synthetic.rec", "-job", "8812").Stdout()
	assert.Regexp(t, `\(synthetic\), job 8812(?s:.*)\nmlx5_0/1 +alone (?s:.*)\nmlx5_4/1 +not seen `, text)
}

func TestReportRefusesWrongUsage(t *testing.T) {
	for _, line := range []string{
		"", "--", "-start a -end b", "-start a -- touch ran", "-demo -- touch ran", "-demo -end a", "-start a -json",
		"-interval 1ms -- touch ran", "-jsno -- touch ran",
	} {
		p := reportOn(t, "", strings.Fields(line)...).Start()
		assert.Equal(t, 2, p.Wait(), line)
		left, err := os.ReadDir(p.Cmd.Dir)
		require.NoError(t, err)
		assert.Empty(t, left, line)
	}
}
