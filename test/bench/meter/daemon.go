//go:build linux

package meter

import (
	"bufio"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

// Daemon is a program that runs until it is stopped or the benchmark ends.
type Daemon struct {
	b   *testing.B
	cmd *exec.Cmd
}

// Start starts a daemon.
func Start(b *testing.B, cmd *exec.Cmd) *Daemon {
	require.NoError(b, cmd.Start())
	d := &Daemon{b, cmd}
	b.Cleanup(d.Stop)
	return d
}

// Stop kills it.
func (d *Daemon) Stop() {
	_ = d.cmd.Process.Kill()
	_ = d.cmd.Wait()
}

// CPU is the user and system time of all its threads so far. /proc has it only in ticks of 10 ms.
func (d *Daemon) CPU() time.Duration {
	const schedulerClock = 2 // as in clock_getcpuclockid(3)
	var used unix.Timespec
	require.NoError(d.b, unix.ClockGettime(int32(^d.cmd.Process.Pid<<3|schedulerClock), &used))
	return time.Duration(used.Nano())
}

// Switches is how often its threads have left a CPU so far. Each wake-up can interrupt a job.
func (d *Daemon) Switches() (n int) {
	threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*", d.cmd.Process.Pid))
	for _, thread := range threads {
		n += d.status(thread, "voluntary_ctxt_switches") + d.status(thread, "nonvoluntary_ctxt_switches")
	}
	return n
}

// PeakMB is the most memory that it has had resident.
func (d *Daemon) PeakMB() float64 { return d.megabytes("VmHWM") }

// FileMB is how much of its own file it has resident now.
func (d *Daemon) FileMB() float64 { return d.megabytes("RssFile") }

func (d *Daemon) megabytes(key string) float64 {
	return float64(d.status(fmt.Sprint("/proc/", d.cmd.Process.Pid), key)) * 1024 / 1e6
}

func (d *Daemon) status(task, key string) (value int) {
	status, err := os.ReadFile(task + "/status")
	require.NoError(d.b, err)
	_, rest, _ := strings.Cut(string(status), "\n"+key+":")
	_, err = fmt.Sscan(rest, &value)
	require.NoError(d.b, err)
	return value
}

// Page is what a scrape brought.
type Page struct {
	// Series counts those about RDMA, and Ports those of the bytes that a port has sent.
	Series, Ports int
	// Bytes is the size as sent.
	Bytes int
}

var scraper = &http.Client{Transport: &http.Transport{DisableCompression: true}}

// Scrape asks as Prometheus 2.42 does, on a connection that stays open, in "gzip" or "identity".
func Scrape(address, encoding string) (page Page, err error) {
	request, err := http.NewRequest(http.MethodGet, "http://"+address+"/metrics", nil)
	if err != nil {
		return page, err
	}
	request.Header.Set("Accept", "application/openmetrics-text;version=1.0.0,"+
		"application/openmetrics-text;version=0.0.1;q=0.75,text/plain;version=0.0.4;q=0.5,*/*;q=0.1")
	request.Header.Set("Accept-Encoding", encoding)
	response, err := scraper.Do(request)
	if err != nil {
		return page, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return page, errors.New(response.Status)
	}
	body := io.TeeReader(response.Body, (*byteCount)(&page.Bytes))
	if encoding == "gzip" {
		if body, err = gzip.NewReader(body); err != nil {
			return page, err
		}
	}
	lines := bufio.NewScanner(body)
	for lines.Scan() {
		name, _, _ := strings.Cut(lines.Text(), "{")
		if strings.HasPrefix(name, "rdma_") || strings.HasPrefix(name, "node_infiniband_") {
			page.Series++
		}
		if name == "rdma_traffic_tx_bytes_total" || name == "node_infiniband_port_data_transmitted_bytes_total" {
			page.Ports++
		}
	}
	return page, lines.Err()
}

type byteCount int

func (c *byteCount) Write(data []byte) (int, error) {
	*c += byteCount(len(data))
	return len(data), nil
}
