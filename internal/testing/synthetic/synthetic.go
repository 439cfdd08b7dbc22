// Package synthetic records a made-up GPU host, to show top, check and doctor with hardware that
// counts bytes. Every number in it is invented. It is not linked into the program.
package synthetic

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/rdmastat/rdmastat/internal/host/recording"
	"github.com/rdmastat/rdmastat/internal/monitor"
	"github.com/rdmastat/rdmastat/internal/option"
	"github.com/rdmastat/rdmastat/internal/testing/fakehost"
	_ "github.com/rdmastat/rdmastat/plugins/backends/all" // what the program reads
)

// Path is where the recording is kept, from the module's root.
const Path = "examples/synthetic.rec"

// ConfigPath is that of a configuration under which a replay gives all that the recording holds.
const ConfigPath = "examples/synthetic.toml"

const (
	polls    = 20
	interval = 2 * time.Second
)

type host struct{ *fakehost.Host }

func (host) Hostname() (string, error) { return "synthetic-gpu01", nil }

// Record stages the host in an empty folder, and writes its recording.
func Record(ctx context.Context, folder string, w io.Writer) error {
	h := fakehost.New(folder)
	links := stage(h)
	recorder := recording.NewRecorder(host{h}, w)
	recorder.Synthetic = true
	cfg := monitor.DefaultConfig()
	cfg.Timeout = option.Duration(time.Minute) // a busy machine must not make a device late
	cfg.Backends = append(cfg.Backends, "verbs")
	cfg.Backend = map[string]map[string]any{"ethtool": {"modules": true}}
	c, err := monitor.New(cfg, monitor.Options{Host: recorder})
	if err != nil {
		return err
	}
	defer c.Close()
	for step := range polls {
		for _, l := range links {
			l.advance(step)
		}
		if _, err = c.Poll(ctx, 0); err != nil {
			break
		}
		h.Advance(interval)
	}
	return errors.Join(err, recorder.Close())
}
