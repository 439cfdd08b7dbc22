package fakehost

import (
	"context"
	"path"

	"github.com/rdmastat/rdmastat/pkg/kernel"
)

// Log adds a line to the kernel's log, with a DEVICE key such as "+pci:0000:10:00.0" or with none.
func (h *Host) Log(device, text string) {
	now := h.Now()
	h.locked(func() {
		h.log = append(h.log, kernel.LogRecord{Sequence: uint64(len(h.log)), Time: now, Device: device, Text: text})
	})
}

// Log adds a line of the device's driver, as dev_err does.
func (d *Device) Log(text string) {
	address := path.Base(d.PCIPath)
	d.host.Log("+pci:"+address, d.Bound+" "+address+": "+text)
}

// OverwriteLog loses all the lines so far.
func (h *Host) OverwriteLog() { h.locked(func() { h.overwritten = uint64(len(h.log)) }) }

// KernelLog implements [kernel.Host]. Its call is spelled "log".
func (h *Host) KernelLog() kernel.Log { return log{h} }

type log struct{ host *Host }

func (l log) Read(ctx context.Context, from uint64, each func(kernel.LogRecord) bool) (span kernel.LogSpan, _ error) {
	if err := l.host.call("log"); err != nil {
		return span, err
	}
	var records []kernel.LogRecord
	l.host.locked(func() { records, span.Next = l.host.log, max(from, l.host.overwritten) })
	span.Lost = int64(span.Next - from)
	for ; span.Next < uint64(len(records)) && ctx.Err() == nil; span.Next++ {
		each(records[span.Next])
	}
	span.More = span.Next < uint64(len(records))
	return span, nil
}

func (log) Close() {}
