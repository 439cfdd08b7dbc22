package sysfs

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/rdmastat/rdmastat/internal/guard"
	"github.com/rdmastat/rdmastat/internal/node"
	"github.com/rdmastat/rdmastat/pkg/collector"
	"github.com/rdmastat/rdmastat/pkg/kernel"
	"github.com/rdmastat/rdmastat/pkg/metric"
	"github.com/rdmastat/rdmastat/plugins/backends/internal/card"
)

const addressTag = "pcie_address"

var pcieMeasurement = &metric.Measurement{
	Name: "rdma_pcie",
	Kind: metric.Counter,
	About: "One point per device and PCI function on its way to the CPU: its own and each bridge. " +
		"Devices below one bridge all report it.",
	Tags:  []string{addressTag},
	Label: func(p metric.Point) string { return p.Tag(addressTag) },
}

// aerFiles have a line for each cause. One error can have several, so only the total counts errors.
var aerFiles = [...]struct {
	name, total string
	field       metric.IntField
}{
	{"aer_dev_correctable", "TOTAL_ERR_COR", pcieMeasurement.Int("correctable_errors", "errors",
		"`aer_dev_correctable`", "PCIe errors that the hardware corrected.", metric.BusErrorsCorrected)},
	{"aer_dev_nonfatal", "TOTAL_ERR_NONFATAL", pcieMeasurement.Int("nonfatal_errors", "errors",
		"`aer_dev_nonfatal`", "PCIe errors that lost a transaction.", metric.BusErrorsNonfatal)},
	{"aer_dev_fatal", "TOTAL_ERR_FATAL", pcieMeasurement.Int("fatal_errors", "errors",
		"`aer_dev_fatal`", "PCIe errors after which the link needed a reset.", metric.BusErrorsFatal)},
}

var errBridgeBusy = &collector.Gap{Code: node.CodeTimedOut, What: "another device's reading of it has not ended"}

// aerCounts is one reading of a PCI function's errors.
type aerCounts struct {
	fields   []metric.Field
	failures []failure
}

func readAER(host kernel.Host, directory string) (counts aerCounts) {
	for _, f := range aerFiles {
		var total int64
		text, err := host.ReadFile(directory + "/" + f.name)
		if err == nil {
			total, err = parseAER(text, f.total)
		}
		switch {
		case errors.Is(err, fs.ErrNotExist):
			return counts // a function has all three or none
		case err != nil:
			counts.failures = append(counts.failures, failure{directory + "/" + f.name, err})
		default:
			counts.fields = append(counts.fields, f.field.Of(total))
		}
	}
	return counts
}

func parseAER(text []byte, total string) (int64, error) {
	for line := range bytes.Lines(text) {
		if digits, ok := bytes.CutPrefix(bytes.TrimSpace(line), []byte(total+" ")); ok {
			if n, err := strconv.ParseUint(string(digits), 10, 63); err == nil {
				return int64(n), nil
			}
		}
	}
	return 0, fmt.Errorf("has no count for %s", total)
}

// report publishes zeros only where the kernel is told of every error.
func (c aerCounts) report(r *collector.Report, address string, native bool) {
	for _, f := range c.failures {
		r.Unreadable(f.path, f.err)
	}
	counted := pcieMeasurement.Point([]metric.Tag{{Key: addressTag, Value: address}})
	zeros := counted
	for _, f := range c.fields {
		if native || f.Int() > 0 {
			counted.Fields = append(counted.Fields, f)
		} else {
			zeros.Fields = append(zeros.Fields, f)
		}
	}
	if len(counted.Fields) > 0 {
		r.Add(collector.NoPort, counted)
	}
	if len(zeros.Fields) > 0 {
		r.AddBaseline(collector.NoPort, zeros)
	}
}

// hasNativeAER reports whether the kernel handles the errors below one of the bridges. It gives a
// root port the AER service, a child device such as 0000:00:01.0:pcie002, only if the firmware has
// handed them over (get_port_device_capability). The aer_dev_* files are there either way.
func hasNativeAER(host kernel.Host, bridges []string) bool {
	for _, bridge := range slices.Backward(bridges) {
		if _, err := host.Readlink(bridge + "/" + path.Base(bridge) + ":pcie002/driver"); err == nil {
			return true
		}
	}
	return false
}

// sharedAER is the latest reading of a bridge's errors. Its gate is not that of the bridge's link,
// for which the poll waits.
type sharedAER struct {
	gate     guard.Gate
	counts   aerCounts
	poll     int64
	readings int
}

// aerPath reads the errors of a device's function and of the bridges above it.
type aerPath struct {
	host  kernel.Host
	dev   *collector.Device
	poll  *atomic.Int64
	above []bridgeUse
}

// newAERPath borrows the bridges of the links' path, which is nil in a guest.
func newAERPath(host kernel.Host, dev *collector.Device, links *pciePath) *aerPath {
	p := &aerPath{host: host, dev: dev}
	if links != nil {
		p.poll, p.above = &links.set.poll, slices.Clone(links.above)
	}
	return p
}

func (p *aerPath) read(ctx context.Context, r *collector.Report) error {
	native := hasNativeAER(p.host, p.dev.PCIBridges)
	readAER(p.host, p.dev.Path+"/device").report(r, p.dev.PCIAddress, native)
	for i := 0; i < len(p.above) && ctx.Err() == nil; i++ {
		p.readBridge(ctx, &p.above[i]).report(r, path.Base(p.above[i].path), native)
	}
	return nil
}

func (p *aerPath) readBridge(ctx context.Context, use *bridgeUse) aerCounts {
	shared, poll := &use.aer, p.poll.Load()
	if !shared.gate.Enter(ctx) {
		return aerCounts{failures: []failure{{use.path + "/aer_dev_*", errBridgeBusy}}}
	}
	defer shared.gate.Leave()
	if shared.poll != poll || use.had == shared.readings {
		shared.counts, shared.poll = readAER(p.host, use.path), poll
		shared.readings++
	}
	use.had = shared.readings
	return shared.counts
}

func explainAER(d *node.Device) (gaps []collector.Gap) {
	if slices.ContainsFunc(d.Details, func(detail node.Detail) bool {
		return detail.Measurement == pcieMeasurement.Name && detail.Baseline
	}) {
		gaps = append(gaps, collector.Gap{
			Code:   collector.CodeUnsupported,
			What:   "rdma_pcie counts of 0: the kernel does not handle this card's PCIe errors, and may not hear of them",
			Remedy: "look for them in the event log of the BMC or the hypervisor",
		})
	}
	missing := []string{d.PCIAddress}
	for _, directory := range d.PCIBridges {
		missing = append(missing, path.Base(directory))
	}
	missing = slices.DeleteFunc(missing, func(address string) bool {
		return slices.ContainsFunc(d.Details, func(detail node.Detail) bool {
			return detail.Measurement == pcieMeasurement.Name && detail.Label == address
		})
	})
	if len(missing) == 0 || card.Troubled(d, aerReading) {
		return gaps
	}
	return append(gaps, collector.Gap{
		Code: collector.CodeUnsupported,
		What: "rdma_pcie of " + strings.Join(missing, ", ") +
			": the function or the kernel has no Advanced Error Reporting, as in most guests",
	})
}
