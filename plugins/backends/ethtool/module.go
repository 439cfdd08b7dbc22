package ethtool

import (
	"context"
	"errors"
	"io/fs"
	"strconv"
	"syscall"

	"github.com/rdmastat/rdmastat/internal/guard"
	"github.com/rdmastat/rdmastat/internal/host/transceiver"
	"github.com/rdmastat/rdmastat/internal/node"
	"github.com/rdmastat/rdmastat/pkg/collector"
	"github.com/rdmastat/rdmastat/pkg/metric"
)

var errModulesDenied = &collector.Gap{
	Code:   collector.CodeDenied,
	What:   "rdma_module needs CAP_NET_ADMIN",
	Remedy: "run as root or with that capability, or add the systemd drop-in modules.conf",
	Err:    fs.ErrPermission,
}

// cage is what the readings of one netdev's module remember.
type cage struct {
	backoff linkBackoff
	reader  transceiver.Reader
}

// readModule gives rdma_module.
func (d *reader) readModule(ctx context.Context, r *collector.Report, l link, c *cage) {
	if l.infiniBand || !d.mayReadModules() {
		return
	}
	host := d.env.Host
	state, _ := askLinkState(ctx, r, host, l.netdev) // the reading of the link reports its error
	var (
		m   transceiver.Module
		err error
	)
	if state.reason != noCable {
		err = c.backoff.do(host, state.up, func() (err error) {
			m, err = c.reader.Read(func(s transceiver.Span) ([]byte, error) { return askModule(ctx, r, host, l.netdev, s) })
			return err
		})
	}
	addModule(r, l.linkID, m)

	notice := func(code node.Code, why string) {
		r.Notice(l.netdev+" module", &collector.Gap{Code: code, Err: errors.New(why)})
	}
	// Of an empty cage mlx5 says EIO, and bnxt EINVAL.
	silent := m.Part == "" && (errors.Is(err, syscall.EIO) || errors.Is(err, syscall.EINVAL))
	switch {
	case errors.Is(err, guard.ErrNotAsked):
		notice(collector.CodeOff, "the recording was made without it")
	case state.reason == noCable || state.down && silent:
		notice(collector.CodeAbsent, "the link is down, and no module answers")
	case errors.Is(err, transceiver.ErrFormat):
		notice(collector.CodeUnsupported, err.Error())
	case unsupported(err):
		notice(collector.CodeUnsupported, "the driver or the kernel cannot read it")
	default:
		l.unreadable(r, "module", err)
	}
}

func addModule(r *collector.Report, id linkID, m transceiver.Module) {
	fields := appendText(nil, manufacturerField, m.Manufacturer)
	fields = appendText(fields, partField, m.Part)
	fields = appendText(fields, serialField, m.Serial)
	fields = appendNumber(fields, temperatureField, m.Temperature)
	fields = appendNumber(fields, temperatureWarningField, m.TemperatureWarning)
	fields = appendNumber(fields, temperatureAlarmField, m.TemperatureAlarm)
	fields = appendNumber(fields, rxLowField, m.RxLimits.Low)
	fields = appendNumber(fields, rxHighField, m.RxLimits.High)
	fields = appendNumber(fields, txLowField, m.TxLimits.Low)
	fields = appendNumber(fields, txHighField, m.TxLimits.High)
	id.add(r, moduleMeasurement, fields)

	for _, lane := range m.Lanes {
		fields := appendLight(nil, rxPowerField, rxDarkField, lane.Rx)
		fields = appendLight(fields, txPowerField, txDarkField, lane.Tx)
		id.add(r, moduleMeasurement, fields, metric.Tag{Key: laneTag, Value: strconv.Itoa(lane.Number)})
	}
}

func appendLight(
	fields []metric.Field, power metric.FloatField, dark metric.IntField, light transceiver.Light,
) []metric.Field {
	switch {
	case light.Dark:
		return append(fields, dark.Of(1))
	case light.Power.Known:
		return append(fields, power.Of(light.Power.Value), dark.Of(0))
	}
	return fields
}
