package meter

import (
	"bytes"
	"os"
	"os/exec"
	"reflect"
	"testing"
	"time"

	"github.com/influxdata/telegraf"
	"github.com/influxdata/telegraf/plugins/inputs/infiniband"
	"github.com/prometheus/procfs/sysfs"
	"github.com/stretchr/testify/require"
)

// Telegraf is its infiniband input, reading only. It has /sys built in.
func Telegraf(b *testing.B) Subject {
	plugin := &infiniband.Infiniband{RDMA: true}
	return Subject{"Telegraf's inputs.infiniband", func() int {
		var acc counting
		require.NoError(b, plugin.Gather(&acc))
		return acc.values
	}}
}

type counting struct {
	telegraf.Accumulator
	values int
}

func (c *counting) AddFields(_ string, fields map[string]any, _ map[string]string, _ ...time.Time) {
	c.values += len(fields)
}

// Procfs is node_exporter's reader. It reads every file, and keeps the values that it has a name for.
func Procfs(b *testing.B) Subject {
	fs, err := sysfs.NewFS("/sys")
	require.NoError(b, err)
	values := 0
	return Subject{"procfs's InfiniBandClass", func() int {
		class, err := fs.InfiniBandClass()
		require.NoError(b, err)
		if values > 0 {
			return values // counted once, so that counting is not timed
		}
		for _, device := range class {
			for _, port := range device.Ports {
				values += setFields(reflect.ValueOf(port.Counters)) + setFields(reflect.ValueOf(port.HwCounters))
			}
		}
		return values
	}}
}

func setFields(counters reflect.Value) (n int) {
	for _, field := range counters.Fields() {
		if !field.IsNil() {
			n++
		}
	}
	return n
}

// Program runs a command anew each time. Its values are the times that it prints marker.
func Program(b *testing.B, name string, cmd *exec.Cmd, marker string) Subject {
	// A file, since draining a pipe would be our work in the peer's time.
	path, values := b.TempDir()+"/output", 0
	return Subject{name, func() int {
		output, err := os.Create(path)
		require.NoError(b, err)
		defer output.Close()
		run := exec.Command(cmd.Path, cmd.Args[1:]...)
		run.Stdout = output
		require.NoError(b, run.Run(), name)
		if values == 0 {
			text, err := os.ReadFile(path)
			require.NoError(b, err)
			values = bytes.Count(text, []byte(marker))
		}
		return values
	}}
}
