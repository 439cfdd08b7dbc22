package nldev

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strings"
	"syscall"

	"github.com/mdlayher/netlink"

	"github.com/rdmastat/rdmastat/internal/host/vendors"
	"github.com/rdmastat/rdmastat/internal/node"
	"github.com/rdmastat/rdmastat/pkg/collector"
	"github.com/rdmastat/rdmastat/pkg/kernel"
	"github.com/rdmastat/rdmastat/pkg/metric"
	"github.com/rdmastat/rdmastat/plugins/backends/internal/card"
)

const devlink = "devlink"

// From include/uapi/linux/devlink.h.
const (
	cmdReporterGet = 52

	attrBusName            = 1
	attrDevName            = 2
	attrReporter           = 114
	attrReporterName       = 115
	attrReporterErrors     = 117
	attrReporterRecoveries = 118
)

const reporterTag = "reporter"

var (
	firmwareMeasurement = &metric.Measurement{
		Name: "rdma_firmware",
		Kind: metric.Counter,
		About: "One point per device and devlink health reporter of its firmware, `fw` or `fw_fatal`. " +
			"Those of a netdev's queues, such as `tx` and `rx`, are left out.",
		Tags:  []string{reporterTag},
		Label: func(p metric.Point) string { return p.Tag(reporterTag) },
	}
	firmwareErrors = firmwareMeasurement.Int("errors", "faults", "devlink health",
		"Firmware faults that the driver reported.", metric.FirmwareErrors)
	firmwareRecoveries = firmwareMeasurement.Int("recoveries", "recoveries", "devlink health",
		"Recoveries that succeeded, manual ones included.", metric.FirmwareRecoveries)
)

var errNoCounts = errors.New("the reply lacks its counts")

// SlowReadings implements [collector.SlowReader].
func (d *reader) SlowReadings() []collector.SlowReading {
	if !card.Reports(d.dev) {
		return nil
	}
	return []collector.SlowReading{{Name: devlink, Read: d.readFirmware}}
}

// readFirmware asks for each reporter by name, which locks only this card. Linux 6.1 cannot limit
// a dump to one, so there it would wait for any card that is recovering. While a request waits,
// no module can add a generic netlink family, as with the devlink tool.
func (d *reader) readFirmware(ctx context.Context, r *collector.Report) error {
	for _, name := range vendors.FirmwareReporters {
		if ctx.Err() != nil {
			break
		}
		fields, err := askReporter(d.env.Host, d.dev.PCIAddress, name)
		switch {
		case errors.Is(err, syscall.EPROTONOSUPPORT) || errors.Is(err, syscall.ENODEV):
			return nil // the kernel or the card has no devlink
		case lacks(err):
		case err != nil:
			r.Unreadable(devlink+" reporter "+name, err)
		default:
			r.Add(collector.NoPort, firmwareMeasurement.Point([]metric.Tag{{Key: reporterTag, Value: name}}, fields...))
		}
	}
	return nil
}

func askReporter(host kernel.Host, address, name string) ([]metric.Field, error) {
	request := netlink.NewAttributeEncoder()
	request.String(attrBusName, "pci")
	request.String(attrDevName, address)
	request.String(attrReporterName, name)
	data, err := request.Encode()
	if err != nil {
		return nil, err
	}
	replies, err := host.Query(kernel.Query{Family: devlink, Command: cmdReporterGet, Data: data})
	if err != nil {
		return nil, err
	}
	if len(replies) != 1 {
		return nil, fmt.Errorf("%d replies, not one", len(replies))
	}
	return decodeReporter(replies[0])
}

func decodeReporter(reply []byte) ([]metric.Field, error) {
	attrs, err := netlink.NewAttributeDecoder(reply)
	if err != nil {
		return nil, err
	}
	var faults, recoveries uint64 = math.MaxUint64, math.MaxUint64
	for attrs.Next() {
		if attrs.Type() != attrReporter {
			continue
		}
		attrs.Nested(func(reporter *netlink.AttributeDecoder) error {
			for reporter.Next() {
				switch reporter.Type() {
				case attrReporterErrors:
					faults = reporter.Uint64()
				case attrReporterRecoveries:
					recoveries = reporter.Uint64()
				}
			}
			return nil
		})
	}
	switch {
	case attrs.Err() != nil:
		return nil, attrs.Err()
	case max(faults, recoveries) > math.MaxInt64:
		return nil, errNoCounts
	}
	return []metric.Field{firmwareErrors.Of(int64(faults)), firmwareRecoveries.Of(int64(recoveries))}, nil
}

// ExplainDevice tells doctor what a device lacks.
func (b *backend) ExplainDevice(d *node.Device) []collector.Gap {
	switch {
	case !b.env.Listed:
		return nil
	case !card.Reports(d.Identity):
		return []collector.Gap{card.LeftOut(d.Identity, firmwareMeasurement.Name)}
	case d.Gave(firmwareMeasurement.Name) || card.Troubled(d, devlink):
		return nil
	}
	return []collector.Gap{{
		Code: collector.CodeUnsupported,
		What: fmt.Sprintf("rdma_firmware: devlink shows no reporter %s of %s",
			strings.Join(vendors.FirmwareReporters, " or "), d.PCIAddress),
		Remedy: "if the host's \"devlink health\" shows one, run rdmastat in the host's network namespace",
	}}
}
