package agent

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rdmastat/rdmastat/internal/agent/config"
	"github.com/rdmastat/rdmastat/internal/agent/logging"
	"github.com/rdmastat/rdmastat/pkg/metric"
	_ "github.com/rdmastat/rdmastat/plugins/backends/all"
	"github.com/rdmastat/rdmastat/plugins/outputs"
	_ "github.com/rdmastat/rdmastat/plugins/outputs/all"
)

// The outputs "direct" and "sender" use only what an outside module can. Each test scripts them here.
var script struct {
	write func(metric.Batch) error
	send  func(address string, lines []byte) error
	check error
}

type scriptedConfig struct {
	Address string `toml:"address"`
}

func (c *scriptedConfig) SetDefaults() { c.Address = "default" }

type scriptedOutput struct{}

func (scriptedOutput) Open() error                    { return nil }
func (scriptedOutput) Write(batch metric.Batch) error { return script.write(batch) }
func (scriptedOutput) Close(context.Context) error    { return nil }
func (scriptedOutput) Check(context.Context) error    { return script.check }

type scriptedSender scriptedConfig

func (s scriptedSender) Send(_ context.Context, lines []byte) error {
	return script.send(s.Address, lines)
}
func (scriptedSender) Check(context.Context) error { return script.check }
func (scriptedSender) Close()                      {}

func init() {
	outputs.RegisterSender(outputs.Plugin{Name: "sender"}, func(c scriptedConfig, _ *slog.Logger) (outputs.Sender, error) {
		return scriptedSender(c), nil
	})
	outputs.Register(outputs.Plugin{Name: "direct"}, func(scriptedConfig, *slog.Logger) (outputs.Output, error) {
		return scriptedOutput{}, nil
	})
}

// load reads a configuration whose host is an empty directory.
func load(t *testing.T, text string) (*config.Config, error) {
	dir := t.TempDir()
	path := filepath.Join(dir, "my.toml")
	input := fmt.Sprintf("[[inputs.rdmastat]]\nbackends = ['sysfs']\nhost_sys = %q\n", dir)
	t.Setenv("STATE_DIRECTORY", filepath.Join(filepath.Dir(dir), "state"))
	require.NoError(t, os.WriteFile(path, []byte(input+text), 0o600))
	return config.Load(path)
}

func mustLoad(t *testing.T, text string) *config.Config {
	cfg, err := load(t, text)
	require.NoError(t, err)
	return cfg
}

func newAgent(t *testing.T, text string) (*Agent, *bytes.Buffer) {
	log := new(bytes.Buffer)
	a, err := New(Options{Config: mustLoad(t, text), Log: logging.New(log, slog.LevelInfo, false), Level: new(slog.LevelVar)})
	require.NoError(t, err)
	return a, log
}

func TestOutputsComeInTheRegistrysOrder(t *testing.T) {
	cfg := mustLoad(t, "[[outputs.sender]]\n[[outputs.direct]]\nalias = 'z'\n[[outputs.influxdb]]\n[[outputs.direct]]\nalias = 'a'\n[[outputs.file]]")
	made, err := cfg.NewOutputs(slog.New(slog.DiscardHandler))
	require.NoError(t, err)
	assert.Equal(t, "[outputs.file outputs.influxdb outputs.direct::z outputs.direct::a outputs.sender]", fmt.Sprint(made))
}

func TestATakenNamePanics(t *testing.T) {
	assert.PanicsWithValue(t, "outputs: two outputs named file", func() { outputs.Register[scriptedConfig](outputs.Plugin{Name: "file"}, nil) })
}

func TestOutsideOutputsHaveStrictKeys(t *testing.T) {
	for text, want := range map[string]string{
		"[[outputs.sender]]\naddrs = 'a'":                    `outputs.sender.addrs: unknown key; did you mean "address"?`,
		"[[outputs.direct]]\n[[outputs.direct]]\nalis = 'a'": `outputs.direct (number 2).alis: unknown key; did you mean "alias"?`,
		"[[outputs.sender]]\nflush_interval = '1s'":          "move it under [agent]",
		"[[outputs.sender]]\n[[outputs.sender]]":             "outputs.sender (number 1).alias: is required",
		"[[outputs.sendr]]":                                  `outputs.sendr: unknown key; did you mean "sender"?`,
		"[outputs.sender]":                                   "double brackets",
	} {
		_, err := load(t, text)
		assert.ErrorContains(t, err, want)
	}
}

func TestAnOutsideSenderIsRetried(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var attempts []string
		script.send = func(address string, lines []byte) error {
			attempts = append(attempts, address+" "+string(lines))
			if len(attempts) < 3 {
				return errors.New("down")
			}
			return nil
		}
		a, _ := newAgent(t, "[[outputs.sender]]")
		require.NoError(t, a.Once(t.Context()))
		require.Len(t, attempts, 3)
		assert.Regexp(t, "^default rdma_collector,", attempts[0])
		assert.Equal(t, attempts[0], attempts[2])
	})
}

func TestARenamedSenderKeepsItsBuffer(t *testing.T) {
	for address, wantKept := range map[string]bool{"same": true, "another": false} {
		synctest.Test(t, func(t *testing.T) {
			script.send = func(string, []byte) error { return errors.New("down") }
			a, _ := newAgent(t, "[[outputs.sender]]\naddress = 'same'")
			frame, err := a.monitor.Poll(t.Context(), 0)
			require.NoError(t, err)
			require.NoError(t, a.deliver(t.Context(), frame))
			require.NoError(t, a.configure(mustLoad(t, "[[outputs.sender]]\nalias = 'new'\naddress = '"+address+"'")))
			assert.Equal(t, wantKept, a.outputs.shipped[0].Stats().Points > 0, address)
			assert.Equal(t, wantKept, errors.Is(a.finish(t.Context(), nil), ErrIncomplete), address)
		})
	}
}

func TestWhatAWritesErrorDoesToTheDaemon(t *testing.T) {
	for _, c := range []struct {
		failure, outcome error
		polls            int
	}{
		{outputs.ErrReaderGone, nil, 1},
		{errors.New("broken"), ErrIncomplete, 1},
	} {
		synctest.Test(t, func(t *testing.T) {
			polls := 0
			script.write = func(metric.Batch) error {
				polls++
				return fmt.Errorf("wrapped: %w", c.failure)
			}
			a, _ := newAgent(t, "[[outputs.direct]]")
			ctx, cancel := context.WithTimeout(t.Context(), 35*time.Second)
			defer cancel()
			assert.Equal(t, c.outcome, a.Daemon(ctx, nil), c.failure)
			assert.Equal(t, c.polls, polls, c.failure)
		})
	}
}

func TestAStalledOutputHoldsUpNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var sent string
		script.send = func(_ string, lines []byte) error {
			sent += string(lines)
			return nil
		}
		writes := make(chan struct{}, 10)
		script.write = func(metric.Batch) error {
			writes <- struct{}{}
			if len(writes) == 1 {
				time.Sleep(25 * time.Second)
			}
			return nil
		}
		a, log := newAgent(t, "[[outputs.direct]]\n[[outputs.sender]]")
		ctx, cancel := context.WithTimeout(t.Context(), 35*time.Second)
		defer cancel()
		assert.ErrorIs(t, a.Daemon(ctx, nil), ErrIncomplete)
		assert.Equal(t, 4, strings.Count(sent, "rdma_output,"))
		assert.Len(t, writes, 2, "the polls at 10 and 20 s are skipped")
		assert.Equal(t, 1, strings.Count(log.String(), "a write has not returned"))
		assert.Contains(t, log.String(), "[outputs.direct] writing again")
	})
}

func TestCheckKeepsEachFailureWithItsRemedy(t *testing.T) {
	script.check = errors.Join(
		errors.New("busy; cannot write"),
		fmt.Errorf("server 2: %w", &outputs.RemedyError{Err: errors.New("a; b"), Remedy: "do c; or d"}),
		fmt.Errorf("both %w and %w", os.ErrClosed, os.ErrInvalid),
	)
	want := []Failure{
		{What: "busy; cannot write"},
		{What: "server 2: a; b", Remedy: "do c; or d"},
		{What: "both file already closed and invalid argument"},
	}
	path := t.TempDir() + "/a; b/out"
	checks, err := CheckOutputs(t.Context(), mustLoad(t, "[[outputs.file]]\nfiles = ['"+path+"']\n[[outputs.direct]]\n[[outputs.sender]]"))
	require.NoError(t, err)
	require.Len(t, checks[0].Failures, 1)
	assert.Equal(t, "cannot write "+path+": no such file or directory", checks[0].Failures[0].What)
	assert.Contains(t, checks[0].Failures[0].Remedy, "create its directory")
	assert.Equal(t, want, checks[1].Failures)
	assert.Equal(t, want, checks[2].Failures)
}
