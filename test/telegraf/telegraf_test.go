//go:build linux

// Package telegraf tests rdmastat with the real Telegraf, as "make telegraf" builds it.
package telegraf

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rdmastat/rdmastat/internal/testing/testenv"
)

const patience = 2 * time.Minute

// makeTelegraf uses a path of its own, since the user's bin/telegraf may have other plugins.
func makeTelegraf(variables ...string) (path, log string, err error) {
	root, err := testenv.FindRoot()
	if err != nil {
		return "", "", err
	}
	const bin = "build/test/telegraf"
	cmd := exec.Command("make", append([]string{"-C", root, "telegraf", "TELEGRAF_BIN=" + bin}, variables...)...)
	cmd.Env = slices.DeleteFunc(os.Environ(), func(v string) bool {
		return strings.HasPrefix(v, "TELEGRAF_") || strings.HasPrefix(v, "MAKEFLAGS=")
	})
	out, err := cmd.CombinedOutput()
	return filepath.Join(root, bin), string(out), err
}

var built = sync.OnceValues(func() (string, error) {
	path, log, err := makeTelegraf()
	if err != nil {
		return "", fmt.Errorf("make telegraf: %w\n%s", err, log)
	}
	return path, nil
})

func binary(t *testing.T) string {
	t.Helper()
	testenv.Need(t, "make")
	path, err := built()
	require.NoError(t, err)
	return path
}

// agentTable polls often, and leaves times as they are.
const agentTable = `
[agent]
  interval = "100ms"
  flush_interval = "100ms"
  round_interval = false
  precision = "1ns"
  hostname = "node"
  skip_processors_after_aggregators = true
`

const toStdout = `
[[outputs.file]]
  files = ["stdout"]
`

func command(t *testing.T, config string, args ...string) *exec.Cmd {
	t.Helper()
	cmd := exec.Command(binary(t), append([]string{"--config", testenv.Save(t, agentTable+config)}, args...)...)
	cmd.Env = []string{"HOME=" + t.TempDir(), "STATE_DIRECTORY=" + t.TempDir()}
	return cmd
}

// finish runs a program to its end, which must be a success.
func finish(t *testing.T, cmd *exec.Cmd) (stdout string) {
	t.Helper()
	var log bytes.Buffer
	cmd.Stderr = &log
	out, err := cmd.Output()
	require.NoError(t, err, log.String())
	return string(out)
}

// runUntil runs Telegraf until done is content with what it has printed, then stops it in order.
func runUntil(t *testing.T, cmd *exec.Cmd, done func(stdout, stderr string) bool) (stdout, stderr string) {
	t.Helper()
	create := func() *os.File {
		f, err := os.Create(testenv.Save(t, ""))
		require.NoError(t, err)
		t.Cleanup(func() { f.Close() })
		return f
	}
	out, log := create(), create()
	cmd.Stdout, cmd.Stderr = out, log
	require.NoError(t, cmd.Start())
	exited := make(chan error, 1)
	go func() { exited <- cmd.Wait() }()
	t.Cleanup(func() { _ = cmd.Process.Kill() }) // in case it still runs

	for deadline := time.After(patience); !done(testenv.Read(t, out.Name()), testenv.Read(t, log.Name())); {
		select {
		case <-time.After(50 * time.Millisecond):
		case err := <-exited:
			t.Fatalf("Telegraf ended early (%v):\n%s", err, testenv.Read(t, log.Name()))
		case <-deadline:
			t.Fatalf("Telegraf did not get there:\n%s", testenv.Read(t, log.Name()))
		}
	}
	require.NoError(t, cmd.Process.Signal(syscall.SIGTERM))
	require.NoError(t, <-exited, testenv.Read(t, log.Name()))
	return testenv.Read(t, out.Name()), testenv.Read(t, log.Name())
}

// execdTable is the shipped snippet, pointed at this build and at a configuration.
func execdTable(t *testing.T, config string) string {
	t.Helper()
	return strings.NewReplacer("/usr/bin/rdmastat", testenv.Binary(t), "/etc/rdmastat/rdmastat.toml", testenv.Save(t, config)).
		Replace(testenv.Read(t, testenv.Root(t)+"/configs/telegraf/execd.conf"))
}
