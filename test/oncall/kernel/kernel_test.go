//go:build linux

// Package kernel_test runs top, check and doctor on a real kernel in the test VM.
package kernel_test

import (
	"os/exec"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rdmastat/rdmastat/internal/testing/testenv"
	"github.com/rdmastat/rdmastat/internal/testing/testenv/guest"
	"github.com/rdmastat/rdmastat/internal/testing/testenv/vm"
)

func TestMain(m *testing.M) { vm.Main(m, vm.Newest) }

func asNobody(t *testing.T, status int, args ...string) string {
	t.Helper()
	cmd := exec.Command("setpriv", slices.Concat([]string{"--reuid=nobody", "--regid=nogroup", "--clear-groups", testenv.Binary(t)}, args)...)
	cmd.Dir = "/"
	out, _ := cmd.CombinedOutput()
	require.Equal(t, status, cmd.ProcessState.ExitCode(), "%s", out)
	return string(out)
}

func TestOnSoftRoCE(t *testing.T) {
	guest.RXE(t, 3)
	guest.Run(t, "ip link set net2 down")
	assert.Contains(t, asNobody(t, 0, "check", "-window", "0", "-min-ports", "2"), "rxe2/1: is Disabled, and taken to be unused")

	guest.Hold(t, guest.Load{Name: "train", QPs: 3, FailedQPs: 2})
	guest.Run(t, "ip link set net1 carrier off")
	verdict := asNobody(t, 2, "check", "-window", "0")
	assert.Contains(t, verdict, "rxe1/1: is DOWN, Polling")
	assert.Regexp(t, `rxe0: train \(pid [0-9]+, root\) has 2 of 5 QPs in ERR`, verdict)

	// A table has no rates if one of its two readings was slow, as a cold one can be.
	tables := asNobody(t, 0, "top", "-count", "5", "-interval", "10ms")
	assert.Regexp(t, `rxe0/1 +net0 +ACTIVE( +-){5} +0 +0 .*\nrxe1/1 +net1 +Polling`, tables)
	assert.Contains(t, asNobody(t, 0, "doctor", "-v"), "rxe does not count these fields of rdma_traffic here: rx_bytes, tx_bytes")
}
