//go:build linux

package program

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rdmastat/rdmastat/test/internal/rig"
)

func TestASuspensionIsNoFaultOfADevice(t *testing.T) {
	config := "[agent]\ninterval = '1ms'\n[[outputs.file]]\nnamepass = ['rdma_device']\n"
	p := rig.Command(t, config+rig.NewTree(t, 16).Input()+"timeout = '500ms'").Start()
	for range 3 {
		p.AwaitMore(16, "rdma_device")
		require.NoError(t, p.Cmd.Process.Signal(syscall.SIGSTOP))
		time.Sleep(600 * time.Millisecond)
		require.NoError(t, p.Cmd.Process.Signal(syscall.SIGCONT))
	}
	p.AwaitMore(32, "rdma_device")
	assert.Equal(t, 0, p.Stop(syscall.SIGTERM))
	assert.NotContains(t, p.Stdout(), "up=0i")
}

// childOf waits until the command has its child.
func childOf(t *testing.T, p *rig.Process) (pid int) {
	rig.Await(t, "the child", func() bool {
		tasks, _ := os.ReadDir(fmt.Sprintf("/proc/%d/task", p.Cmd.Process.Pid))
		for _, task := range tasks {
			children, _ := os.ReadFile(fmt.Sprintf("/proc/%d/task/%s/children", p.Cmd.Process.Pid, task.Name()))
			for child := range strings.FieldsSeq(string(children)) {
				// Go starts a child of its own to try the kernel's pidfd.
				environment, _ := os.ReadFile("/proc/" + child + "/environ")
				if strings.Contains(string(environment), "RDMASTAT_PARENT_FD") {
					pid, _ = strconv.Atoi(child)
				}
			}
		}
		return pid != 0
	})
	return pid
}

// rig's Wait also waits for the end of the output, which the child shares.
func TestParentAndChildEndTogether(t *testing.T) {
	input := rig.NewTree(t, 1).Input()
	p := rig.Command(t, input, "check", "-window", "1h").Start()
	childOf(t, p)
	assert.Equal(t, -1, p.Stop(syscall.SIGKILL))

	p = rig.Command(t, input, "check", "-window", "1h").Start()
	require.NoError(t, syscall.Kill(childOf(t, p), syscall.SIGKILL))
	assert.Equal(t, -1, p.Wait(), "a child that was killed gives no verdict")
}
