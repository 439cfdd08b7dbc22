//go:build linux

package kernel_test

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rdmastat/rdmastat/internal/testing/testenv"
	"github.com/rdmastat/rdmastat/internal/testing/testenv/guest"
)

// runningDaemon is the built program, writing its polls to a file.
type runningDaemon struct {
	cmd    *exec.Cmd
	output string
	log    bytes.Buffer
	// seen is how much of the output await has passed.
	seen int
}

func startDaemon(t *testing.T, interval, settings string) *runningDaemon {
	t.Helper()
	d := &runningDaemon{output: filepath.Join(t.TempDir(), "points")}
	config := fmt.Sprintf("%s\n[agent]\ninterval = %q\n[[outputs.file]]\nfiles = [%q]", settings, interval, d.output)
	d.cmd = testenv.Command(t, "-config", configFile(t, config))
	d.cmd.Stderr = &d.log
	require.NoError(t, d.cmd.Start())
	t.Cleanup(func() {
		_ = d.cmd.Process.Kill() // it may have ended
		_ = d.cmd.Wait()
	})
	return d
}

// await waits for the next match in the output.
func (d *runningDaemon) await(t *testing.T, pattern string) {
	t.Helper()
	wanted := regexp.MustCompile(pattern)
	guest.Await(t, pattern, func() bool {
		text, _ := os.ReadFile(d.output)
		match := wanted.FindIndex(text[d.seen:])
		if match != nil {
			d.seen += match[1]
		}
		return match != nil
	})
}

func (d *runningDaemon) stop(t *testing.T) (log string) {
	t.Helper()
	require.NoError(t, d.cmd.Process.Signal(syscall.SIGTERM))
	require.NoError(t, d.cmd.Wait(), "%s", &d.log)
	return d.log.String()
}

// watchModprobe has the kernel's requests for modules noted, and returns those for RDMA netlink.
func watchModprobe(t *testing.T) (requests func() int) {
	t.Helper()
	const setting = "/proc/sys/kernel/modprobe"
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(dir+"/modprobe", []byte("#!/bin/sh\necho \"$@\" >>"+dir+"/requests\n"), 0o755))
	require.NoError(t, os.WriteFile(setting, []byte(dir+"/modprobe"), 0))
	t.Cleanup(func() { require.NoError(t, os.WriteFile(setting, []byte("\n"), 0)) })
	return func() int {
		text, _ := os.ReadFile(dir + "/requests")
		return strings.Count(string(text), "net-pf-16-proto-20")
	}
}

func TestTheStackUnloadsBesideTheDaemon(t *testing.T) {
	const everything = "backends = ['nldev', 'sysfs', 'burst']" + nldevTable + "usage = true\nowners_interval = '1s'"
	guest.RXE(t, 1)
	requests := watchModprobe(t)
	// One makes no further poll in which it could let go. The other polls all through the unloading.
	resting, busy := startDaemon(t, "1h", everything), startDaemon(t, "200ms", everything)
	resting.await(t, "rdma_device,")
	busy.await(t, "rdma_owner,")
	busy.await(t, "rdma_burst,")

	guest.Shell(t, "rdma link delete rxe0; ip link delete net0")
	load := guest.UnloadRDMA(t)
	for range 3 {
		busy.await(t, `backend=nldev.*status="absent"`)
	}
	// A tree that is not this kernel's is no reason to load the module either.
	copied := t.TempDir()
	require.NoError(t, os.MkdirAll(copied+"/class/infiniband/mlx5_0/ports/1", 0o755))
	_ = testenv.Command(t, "-once", "-config", configFile(t, fmt.Sprintf("host_sys = %q", copied))).Run()
	assert.Zero(t, requests())
	require.Error(t, exec.Command("rdma", "dev").Run())
	assert.Positive(t, requests(), "any other socket asks for it")

	load()
	guest.Shell(t, guest.RXEScript(1))
	for _, measurement := range []string{"rdma_resources,", "rdma_owner,", "rdma_burst,"} {
		busy.await(t, measurement)
	}
	assert.NotContains(t, busy.stop(t)+resting.stop(t), " E! ")
}
