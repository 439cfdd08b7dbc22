// Package file appends each poll to files or to standard output.
package file

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/rdmastat/rdmastat/internal/guard"
	"github.com/rdmastat/rdmastat/internal/option"
	"github.com/rdmastat/rdmastat/internal/serializers/influx"
	"github.com/rdmastat/rdmastat/internal/serializers/json"
	"github.com/rdmastat/rdmastat/pkg/metric"
	"github.com/rdmastat/rdmastat/plugins/outputs"
)

const (
	stdout   = "stdout"
	maxFiles = 256
)

const telegrafFormats = `binary carbon2 cloudevents csv graphite msgpack nowmetric prometheus
	prometheusremotewrite splunkmetric template wavefront`

// config is the [[outputs.file]] table.
type config struct {
	Files              []string        `toml:"files"`
	DataFormat         string          `toml:"data_format"`
	JSONTimestampUnits option.Duration `toml:"json_timestamp_units"`
}

// SetDefaults sets Telegraf's defaults.
func (c *config) SetDefaults() {
	*c = config{Files: []string{stdout}, DataFormat: "influx", JSONTimestampUnits: option.Duration(time.Second)}
}

type output struct {
	paths  []string
	encode func(dst []byte, points []metric.Point) ([]byte, error)
	log    *slog.Logger

	files       []*os.File
	buf         []byte
	encodingLog guard.Throttle
}

// newOutput checks the configuration. It opens no file yet.
func newOutput(cfg config, log *slog.Logger) (outputs.Output, error) {
	errs := []error{option.At("files", checkFiles(cfg.Files))}
	if cfg.JSONTimestampUnits <= 0 {
		errs = append(errs, errors.New(`json_timestamp_units: must be positive; write one such as "1s" or "1ms"`))
	}
	o := &output{paths: cfg.Files, log: log}
	switch format := strings.ToLower(cfg.DataFormat); {
	case format == "influx":
		o.encode = influx.Append
	case format == "json":
		unit := powerOfTen(time.Duration(cfg.JSONTimestampUnits))
		o.encode = func(dst []byte, points []metric.Point) ([]byte, error) { return json.Append(dst, points, unit) }
	case slices.Contains(strings.Fields(telegrafFormats), format):
		errs = append(errs, fmt.Errorf(`data_format: only Telegraf writes %q; choose "influx" or "json", `+
			`or run rdmastat under Telegraf`, format))
	default:
		hint := option.Suggest(cfg.DataFormat, []string{"influx", "json"})
		errs = append(errs, fmt.Errorf("data_format: unknown format %.64q; %s", cfg.DataFormat, hint))
	}
	if err := errors.Join(errs...); err != nil {
		return nil, err
	}
	return o, nil
}

func checkFiles(paths []string) error {
	switch {
	case len(paths) == 0:
		return errors.New(`the list is empty; name a file or "stdout"`)
	case len(paths) > maxFiles:
		return fmt.Errorf("there are more than %d; remove some", maxFiles)
	case slices.Contains(paths, ""):
		return errors.New(`a name is empty; name a file or "stdout"`)
	}
	for i, path := range paths {
		if slices.Contains(paths[:i], path) {
			return fmt.Errorf("%q is named twice; remove one", path)
		}
	}
	return nil
}

// Split yields an output for each file, so that the agent can go on past one that stalls.
func (o *output) Split() iter.Seq2[string, outputs.Output] {
	return func(yield func(string, outputs.Output) bool) {
		for _, path := range o.paths {
			if !yield(path, &output{paths: []string{path}, encode: o.encode, log: o.log}) {
				return
			}
		}
	}
}

// powerOfTen rounds a unit down as Telegraf does.
func powerOfTen(d time.Duration) time.Duration {
	unit := time.Nanosecond
	for unit <= d/10 {
		unit *= 10
	}
	return unit
}

func (o *output) Open() error {
	for _, path := range o.paths {
		f, err := open(path)
		if err != nil {
			return errors.Join(err, o.Close(context.Background()))
		}
		o.files = append(o.files, f)
	}
	return nil
}

func open(path string) (*os.File, error) {
	if path == stdout || path == "/dev/stdout" {
		return os.Stdout, nil
	}
	// Without O_NONBLOCK, opening a FIFO that nobody reads would never return.
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE|syscall.O_NONBLOCK, 0o644)
	if errors.Is(err, syscall.ENXIO) {
		return nil, fmt.Errorf("%w; if it is a FIFO, start its reader first", err)
	}
	return f, err
}

func (o *output) Write(batch metric.Batch) error {
	var err error
	o.buf, err = o.encode(o.buf[:0], batch.Points)
	if err != nil && o.encodingLog.First() {
		o.log.Warn(fmt.Sprintf("leaving out what the format cannot represent: %v", err))
	}
	var errs []error
	for _, f := range o.files {
		errs = append(errs, write(f, o.buf))
	}
	return errors.Join(errs...)
}

func write(f *os.File, lines []byte) error {
	n, err := f.Write(lines)
	if err == nil {
		return nil
	}
	if f == os.Stdout && errors.Is(err, syscall.EPIPE) {
		return fmt.Errorf("standard output: %w", outputs.ErrReaderGone)
	}
	// A line that a full disk cut short may still parse, with a wrong number.
	torn := n - (bytes.LastIndexByte(lines[:n], '\n') + 1)
	info, statErr := f.Stat()
	if torn == 0 || statErr != nil || !info.Mode().IsRegular() {
		return err
	}
	end := info.Size() - int64(torn)
	// Redirected standard output does not append, and would go on past the new end.
	_, seekErr := f.Seek(end, io.SeekStart)
	return errors.Join(err, seekErr, f.Truncate(end))
}

func (o *output) Close(context.Context) error {
	var errs []error
	for _, f := range o.files {
		if f != os.Stdout {
			errs = append(errs, f.Close())
		}
	}
	o.files = nil
	return errors.Join(errs...)
}

func (o *output) Check(context.Context) error {
	var errs []error
	for _, path := range o.paths {
		if path != stdout {
			errs = append(errs, writable(path))
		}
	}
	return errors.Join(errs...)
}

// writable neither creates nor opens the file: closing a FIFO would end its reader.
func writable(path string) error {
	const wOK = 2
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		err = syscall.Access(filepath.Dir(path), wOK)
	case err != nil:
		return err
	case info.IsDir():
		err = syscall.EISDIR
	default:
		err = syscall.Access(path, wOK)
	}
	if err != nil {
		return &outputs.RemedyError{
			Err: fmt.Errorf("cannot write %s: %w", path, err),
			Remedy: "create its directory or grant access to the user that the collector runs as, " +
				"and run doctor as that user",
		}
	}
	return nil
}
