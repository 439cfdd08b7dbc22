//go:build linux

package tree_test

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rdmastat/rdmastat/internal/testing/testenv"
	"github.com/rdmastat/rdmastat/internal/testing/testenv/servers"
	"github.com/rdmastat/rdmastat/test/bench/meter"
)

// The default has three rounds of slow readings, and the collection that Go forces after two minutes.
var seconds = flag.Int("seconds", 180, "how long BenchmarkPackaged runs, a multiple of 10")

// exporter is a daemon that serves a page.
type exporter struct {
	*meter.Daemon
	address string
}

// packaged runs the package's configuration, with its own port and state directory.
func packaged(b *testing.B, sys string, interval time.Duration) exporter {
	address, dir := servers.FreeAddress(b), b.TempDir()
	config := testenv.Read(b, testenv.Root(b)+"/packaging/rdmastat.toml")
	for from, to := range map[string]string{
		`interval = "10s"`:      fmt.Sprintf("interval = %q", interval),
		"[[inputs.rdmastat]]\n": fmt.Sprintf("[[inputs.rdmastat]]\nhost_sys = %q\n", sys),
		"127.0.0.1:19879":       address,
	} {
		require.Contains(b, config, from)
		config = strings.ReplaceAll(config, from, to)
	}
	require.NoError(b, os.WriteFile(dir+"/rdmastat.toml", []byte(config), 0o600))
	return exporter{meter.Start(b, testenv.Command(b, "-config", dir+"/rdmastat.toml")), address}
}

func nodeExporter(b *testing.B) exporter {
	address := servers.FreeAddress(b)
	return exporter{meter.Start(b, exec.Command(testenv.Need(b, "prometheus-node-exporter"),
		"--collector.disable-defaults", "--collector.infiniband", "--web.listen-address", address)), address}
}

// await returns once a page has all the ports.
func (e exporter) await(b *testing.B, encoding string, ports int) {
	require.Eventually(b, func() bool {
		page, err := meter.Scrape(e.address, encoding)
		return err == nil && page.Ports == ports
	}, time.Minute, 100*time.Millisecond)
}

// contestant is an exporter that is scraped at a steady pace.
type contestant struct {
	exporter
	name, encoding string
	every          int // seconds

	// These have the totals at the start, and in the end the mean of a poll and its scrape.
	cpu      time.Duration
	switches int
	page     meter.Page
}

func BenchmarkPackaged(b *testing.B) {
	mountTree(b)
	fmt.Printf("Whole daemons on the same tree for %d s: the CPU of a poll and its scrape, and peak memory\n", *seconds)
	var all []*contestant
	for _, pace := range []contestant{
		{every: 10, encoding: "gzip"}, {every: 1, encoding: "gzip"}, {every: 1, encoding: "identity"},
	} {
		ours, theirs := pace, pace
		ours.name, ours.exporter = "rdmastat", packaged(b, "/sys", time.Duration(pace.every)*time.Second)
		theirs.name, theirs.exporter = "node_exporter", nodeExporter(b)
		all = append(all, &ours, &theirs)
	}
	writers := startWriters(b)
	for _, c := range all {
		c.await(b, c.encoding, ports)
	}
	// The second poll opens the files that stay open. Polls come on the second, so none is cut in
	// two, and none meets a scrape.
	time.Sleep(time.Until(time.Now().Truncate(time.Second).Add(12400 * time.Millisecond)))
	for _, c := range all {
		c.cpu, c.switches = c.CPU(), c.Switches()
	}
	tick := time.Tick(time.Second)
	for second := 1; second <= *seconds; second++ {
		<-tick
		for _, c := range all {
			if second%c.every == 0 {
				var err error
				c.page, err = meter.Scrape(c.address, c.encoding)
				require.NoError(b, err)
				require.Equal(b, ports, c.page.Ports, c.name)
			}
		}
		moveTraffic(b, "/sys", ports, second)
	}
	time.Sleep(100 * time.Millisecond) // for what the last scrape set off
	for _, c := range all {
		scrapes := *seconds / c.every
		c.cpu, c.switches = (c.CPU()-c.cpu)/time.Duration(scrapes), (c.Switches()-c.switches)/scrapes
		fmt.Printf("  %-13s each %2d s, %-8s %5.2f ms CPU %3d switches %5.1f MB, %4.1f of its file %4d series %6.1f kB sent\n",
			c.name, c.every, c.encoding, c.cpu.Seconds()*1e3, c.switches, c.PeakMB(), c.FileMB(),
			c.page.Series, float64(c.page.Bytes)/1e3)
	}
	writers.print(b)
	for i := 0; i < len(all); i += 2 {
		ours, theirs := all[i], all[i+1]
		pace := fmt.Sprintf(", each %d s, %s", ours.every, ours.encoding)
		meter.AtMost("CPU over node_exporter's"+pace, meter.Ratio(ours.cpu, theirs.cpu), 0.5)
		meter.AtMost("memory over node_exporter's"+pace, ours.PeakMB()/theirs.PeakMB(), 0.75)
	}
}

// writers poll each second, and write line protocol to a file.
type writers []writer

type writer struct {
	*meter.Daemon
	name, path string
}

func startWriters(b *testing.B) writers {
	start := func(name string, cmd *exec.Cmd) writer {
		output, err := os.Create(b.TempDir() + "/output")
		require.NoError(b, err)
		defer output.Close()
		cmd.Stdout = output
		return writer{meter.Start(b, cmd), name, output.Name()}
	}
	config := b.TempDir() + "/rdmastat.toml"
	require.NoError(b, os.WriteFile(config, []byte("[agent]\ninterval = '1s'"), 0o600))
	ours := testenv.Command(b, "-config", config)
	return writers{start("rdmastat", ours), start("Telegraf", telegraf(b))}
}

func (ws writers) print(b *testing.B) {
	for _, w := range ws {
		require.GreaterOrEqual(b, strings.Count(testenv.Read(b, w.path), "port_xmit_data="), ports**seconds, w.name)
		fmt.Printf("  %-13s each  1 s, to a file %30.1f MB, %4.1f of its file\n", w.name, w.PeakMB(), w.FileMB())
	}
}

func BenchmarkScrapesAtOnce(b *testing.B) {
	const scrapers, rounds, interval = 8, 6, 2 * time.Second
	fmt.Printf("Peak memory as packaged, with %d scrapes at once after each of %d polls\n", scrapers, rounds)
	for _, devices := range []int{256, 2560} {
		b.Run(fmt.Sprint(devices), func(b *testing.B) {
			sys := tree(b, devices)
			unscraped, scraped := packaged(b, sys, interval), packaged(b, sys, interval)
			scraped.await(b, "gzip", devices)
			var pages [scrapers]meter.Page
			var longest time.Duration
			tick := time.Tick(interval)
			for range rounds {
				<-tick
				began := time.Now()
				var scrapes sync.WaitGroup
				for i := range pages {
					scrapes.Go(func() {
						var err error
						pages[i], err = meter.Scrape(scraped.address, []string{"gzip", "identity"}[i%2])
						assert.NoError(b, err)
						assert.Equal(b, devices, pages[i].Ports)
					})
				}
				scrapes.Wait()
				longest = max(longest, time.Since(began))
			}
			with, without := scraped.PeakMB(), unscraped.PeakMB()
			unscraped.await(b, "gzip", devices) // it has been polling too
			fmt.Printf("  %4d devices: %.1f MB, unscraped %.1f MB; all served in %.2f s\n",
				devices, with, without, longest.Seconds())
			fmt.Printf("  The page has %d series in %.1f MB, and in gzip %.2f MB\n",
				pages[0].Series, float64(pages[1].Bytes)/1e6, float64(pages[0].Bytes)/1e6)
			meter.AtMost("memory over the unscraped daemon's", with/without, 1.5)
		})
	}
}
